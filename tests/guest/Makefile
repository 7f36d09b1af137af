# SPDX-License-Identifier: GPL-2.0
# Programs for the guest. scripts/build calls this, and scripts/vm puts O on PATH.

O ?= ../../build/bin
CFLAGS := -O2 -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -Iprograms -I../../include/uapi

vpath %.c programs ../bench/programs
programs := $(basename $(notdir $(wildcard programs/*.c ../bench/programs/*.c)))

# OpenGL runs only on the host's own root, where scripts/vm --gl installs these headers.
ifneq ($(CC) $(words $(wildcard /usr/include/EGL/egl.h /usr/include/GLES2/gl2.h)),gcc 2)
programs := $(filter-out gl-%,$(programs))
endif
$(O)/gl-%: LDLIBS := -fomit-frame-pointer -lEGL -lGLESv2

all: $(addprefix $(O)/,$(programs)) $(O)/nvml/libnvidia-ml.so.1

$(O)/%: %.c $(wildcard programs/*.h) ../../include/uapi/linux/gpu_pmu.h
	@mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $< $(LDLIBS)

$(O)/nvml/libnvidia-ml.so.1: $(wildcard ../models/nvml/*.[ch]) ../models/nvidia/query.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I../models/nvidia -shared -fPIC -fvisibility=hidden -Wl,-soname,$(@F) \
		-o $@ $(filter %.c,$^)

.PHONY: all
