# SPDX-License-Identifier: GPL-2.0
# gpu-pmu needs pkg-config, and the development files of the libraries below. The targets feed
# and install-feed give gpu-pmu-feed alone, which needs only libc.

O ?= .
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
LAYERDIR ?= $(PREFIX)/lib/gpu-pmu
DATADIR ?= $(PREFIX)/share/gpu-pmu
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
CFLAGS ?= -O2 -g
ifeq ($(origin CC),default)
CC := $(if $(CROSS_COMPILE),$(CROSS_COMPILE)gcc,cc)
endif

version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../../dkms.conf)
units := $(basename $(wildcard *.service.in))
headers := linux/gpu_pmu.h linux/gpu_pmu_task.h
libraries := ncursesw json-c libkmod libpci libmicrohttpd libelf
layer := libgpu-pmu-frames.so
manifest := vulkan/implicit_layer.d/gpu-pmu-frames.json
objects := $(patsubst %.c,$(O)/%.o,$(wildcard */*.c */*/*.c))
feed_objects := $(patsubst %.c,$(O)/%.o,$(wildcard drivers/*.c drivers/*/*.c model/*.c) \
	base/ticker.c base/util.c commands/command.c commands/feed.c commands/feed_main.c \
	measure/feed.c measure/feeders.c measure/turn.c measure/worker.c output/readings.c \
	system/births.c system/systemd.c system/uevents.c)
other_objects := $(filter-out $(feed_objects),$(objects))

all: $(O)/gpu-pmu feed $(O)/$(layer) $(O)/$(manifest)
feed: $(O)/gpu-pmu-feed

$(O)/gpu-pmu: $(filter-out %_main.o,$(objects))
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries)) -lm

# These files also hold functions for the other commands, which need more and are dropped.
$(O)/gpu-pmu-feed: $(feed_objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--gc-sections -o $@ $^ -lm

$(O)/$(layer): $(O)/system/layer_main.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-Bsymbolic,-z,defs -o $@ $^

# This one lets gpu-pmu use the layer where both were built.
$(O)/$(manifest): gpu-pmu-frames.json.in
	@mkdir -p $(@D)
	sed 's|@LAYERDIR@|../..|' $< >$@

$(other_objects): library_flags = $(shell $(PKG_CONFIG) --cflags $(libraries))
$(other_objects): | have-libraries
$(O)/system/layer_main.o: library_flags = -fPIC -fvisibility=hidden

$(O)/%.o: %.c Makefile ../../dkms.conf $(O)/.compiler
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -MMD -MP -ffunction-sections -iquote . \
		-I ../../include/uapi -I ../../include -DVERSION='"$(version)"' $(library_flags) \
		$(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# Objects that another compiler has left may be for another machine.
$(O)/.compiler: FORCE
	@mkdir -p $(@D)
	@echo '$(CC)' | cmp -s - $@ || echo '$(CC)' >$@

-include $(objects:.o=.d)

have-libraries:
	@$(PKG_CONFIG) --exists $(libraries) || { echo "gpu-pmu needs $(PKG_CONFIG), ncursesw," \
		"json-c, libkmod, libpci, libmicrohttpd and libelf (in Debian: pkgconf libncurses-dev" \
		"libjson-c-dev libkmod-dev libpci-dev libmicrohttpd-dev libelf-dev)." >&2; exit 1; }

install-feed: feed
	install -D -m 755 $(O)/gpu-pmu-feed "$(DESTDIR)$(BINDIR)/gpu-pmu-feed"

install: all install-feed
	install -D -m 755 $(O)/gpu-pmu "$(DESTDIR)$(BINDIR)/gpu-pmu"
	install -D -m 644 $(O)/$(layer) "$(DESTDIR)$(LAYERDIR)/$(layer)"
	sed 's|@LAYERDIR@|$(LAYERDIR)|' gpu-pmu-frames.json.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/share/$(manifest)"
	install -D -m 644 gpu-pmu.1 "$(DESTDIR)$(MANDIR)/man1/gpu-pmu.1"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/linux" $(addprefix ../../include/uapi/,$(headers))
	install -D -m 644 90-gpu-pmu.rules "$(DESTDIR)$(UDEVDIR)/90-gpu-pmu.rules"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)" monitoring/*
	for unit in $(units); do sed 's|@BINDIR@|$(BINDIR)|' $$unit.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit" || exit; done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/gpu-pmu" "$(DESTDIR)$(BINDIR)/gpu-pmu-feed" \
		"$(DESTDIR)$(MANDIR)/man1/gpu-pmu.1" "$(DESTDIR)$(UDEVDIR)/90-gpu-pmu.rules" \
		"$(DESTDIR)$(LAYERDIR)/$(layer)" "$(DESTDIR)$(PREFIX)/share/$(manifest)" \
		$(foreach header,$(headers),"$(DESTDIR)$(INCLUDEDIR)/$(header)") \
		$(foreach unit,$(units),"$(DESTDIR)$(UNITDIR)/$(unit)") \
		$(patsubst monitoring/%,"$(DESTDIR)$(DATADIR)/%",$(wildcard monitoring/*))
	test ! -d "$(DESTDIR)$(DATADIR)" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)"
	test ! -d "$(DESTDIR)$(LAYERDIR)" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(LAYERDIR)"

clean:
	rm -f $(O)/gpu-pmu $(O)/gpu-pmu-feed $(O)/$(layer) $(O)/$(manifest) $(O)/.compiler \
		$(objects) $(objects:.o=.d)

.PHONY: all feed have-libraries install install-feed uninstall clean FORCE
