# SPDX-License-Identifier: GPL-2.0
# Builds one of the kernel's own DRM drivers, from where its source lies, as the
# module stock_DRIVER, and beside it the model of its hardware, model_DRIVER.
# The Makefile that includes this sets `driver`, and has a redirect.h next to it.
# scripts/build sets GPU_PMU_LINUX if it has the source of the kernel that it
# builds for.

needed += X86_64 COMMON_CLK DRM_SCHED DRM_GEM_SHMEM_HELPER
missing := $(strip $(foreach option,$(needed),$(if $(CONFIG_$(option)),,$(option))))

ifneq ($(if $(missing),,$(GPU_PMU_LINUX)),)
stock := $(GPU_PMU_LINUX)/drivers/gpu/drm/$(driver)
objects := $(patsubst $(stock)/%.c,%.o,$(sort $(wildcard $(stock)/$(driver)_*.c)))

obj-m := model_$(driver).o stock_$(driver).o
stock_$(driver)-y := $(objects)

# The driver's warnings are not ours to fix.
$(foreach object,$(objects),$(eval CFLAGS_$(object) := -w -I$(stock) -include $(src)/redirect.h))

$(obj)/$(driver)_%.o: $(stock)/$(driver)_%.c FORCE
	$(call if_changed_rule,cc_o_c)
endif
