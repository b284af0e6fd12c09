.PHONY: demo

demo: build
	@go run ./internal/tools/demo bin/asiai-proxy
