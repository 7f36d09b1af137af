# SPDX-License-Identifier: GPL-2.0
# stock_panfrost is the kernel's own panfrost driver, compiled where its source
# lies, and model_panfrost is a Mali-G52 for it to drive. scripts/build sets
# GPU_PMU_LINUX if it has the source of the kernel that it builds for.

needed := X86_64 PM PM_DEVFREQ COMMON_CLK DRM_SCHED DRM_GEM_SHMEM_HELPER
missing := $(strip $(foreach option,$(needed),$(if $(CONFIG_$(option)),,$(option))))

ifneq ($(if $(missing),,$(GPU_PMU_LINUX)),)
stock := $(GPU_PMU_LINUX)/drivers/gpu/drm/panfrost

obj-m := model_panfrost.o stock_panfrost.o
model_panfrost-y := board.o gpu.o
stock_panfrost-y := $(patsubst $(stock)/%.c,%.o,$(sort $(wildcard $(stock)/panfrost_*.c)))

CFLAGS_gpu.o := -I$(stock)
# The driver's warnings are not ours to fix.
$(foreach object,$(stock_panfrost-y),$(eval CFLAGS_$(object) := -w -include $(src)/redirect.h))

$(obj)/panfrost_%.o: $(stock)/panfrost_%.c FORCE
	$(call if_changed_rule,cc_o_c)
endif
