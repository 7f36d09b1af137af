# SPDX-License-Identifier: GPL-2.0

# For define_trace.h, which includes trace.h again.
ccflags-y := -I$(src)

vc4-drivers := vc4.o model_vc4_odd_start.o model_vc4_odd_end.o model_vc4_mute.o
obj-m := $(vc4-drivers) model_vc4_stranger.o

feature-tests := features.c
include $(dir $(lastword $(MAKEFILE_LIST)))../../../drivers/perf/gpu_pmu/compat/features.mk
$(addprefix $(obj)/,$(vc4-drivers)): $(obj)/features.h
