# Installing and packaging. Every form is the same tree: bin/, and share/ with completions, man pages and docs.

PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --dirty --match 'v[0-9]*' 2>/dev/null | sed 's/^v//' | grep . || \
	echo "0.0.0+$$(git rev-parse --short HEAD 2>/dev/null || echo source)")
TARGETS ?= darwin_arm64 darwin_amd64 linux_arm64 linux_amd64
RELEASE = -trimpath -ldflags '-s -w -X main.release=$(VERSION)'
SHARE := bin/share
TAGS += man dist

.PHONY: share install uninstall dist dist-test

share:
	rm -rf $(SHARE)
	mkdir -p $(addprefix $(SHARE)/,man/man1 bash-completion/completions zsh/site-functions fish/vendor_completions.d doc/asiai-proxy)
	go build -tags man $(RELEASE) -o bin/generator ./cmd/asiai-proxy
	bin/generator man $(SHARE)/man/man1
	bin/generator completion bash > $(SHARE)/bash-completion/completions/asiai-proxy
	bin/generator completion zsh > $(SHARE)/zsh/site-functions/_asiai-proxy
	bin/generator completion fish > $(SHARE)/fish/vendor_completions.d/asiai-proxy.fish
	cp -R README.md CHANGELOG.md docs deploy $(SHARE)/doc/asiai-proxy/

install: share
	mkdir -p '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/share'
	go build $(RELEASE) -o '$(DESTDIR)$(PREFIX)/bin/asiai-proxy' ./cmd/asiai-proxy
	cp -R $(SHARE)/. '$(DESTDIR)$(PREFIX)/share/'
	@echo 'Installed $(DESTDIR)$(PREFIX)/bin/asiai-proxy; that folder must be on your PATH.'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -rf bin/asiai-proxy share/doc/asiai-proxy share/man/man1/asiai-proxy*.1 \
		share/bash-completion/completions/asiai-proxy share/zsh/site-functions/_asiai-proxy share/fish/vendor_completions.d/asiai-proxy.fish

# Needs dpkg-deb for the Linux targets.
dist: share
	rm -rf dist
	@set -e; umask 022; for target in $(TARGETS); do \
		name=asiai-proxy_$(VERSION)_$$target; arch=$${target#*_}; echo "$$name"; \
		GOOS=$${target%_*} GOARCH=$$arch go build $(RELEASE) -o dist/$$name/bin/asiai-proxy ./cmd/asiai-proxy; \
		cp -R $(SHARE) dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		if [ $${target%_*} = linux ]; then \
			mkdir -p dist/deb/DEBIAN; mv dist/$$name dist/deb/usr; \
			mv dist/deb/usr/share/zsh/site-functions dist/deb/usr/share/zsh/vendor-completions; \
			gzip -9n dist/deb/usr/share/man/man1/*.1; \
			sed "s/@VERSION@/$(VERSION)/; s/@ARCH@/$$arch/" make/control > dist/deb/DEBIAN/control; \
			dpkg-deb --root-owner-group -Zgzip --build dist/deb dist/asiai-proxy_$(VERSION)_$$arch.deb > /dev/null; \
		fi; \
		rm -rf dist/$$name dist/deb; \
	done
	cd dist && shasum -a 256 asiai-proxy_* > SHA256SUMS

dist-test: dist
	go test -tags dist -count=1 -timeout=20m ./internal/dev/tools/disttest
