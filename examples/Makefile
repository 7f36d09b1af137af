# SPDX-License-Identifier: GPL-2.0
# load-histogram needs clang, bpftool and libbpf. See Documentation/perf.rst.

O ?= ../build/examples
CFLAGS ?= -O2 -Wall -Wextra
CLANG ?= clang
BPFTOOL ?= PATH="$$PATH:/usr/sbin" bpftool

all: $(O)/busy-time $(O)/load-histogram

$(O)/busy-time: busy-time.c common.c common.h | $(O)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)

$(O)/load-histogram: load-histogram.c common.c common.h $(O)/load-histogram.skel.h
	$(CC) $(CFLAGS) -isystem $(O) -o $@ $(filter %.c,$^) -lbpf

# For BPF, clang does not look where Debian keeps <asm/types.h>.
$(O)/load-histogram.bpf.o: load-histogram.bpf.c | $(O)
	$(CLANG) -target bpf -O2 -g -Wall -idirafter /usr/include/$(shell $(CC) -print-multiarch) \
		-c -o $@ $<

$(O)/load-histogram.skel.h: $(O)/load-histogram.bpf.o
	$(BPFTOOL) gen skeleton $< name histogram >$@

$(O):
	mkdir -p $@

.PHONY: all
.DELETE_ON_ERROR:
