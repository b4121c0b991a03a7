# Included by the Makefile, whose rule builds a tool from its tool_ variable.
tool_govulncheck := golang.org/x/vuln/cmd/govulncheck@v1.10.0

.PHONY: demo release image vulncheck check-deploy

demo:
	go run ./cmd/rlsd-demo

release:
	deploy/release $(VERSION)

# BUILDER may also be podman or buildah.
BUILDER ?= docker
ARCH ?= $(shell go env GOARCH)
IMAGE_VERSION = $(or $(VERSION),devel)

image:
	PLATFORMS=linux/$(ARCH) deploy/release $(IMAGE_VERSION)
	$(BUILDER) build --file deploy/Dockerfile --platform linux/$(ARCH) --build-arg VERSION=$(IMAGE_VERSION) --tag rlsd:$(IMAGE_VERSION) .

# It downloads Go's vulnerability database each time.
vulncheck: $(TOOLS)/govulncheck
	$(TOOLS)/govulncheck ./...

check-deploy:
	TOOLS=$(TOOLS) deploy/check
