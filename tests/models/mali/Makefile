# SPDX-License-Identifier: GPL-2.0

obj-m := model_mali.o
model_mali-y := board.o control.o driver.o gpu.o ipa.o registers.o
