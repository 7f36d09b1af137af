# SPDX-License-Identifier: GPL-2.0

obj-m := model_mali.o
model_mali-y := board.o control.o devfreq.o driver.o gpu.o ipa.o registers.o

# Debian's kernels lack devfreq's userspace governor, so build it from their source.
ifneq ($(and $(GPU_PMU_LINUX),$(CONFIG_PM_DEVFREQ)),)
obj-$(if $(CONFIG_DEVFREQ_GOV_USERSPACE),,m) += model_governor.o
CFLAGS_model_governor.o := -I$(GPU_PMU_LINUX)
endif
