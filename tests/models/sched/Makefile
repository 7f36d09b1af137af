# SPDX-License-Identifier: GPL-2.0

obj-m := model_sched.o
model_sched-y := card.o client.o job.o module.o queue.o tracepoints.o truth.o

include $(dir $(lastword $(MAKEFILE_LIST)))../../../drivers/perf/gpu_pmu/probes.mk
$(addprefix $(obj)/,$(model_sched-y)): $(obj)/probes.h
