# SPDX-License-Identifier: GPL-2.0
# `make` builds the modules for the running kernel, `make KDIR=...` for another.

KDIR ?= /lib/modules/$(shell uname -r)/build

# Were build/ left to `sudo make install`, only root could use it or clean it.
modules: have-headers
	@mkdir -p build/tool
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

have-headers:
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install them, or set KDIR." >&2; exit 1; }

clean:
	rm -rf build
	if test -e $(KDIR)/Makefile; then $(MAKE) -C $(KDIR) M=$(CURDIR) clean; fi

bench demo demo-gl lint test:
	@scripts/$@

test-all:
	@scripts/test --all

include install.mk

.PHONY: modules have-headers clean bench demo demo-gl lint test test-all
