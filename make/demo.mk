.PHONY: demo

demo: build
	@go run ./internal/dev/tools/demo bin/asiai-proxy
