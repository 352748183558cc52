PREFIX ?= /usr/local

.PHONY: install uninstall dist image test-packages

install: build ## Install the program and its shell completions under PREFIX
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/cqlflow '$(DESTDIR)$(PREFIX)/bin/cqlflow'
	scripts/completions bin/cqlflow '$(DESTDIR)$(PREFIX)/share'

uninstall: ## Remove what install put under PREFIX
	cd '$(DESTDIR)$(PREFIX)' && rm -f bin/cqlflow share/bash-completion/completions/cqlflow \
		share/zsh/site-functions/_cqlflow share/fish/vendor_completions.d/cqlflow.fish

dist: build nar ## Build the archives, the .deb packages, the NAR and their checksums in dist/
	@scripts/require go python3
	scripts/dist '$(VERSION)'

image: ## Build the container image cqlflow, with buildah
	@scripts/require buildah
	buildah bud --format docker --build-arg VERSION='$(VERSION)' $(IMAGE_FLAGS) -t cqlflow .

test-packages: dist ## Run the sink from an archive, an install and the image, and check deploy/
	@scripts/require buildah dpkg-deb systemd-analyze kustomize docker-compose
	go test -count=1 -timeout 30m -tags packages -run '^TestPackage' ./integration
