# `make build` and `make test` need only Go. The rest is described in docs/testing.md.

export CGO_ENABLED := 0

# Installs the named tools in the user's cache folder, unless they are there, and prints their folders.
INSTALL := python3 $(CURDIR)/internal/dev/rigs/install.py

# The modules that hold Go code. The others only pin a program.
MODULES = $(foreach dir,$(patsubst %/go.mod,%,$(shell find . -name go.mod)),\
	$(if $(shell find $(dir) -name '*.go'),$(dir)))
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64
# Build tags that hide code from a plain build. A file in make/ that uses one adds it here.
TAGS :=
PYTHON_FILES = $(shell git ls-files --cached --others --exclude-standard '*.py')

.PHONY: build test race lint lint-go lint-python vet e2e e2e-bench verdicts dashboard

build:
	go build -o bin/asiai-proxy ./cmd/asiai-proxy

test:
	go test ./...
	go -C internal/dev/rigs/dashboard test ./...

race:
	CGO_ENABLED=1 go test -race ./...

lint: vet lint-go lint-python

vet:
	@set -e; for platform in $(PLATFORMS); do \
		echo "go vet for $$platform"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet -tags '$(TAGS)' ./...; \
	done

# The product is linted for both systems, since each has files of its own.
lint-go:
	@set -e; lint="$$($(INSTALL) golangci-lint)/bin/golangci-lint"; status=0; \
	check() { echo "golangci-lint in $$1 for $$2"; (cd $$1 && GOOS=$$2 "$$lint" run $(TAGS:%=--build-tags=%)) || status=1; }; \
	for module in $(MODULES); do check $$module linux; done; \
	GOARCH=arm64 check . darwin; exit $$status

lint-python:
	@set -e; tools="$$($(INSTALL) python-tools)/bin"; \
	"$$tools/ruff" check --no-cache $(PYTHON_FILES); \
	"$$tools/mypy" --strict --scripts-are-modules --cache-dir /dev/null $(PYTHON_FILES)

# One test: make e2e RUN=TestBackends. Each test installs what it needs, hence the long timeout.
e2e:
	go -C internal/dev/e2e test -v -count=1 -timeout=60m -run '$(RUN)' .

# The figures that depend on the machine, and so are no test's verdict. RUN chooses among them too.
e2e-bench:
	go -C internal/dev/e2e test -timeout=60m -run '^$$' -bench '$(or $(RUN),.)' -skip BenchmarkVerdicts -benchtime=1x .

# How often a verdict is wrong on real engines. It takes about an hour; RUN=quiet chooses a part.
verdicts:
	go -C internal/dev/e2e test -timeout=4h -run '^$$' -bench 'BenchmarkVerdicts/$(RUN)' -benchtime=1x .

dashboard:
	go -C internal/dev/rigs/dashboard run .

include $(wildcard make/*.mk)
