# SPDX-License-Identifier: GPL-2.0
# Its devices are model_intel's, so it is built only where that is.

ifeq ($(CONFIG_X86_64)$(CONFIG_PCI)$(CONFIG_PM),yyy)
obj-m := model_i915.o
model_i915-y := card.o control.o driver.o engines.o events.o pmu.o

feature-tests := features.c
include $(dir $(lastword $(MAKEFILE_LIST)))../../../drivers/perf/gpu_pmu/compat/features.mk
$(obj)/pmu.o: $(obj)/features.h
endif
