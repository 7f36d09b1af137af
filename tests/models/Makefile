# SPDX-License-Identifier: GPL-2.0
# Test models, which are never installed. Each subdirectory has its own Makefile.

models := $(dir $(lastword $(MAKEFILE_LIST)))

subdir-ccflags-y := -I$(models) -I$(models)../../drivers/perf/gpu_pmu

obj-m := model_io.o
obj-m += $(patsubst $(models)%Makefile,%,$(wildcard $(models)*/Makefile))
