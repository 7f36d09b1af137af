# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_GPU_PMU_TASK) += gpu_pmu_task.o
gpu_pmu_task-y := $(addprefix task/,account.o module.o pmu.o pool.o rings.o sampling.o sysfs.o \
				    tick.o)
