# Developer tools are built from pinned versions into TOOLS, on first use.
TOOLS ?= $(CURDIR)/.tools
export PATH := $(TOOLS):$(PATH)

tool_buf                   := github.com/bufbuild/buf/cmd/buf@v1.75.0
tool_protoc-gen-go         := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
tool_protoc-gen-go-grpc    := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
tool_protoc-gen-go-vtproto := github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20240319094008-0393e58bdf10
tool_protoc-gen-connect-go := connectrpc.com/connect/cmd/protoc-gen-connect-go@v1.21.1
tool_protoc-gen-openapiv2  := github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-openapiv2@v2.34.0
tool_oapi-codegen          := github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0
tool_golangci-lint         := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

PYTHON_TOOLS := ruff==0.17.8 mypy==2.5.0 requests==2.34.2 urllib3==2.8.1

.PHONY: build test race tools lint generate check-generated

build:
	go build -o bin/ ./cmd/rlsd

test:
	go test ./...

# The detector is slow, so it runs on the packages that share memory between goroutines. Most
# tests under test/ run rlsd as other processes, where it does not reach.
CONCURRENT := ./cluster ./cluster/history ./cluster/journal ./cluster/peer \
	./internal/certs ./internal/counters ./internal/denials ./internal/etcd/etcdspace ./internal/etcd/mirror ./internal/logging ./internal/wait \
	./server ./server/admin ./server/admin/backup ./server/admin/sheets/importer ./server/limiter ./server/webhooks \
	./tiers/rules/source ./tiers/store ./test/inprocess

race:
	CGO_ENABLED=1 RAPID_CHECKS=10 go test -race -vet=off $(CONCURRENT)

lint: $(TOOLS)/buf $(TOOLS)/golangci-lint $(TOOLS)/python
	go vet ./...
	$(TOOLS)/golangci-lint run
	$(TOOLS)/buf lint
	$(TOOLS)/python/bin/ruff check --no-cache examples
	$(TOOLS)/python/bin/ruff format --no-cache --check examples
	$(TOOLS)/python/bin/mypy --cache-dir=/dev/null --config-file examples/python/mypy.ini --strict examples/python

GENERATORS := $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc protoc-gen-go-vtproto protoc-gen-connect-go protoc-gen-openapiv2 oapi-codegen)

tools: $(GENERATORS) $(TOOLS)/golangci-lint $(TOOLS)/python

# OUT is where the generated files go, each at its path in the repository.
OUT ?= .
OPENAPI := server/admin/openapi/openapi.json
BILLING_CLIENT := examples/billing/adminapi/client.gen.go

generate: $(GENERATORS)
	$(TOOLS)/buf generate -o $(OUT)
	mkdir -p $(dir $(OUT)/$(OPENAPI) $(OUT)/$(BILLING_CLIENT))
	swagger=$$(mktemp -d) && trap 'rm -r "$$swagger"' EXIT && \
	$(TOOLS)/buf generate --template server/admin/openapi/buf.gen.yaml -o "$$swagger" && \
	go run ./server/admin/openapi/convert "$$swagger/admin.swagger.json" $(OUT)/$(OPENAPI)
	$(TOOLS)/oapi-codegen -config examples/billing/adminapi/oapi-codegen.yaml -o $(OUT)/$(BILLING_CLIENT) $(OUT)/$(OPENAPI)

# The example's client has only the methods that it calls, so one with all of them is compiled here too.
check-generated: $(GENERATORS)
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent generate OUT="$$fresh" && \
	for path in gen $(OPENAPI) $(BILLING_CLIENT); do diff -r "$$fresh/$$path" "$$path" || { echo "run: make generate"; exit 1; }; done && \
	$(TOOLS)/oapi-codegen -generate types,client -response-type-suffix Reply -package whole -o "$$fresh/whole.go" $(OPENAPI) && go build "$$fresh/whole.go"
	go mod tidy -diff

include deploy/release.mk

$(TOOLS)/python:
	python3 -m venv $@ && $@/bin/pip install --quiet $(PYTHON_TOOLS) || { rm -rf $@; exit 1; }

$(TOOLS)/%:
	GOBIN=$(TOOLS) go install $(tool_$*)
