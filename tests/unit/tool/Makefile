# SPDX-License-Identifier: GPL-2.0
# Each NAME_test.c becomes a program in O, with the parts of the tool that need no kernel.

O ?= ../../../build/host/unit
tool := ../../../tools/gpu-pmu
libraries := cmocka expat json-c yajl

# What the subjects would need of the tool's other files is dropped with their unused functions.
CFLAGS := -Og -g -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -ffunction-sections \
	  -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	  -iquote $(tool) -I $(tool)/../../include/uapi -I $(tool)/../../include \
	  $(shell pkg-config --cflags $(libraries))
LDLIBS := -Wl,--gc-sections $(shell pkg-config --libs $(libraries)) -lcsv -lm

subjects := base/util drivers/drm/fdinfo system/cgroups \
	    $(addprefix drivers/nvidia/,gpm nvml totals) \
	    $(addprefix drivers/,totals amd/metrics intel/telemetry) \
	    $(addprefix output/,canvas frame jsonutil plot prometheus records svg trace) \
	    $(patsubst $(tool)/%.c,%,$(wildcard $(tool)/model/*.c))
objects := $(patsubst %,$(O)/%.o,support $(subjects))
programs := $(patsubst %.c,$(O)/%,$(wildcard *_test.c))

vpath %.c $(tool)

all: $(programs)

$(programs): %: %.o $(objects)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

$(O)/fdinfo_test: LDLIBS += -Wl,--wrap=fstatat,--wrap=read_text

# cmocka gives every test an argument.
$(programs:=.o): CFLAGS += -Wno-unused-parameter

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d) $(programs:=.d)

.PHONY: all
