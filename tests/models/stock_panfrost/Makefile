# SPDX-License-Identifier: GPL-2.0
# stock_panfrost is the kernel's own panfrost driver, and model_panfrost is a
# Mali-G52 for it to drive.

driver := panfrost
needed := PM PM_DEVFREQ
include $(dir $(lastword $(MAKEFILE_LIST)))../stock.mk

model_panfrost-y := board.o counters.o gpu.o page_table.o
CFLAGS_gpu.o := -I$(stock)
