# SPDX-License-Identifier: GPL-2.0

obj-m := model_firmware.o
model_firmware-y := files.o gpu.o power.o totals.o
