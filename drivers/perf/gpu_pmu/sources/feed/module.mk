# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_GPU_PMU_FEED) += gpu_pmu_feed.o
gpu_pmu_feed-y := $(addprefix sources/feed/,attach.o device.o session.o)
