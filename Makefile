# SPDX-License-Identifier: GPL-2.0
# `make` builds the modules for the running kernel, `make KDIR=...` for another.

KDIR ?= /lib/modules/$(shell uname -r)/build

# Kbuild would split a path at a space, and build in or remove the wrong directory.
refuse_spaces = $(if $(word 2,$(2)),$(error $(1) must not contain spaces, but is "$(2)"))
$(call refuse_spaces,KDIR,$(KDIR))

# Kbuild takes gcc unless told otherwise, and gcc rejects the flags of a kernel that clang built.
kernel_has = $(shell grep -sx CONFIG_$(1)=y $(KDIR)/include/config/auto.conf)
ifneq ($(LLVM)$(filter command,$(origin CC)),)
toolchain :=
else ifneq ($(call kernel_has,CC_IS_CLANG),)
toolchain := $(if $(call kernel_has,LD_IS_LLD),LLVM=1,CC=clang) \
	     $(if $(call kernel_has,AS_IS_GNU),LLVM_IAS=0)
else
toolchain := $(if $(call kernel_has,LD_IS_LLD),LD=ld.lld)
endif
# What the back ends need. arm64's defconfig has no tracepoints.
lacking = $(strip $(foreach option,TRACEPOINTS PM,$(if $(call kernel_has,$(option)),,CONFIG_$(option))))
kbuild = -C $(KDIR) M=$(CURDIR) $(toolchain)

# Were build/ left to `sudo make install`, only root could use it or clean it.
modules: have-headers
	@mkdir -p build/tool
	$(MAKE) $(kbuild) modules
	@$(if $(lacking),echo "This kernel lacks $(lacking). Only the feeder and the simulator can give" \
		"it a PMU. CONFIG_FTRACE with CONFIG_ENABLE_DEFAULT_TRACERS brings tracepoints." >&2)

have-headers:
	$(call refuse_spaces,The path of the checkout,$(CURDIR))
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install them, or set KDIR." >&2; exit 1; }

# Kbuild has built nothing in a path with a space.
clean:
	rm -rf build
ifeq ($(word 2,$(CURDIR)),)
	if test -e $(KDIR)/Makefile; then $(MAKE) $(kbuild) clean; fi
endif

bench demo demo-gl lint test:
	@scripts/$@

test-all:
	@scripts/test --all

include install.mk

.PHONY: modules have-headers clean bench demo demo-gl lint test test-all
