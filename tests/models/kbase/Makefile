# SPDX-License-Identifier: GPL-2.0

obj-m := model_kbase.o
model_kbase-y := driver.o hardware.o pmu.o
