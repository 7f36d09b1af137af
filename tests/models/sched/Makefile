# SPDX-License-Identifier: GPL-2.0

obj-m := model_sched.o
model_sched-y := card.o client.o fences.o job.o ledger.o module.o pci.o queue.o tracepoints.o truth.o

feature-tests := features.c
include $(dir $(lastword $(MAKEFILE_LIST)))../../../drivers/perf/gpu_pmu/compat/features.mk
$(addprefix $(obj)/,$(model_sched-y)): $(obj)/features.h
