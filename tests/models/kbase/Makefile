# SPDX-License-Identifier: GPL-2.0

# For define_trace.h, which includes trace.h again.
ccflags-y := -I$(src)

obj-m := model_kbase.o
model_kbase-y := blocks.o control.o driver.o jobs.o node.o reader.o

feature-tests := features.c
include $(dir $(lastword $(MAKEFILE_LIST)))../../../drivers/perf/gpu_pmu/compat/features.mk
$(addprefix $(obj)/,$(model_kbase-y)): $(obj)/features.h
