# SPDX-License-Identifier: GPL-2.0
# The manual's example of a source, and a GPU for it to drive.

obj-m := example_gpu.o model_example.o
CFLAGS_example_gpu.o := -include $(src)/redirect.h
