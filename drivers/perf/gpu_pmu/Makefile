# SPDX-License-Identifier: GPL-2.0

here := $(dir $(lastword $(MAKEFILE_LIST)))

obj-$(CONFIG_GPU_PMU) += gpu_pmu.o
gpu_pmu-y := $(addprefix totals/,coverage.o events.o input.o judge.o release.o select.o \
				 totals.o) \
	     $(addprefix perf/,count.o leftovers.o owner.o pmu.o sampling.o sysfs.o) \
	     $(addprefix core/,jobs.o partition.o poll.o registry.o report.o source.o)

obj-$(CONFIG_GPU_PMU_SIM) += gpu_pmu_sim.o
gpu_pmu_sim-y := $(addprefix sources/sim/,debugfs.o driver.o hardware.o module.o)

obj-$(CONFIG_GPU_PMU_WATCH) += gpu_pmu_watch.o
gpu_pmu_watch-y := $(addprefix watch/,devices.o gate.o gpu.o irqs.o tracepoints.o) \
		   compat/rpm_calls.o

obj-$(CONFIG_GPU_PMU_SCHED) += gpu_pmu_sched.o
gpu_pmu_sched-y := $(addprefix sources/sched/,clients.o jobs.o module.o rings.o scheduler.o \
					     vc4.o virtio.o)

obj-$(CONFIG_GPU_PMU_I915) += gpu_pmu_i915.o
gpu_pmu_i915-y := $(addprefix sources/i915/,discover.o engines.o module.o)

obj-$(CONFIG_GPU_PMU_INTEL) += gpu_pmu_intel.o
gpu_pmu_intel-y := sources/intel.o

obj-$(CONFIG_GPU_PMU_MALI) += gpu_pmu_mali.o
gpu_pmu_mali-y := $(addprefix sources/mali/,clock.o csf.o jm.o module.o)

obj-$(CONFIG_GPU_PMU_POWERVR) += gpu_pmu_powervr.o
gpu_pmu_powervr-y := $(addprefix sources/powervr/,clock.o module.o silence.o stream.o \
						  tracepoints.o work.o)

obj-$(CONFIG_GPU_PMU_KBASE) += gpu_pmu_kbase.o
gpu_pmu_kbase-y := $(addprefix sources/kbase/,module.o slots.o)

obj-$(CONFIG_GPU_PMU_FEED) += gpu_pmu_feed.o
gpu_pmu_feed-y := $(addprefix sources/feed/,attach.o device.o session.o)

obj-$(CONFIG_GPU_PMU_TASK) += gpu_pmu_task.o
gpu_pmu_task-y := $(addprefix task/,account.o charge.o followers.o marks.o module.o pmu.o pool.o \
				    rings.o sampling.o source.o submissions.o tick.o writer.o)

# Includes name their layer, as in "totals/totals.h".
ccflags-y += -I$(here)

feature-tests := compat/features.c
include $(here)compat/features.mk
$(addprefix $(obj)/,$(foreach module,$(obj-y) $(obj-m),$($(module:.o=-y)))): $(obj)/features.h
