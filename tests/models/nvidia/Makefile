# SPDX-License-Identifier: GPL-2.0
# A PCI root in software needs its architecture's private data, and this one has x86's.

ifeq ($(CONFIG_X86_64)$(CONFIG_PCI)$(CONFIG_PM),yyy)
obj-m := model_nvidia.o
model_nvidia-y := bus.o clock.o control.o driver.o gpu.o meters.o processes.o tally.o xid.o
endif
