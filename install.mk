# SPDX-License-Identifier: GPL-2.0
# Installing and packaging; see Documentation/install.rst.

PREFIX ?= /usr/local

$(call refuse_spaces,PREFIX,$(PREFIX))
$(call refuse_spaces,DESTDIR,$(DESTDIR))
$(call refuse_spaces,DESTDIR,$(abspath $(DESTDIR)))

# Absolute, because the makes below run in other directories.
destdir = $(abspath $(DESTDIR))
version = $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)
release = $(or $(shell cut -s -d '"' -f 2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null), \
	$(error No kernel headers in $(KDIR): install them, or set KDIR))
modlib = $(destdir)/lib/modules/$(release)
depmod = $(if $(DESTDIR),,umask 022 && PATH="$$PATH:/usr/sbin:/sbin" depmod $(release))
tool = -C tools/gpu-pmu O=../../build/tool DESTDIR=$(destdir) PREFIX=$(PREFIX)

# Distributions ask for signed modules but keep the key, and Kbuild then prints
# errors that mean nothing.
signing_key = $(shell sed -n 's/^CONFIG_MODULE_SIG_KEY="\(.*\)"/\1/p' $(KDIR)/.config)
have_signing_key = $(filter pkcs11:%,$(signing_key))$(wildcard $(KDIR)/$(signing_key) $(signing_key))

install: install-modules install-tool
uninstall: uninstall-modules uninstall-tool

# Test models are never installed, whatever was built before. A link in the
# API's place is DKMS's. Under root's own umask, users might not see the modules.
install-modules: have-headers
	@test ! -L $(modlib)/gpu_pmu || { \
		echo "DKMS has installed gpu_pmu for $(release): remove that first." >&2; exit 1; }
	$(MAKE) modules GPU_PMU_TESTS=
	rm -rf $(modlib)/updates/gpu_pmu
	umask 022 && $(MAKE) $(kbuild) INSTALL_MOD_PATH=$(destdir) INSTALL_MOD_DIR=updates/gpu_pmu \
		INSTALL_MOD_STRIP=1 $(if $(have_signing_key),,CONFIG_MODULE_SIG_ALL=) \
		cmd_depmod=: GPU_PMU_TESTS= modules_install
	scripts/install-api copy $(modlib)/gpu_pmu
	$(depmod)

uninstall-modules:
	rm -rf $(modlib)/updates/gpu_pmu
	test -L $(modlib)/gpu_pmu || rm -rf $(modlib)/gpu_pmu
	$(depmod)

install-tool uninstall-tool:
	$(MAKE) $(tool) $(@:-tool=)

# What DKMS builds from.
install-source: source = $(destdir)/usr/src/gpu-pmu-$(version)
install-source:
	rm -rf $(source)
	find dkms.conf Kbuild scripts/module-names.mk drivers include -type f \
		\( -name '*.[ch]' -o -name '*.mk' -o -name Makefile -o -name Kbuild -o -name dkms.conf \) \
		! -name '*.mod.c' ! -name features.h -print0 | \
		xargs -0 -I % install -D -m 644 % $(source)/%
	install -D scripts/install-api $(source)/scripts/install-api

dkms-install:
	@scripts/dkms install $(version) $(release)

dkms-uninstall:
	@scripts/dkms uninstall

deb:
	@scripts/deb $(version)

.PHONY: install install-modules install-tool install-source dkms-install deb
.PHONY: uninstall uninstall-modules uninstall-tool dkms-uninstall
