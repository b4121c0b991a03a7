# Developer tools are built from pinned versions into TOOLS, on first use.
TOOLS ?= $(CURDIR)/.tools
export PATH := $(TOOLS):$(PATH)

tool_buf                   := github.com/bufbuild/buf/cmd/buf@v1.75.0
tool_protoc-gen-go         := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
tool_protoc-gen-go-grpc    := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
tool_protoc-gen-connect-go := connectrpc.com/connect/cmd/protoc-gen-connect-go@v1.21.1
tool_protoc-gen-openapiv2  := github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-openapiv2@v2.34.0
tool_golangci-lint         := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build generate lint

build:
	go build -o bin/ ./cmd/rlsd

generate: $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc protoc-gen-connect-go protoc-gen-openapiv2)
	$(TOOLS)/buf generate

lint: $(TOOLS)/buf $(TOOLS)/golangci-lint
	go vet ./...
	$(TOOLS)/golangci-lint run
	$(TOOLS)/buf lint

$(TOOLS)/%:
	GOBIN=$(TOOLS) go install $(tool_$*)
