# SPDX-License-Identifier: GPL-2.0

obj-m := model_push.o
model_push-y := driver.o hardware.o pmu.o
