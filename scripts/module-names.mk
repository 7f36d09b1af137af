# SPDX-License-Identifier: GPL-2.0
# Prints the modules that Kbuild chooses for the kernel in KDIR, and builds nothing.

# `dkms add` wants a list even when there are no headers, or they lack perf.
CONFIG_PERF_EVENTS := y
-include $(KDIR)/include/config/auto.conf

include Kbuild drivers/perf/gpu_pmu/Makefile

.DEFAULT_GOAL := names
names:
	@echo $(patsubst %.o,%,$(filter %.o,$(obj-m)))

.PHONY: names
