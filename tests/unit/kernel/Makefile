# SPDX-License-Identifier: GPL-2.0

# Here in a checkout, and one level down from the driver in a kernel tree.
here := $(dir $(lastword $(MAKEFILE_LIST)))
ccflags-y += -I$(here)../../../drivers/perf/gpu_pmu -I$(here)..

obj-$(CONFIG_GPU_PMU_KUNIT_TEST) += gpu_pmu_kunit.o
gpu_pmu_kunit-y := estimate_test.o fake_gpu.o late_test.o property_test.o source_test.o totals_test.o
