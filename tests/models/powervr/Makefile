# SPDX-License-Identifier: GPL-2.0

# For define_trace.h, which includes trace.h again.
ccflags-y := -I$(src)

obj-m := model_rogue.o
model_rogue-y := device.o firmware.o

obj-m += model_pvrsrvkm.o model_pvrsrvkm_old.o model_pvrsrvkm_odd.o model_pvrsrvkm_mute.o
obj-m += model_rogue_namesake.o shifted_powervr.o
