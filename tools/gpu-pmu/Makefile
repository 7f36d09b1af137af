# SPDX-License-Identifier: GPL-2.0
# Needs pkg-config, and the development files of the libraries below.

O ?= .
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
DATADIR ?= $(PREFIX)/share/gpu-pmu
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../../dkms.conf)
units := $(basename $(wildcard *.service.in))
headers := linux/gpu_pmu.h linux/gpu_pmu_task.h
libraries := ncursesw json-c libpci libmicrohttpd
library_flags = $(shell $(PKG_CONFIG) --cflags $(libraries))
objects := $(patsubst %.c,$(O)/%.o,$(wildcard */*.c */*/*.c))

all: $(O)/gpu-pmu

$(O)/gpu-pmu: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries)) -lm

$(O)/%.o: %.c Makefile ../../dkms.conf | have-libraries
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -MMD -MP -iquote . -I ../../include/uapi \
		-DVERSION='"$(version)"' $(library_flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(objects:.o=.d)

have-libraries:
	@$(PKG_CONFIG) --exists $(libraries) || { echo "gpu-pmu needs pkg-config, ncursesw," \
		"json-c, libpci and libmicrohttpd (in Debian: pkgconf libncurses-dev libjson-c-dev" \
		"libpci-dev libmicrohttpd-dev)." >&2; exit 1; }

install: all
	install -D -m 755 $(O)/gpu-pmu "$(DESTDIR)$(BINDIR)/gpu-pmu"
	install -D -m 644 gpu-pmu.1 "$(DESTDIR)$(MANDIR)/man1/gpu-pmu.1"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/linux" $(addprefix ../../include/uapi/,$(headers))
	install -D -m 644 90-gpu-pmu.rules "$(DESTDIR)$(UDEVDIR)/90-gpu-pmu.rules"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)" monitoring/*
	for unit in $(units); do sed 's|@BINDIR@|$(BINDIR)|' $$unit.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit" || exit; done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/gpu-pmu" "$(DESTDIR)$(MANDIR)/man1/gpu-pmu.1" \
		"$(DESTDIR)$(UDEVDIR)/90-gpu-pmu.rules" \
		$(foreach header,$(headers),"$(DESTDIR)$(INCLUDEDIR)/$(header)") \
		$(foreach unit,$(units),"$(DESTDIR)$(UNITDIR)/$(unit)") \
		$(patsubst monitoring/%,"$(DESTDIR)$(DATADIR)/%",$(wildcard monitoring/*))
	test ! -d "$(DESTDIR)$(DATADIR)" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)"

clean:
	rm -f $(O)/gpu-pmu $(objects) $(objects:.o=.d)

.PHONY: all have-libraries install uninstall clean
