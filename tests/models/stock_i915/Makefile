# SPDX-License-Identifier: GPL-2.0
# stock_i915 is model_i915 with the kernel's own i915_pmu.c in place of our pmu.c.
# That file takes sleeping locks with interrupts off on PREEMPT_RT.

ifeq ($(CONFIG_X86_64)$(CONFIG_PCI)$(CONFIG_PM)$(if $(CONFIG_PREEMPT_RT),n),yyy)
ifneq ($(GPU_PMU_LINUX),)
stock := $(GPU_PMU_LINUX)/drivers/gpu/drm/i915
shared := card.o control.o driver.o engines.o events.o

obj-m := stock_i915.o
stock_i915-y := $(shared) device.o readings.o i915_pmu.o

ccflags-y := -I$(stock) -DI915
# Its headers use these options, which a kernel that is configured without i915 lacks.
ifndef CONFIG_DRM_I915
ccflags-y += $(patsubst %,-DCONFIG_DRM_I915_%=0,HEARTBEAT_INTERVAL PREEMPT_TIMEOUT TIMESLICE_DURATION)
endif
# The driver's warnings are not ours to fix.
CFLAGS_i915_pmu.o := -w -include $(src)/redirect.h

$(obj)/i915_pmu.o: $(stock)/i915_pmu.c FORCE
	$(call if_changed_rule,cc_o_c)

$(addprefix $(obj)/,$(shared)): $(obj)/%.o: $(src)/../i915/%.c FORCE
	$(call if_changed_rule,cc_o_c)
endif
endif
