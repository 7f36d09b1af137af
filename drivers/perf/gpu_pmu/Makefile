# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_GPU_PMU) += gpu_pmu.o
gpu_pmu-y := event.o feed.o hotplug.o meter.o partition.o poll.o source.o sysfs.o totals.o
gpu_pmu-$(CONFIG_EVENT_TRACING) += sampling.o

obj-$(CONFIG_GPU_PMU_SIM) += gpu_pmu_sim.o
gpu_pmu_sim-y := $(addprefix sources/sim/,debugfs.o driver.o hardware.o module.o)

include $(dir $(lastword $(MAKEFILE_LIST)))probes.mk
$(addprefix $(obj)/,$(foreach module,$(obj-y) $(obj-m),$($(module:.o=-y)))): $(obj)/probes.h
