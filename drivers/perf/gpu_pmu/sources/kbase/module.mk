# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_GPU_PMU_KBASE) += gpu_pmu_kbase.o
gpu_pmu_kbase-y := $(addprefix sources/kbase/,module.o slots.o)
