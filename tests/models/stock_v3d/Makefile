# SPDX-License-Identifier: GPL-2.0
# stock_v3d is the kernel's own v3d driver, and model_v3d is a GPU for it to drive.

driver := v3d
needed := DEBUG_FS
include $(dir $(lastword $(MAKEFILE_LIST)))../stock.mk
