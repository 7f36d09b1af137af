# SPDX-License-Identifier: GPL-2.0

# For define_trace.h, which includes trace.h again.
ccflags-y := -I$(src)

obj-m := amd-sched.o model_amd_packaged.o model_amd_bundled.o
