# Included by the Makefile, whose rule builds a tool from its tool_ variable.
tool_govulncheck := golang.org/x/vuln/cmd/govulncheck@v1.10.0

.PHONY: demo release image vulncheck check-deploy

demo:
	go run ./cmd/rlsd-demo

release:
	deploy/release $(VERSION)

image:
	docker build --file deploy/Dockerfile --build-arg VERSION=$(or $(VERSION),devel) --tag rlsd:$(or $(VERSION),devel) .

# It downloads Go's vulnerability database each time.
vulncheck: $(TOOLS)/govulncheck
	$(TOOLS)/govulncheck ./...

check-deploy:
	TOOLS=$(TOOLS) deploy/check
