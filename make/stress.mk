# The long checks, for Linux. docs/performance.md and docs/security.md have their results.

TAGS += soak
FUZZTIME ?= 10s

.PHONY: perf soak fuzz

# Needs nginx on PATH. PERF passes flags, such as '-only chat,busy -rounds 3'.
perf: build
	go run ./internal/dev/tools/perf $(PERF) bin/asiai-proxy

soak: build
	go test -tags soak -count=1 -timeout=30m -v ./internal/dev/tools/soak -program $(CURDIR)/bin/asiai-proxy $(SOAK)

fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file); \
	done
