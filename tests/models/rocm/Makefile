# SPDX-License-Identifier: GPL-2.0

obj-m := model_rocm.o
