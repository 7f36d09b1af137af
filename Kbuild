# SPDX-License-Identifier: GPL-2.0
# The build as an external module. It makes the choices that Kconfig offers in a
# kernel tree: every module that the kernel's configuration allows.

# `make clean` reads no configuration at all.
ifeq ($(CONFIG_MODULES)-$(CONFIG_PERF_EVENTS),y-)
$(error gpu_pmu needs a kernel with CONFIG_PERF_EVENTS)
endif

export CONFIG_GPU_PMU := m
export CONFIG_GPU_PMU_SIM := m
export CONFIG_GPU_PMU_FEED := m
export CONFIG_GPU_PMU_TASK := m
ifeq ($(CONFIG_TRACEPOINTS)$(CONFIG_PM),yy)
export CONFIG_GPU_PMU_WATCH := m
export CONFIG_GPU_PMU_KBASE := $(if $(CONFIG_EVENT_TRACING),m)
export CONFIG_GPU_PMU_SCHED := $(if $(CONFIG_DMA_SHARED_BUFFER),m)
export CONFIG_GPU_PMU_I915 := $(if $(CONFIG_PCI),m)
export CONFIG_GPU_PMU_INTEL := $(if $(CONFIG_PCI),m)
export CONFIG_GPU_PMU_MALI := $(if $(CONFIG_COMMON_CLK),m)
export CONFIG_GPU_PMU_POWERVR := $(if $(CONFIG_EVENT_TRACING),m)
endif

subdir-ccflags-y := -I$(src)/include
obj-m := drivers/perf/gpu_pmu/

ifneq ($(GPU_PMU_TESTS),)
export CONFIG_GPU_PMU_KUNIT_TEST := $(if $(CONFIG_KUNIT),m)
obj-m += tests/unit/kernel/ tests/models/
endif
