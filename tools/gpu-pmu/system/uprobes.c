// SPDX-License-Identifier: GPL-2.0
/*
 * Probes in files, which report each process that passes them until we exit.
 *
 * An event of perf's uprobe PMU counts on one CPU, cannot be inherited, and takes tens of
 * milliseconds to close, under a lock that the next opening needs. A BPF program on it runs on
 * every CPU. So each probe is opened once, and a program sends its reports to each CPU's ring.
 */

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/perf.h"
#include "system/uprobes.h"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which headers before Linux 6.6 lack. */
#define ATTACH_UPROBES	48

struct uprobes_link {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t count, probe_flags;
};

#define INSTRUCTION(operation, ...)	{ .code = (operation), __VA_ARGS__ }
#define COPY(to, from)	INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = to, .src_reg = from)
#define SET(to, value)	INSTRUCTION(BPF_ALU | BPF_MOV | BPF_K, .dst_reg = to, .imm = value)
#define CALL(helper)	INSTRUCTION(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper)

static int rings_fd, program_fd;
static int *links;
static size_t nr_links;

static int bpf(enum bpf_cmd command, void *attr, size_t size)
{
	return syscall(SYS_bpf, command, attr, size);
}

/* u32 number = bpf_get_attach_cookie(regs); bpf_perf_event_output(regs, ..., &number, 4); */
static int load_program(void)
{
	const struct bpf_insn code[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		CALL(get_attach_cookie),
		COPY(BPF_REG_4, BPF_REG_10),
		INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_K, .dst_reg = BPF_REG_4, .imm = -8),
		INSTRUCTION(BPF_STX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_4, .src_reg = BPF_REG_0),
		COPY(BPF_REG_1, BPF_REG_6),
		INSTRUCTION(BPF_LD | BPF_IMM | BPF_DW, .dst_reg = BPF_REG_2,
			    .src_reg = BPF_PSEUDO_MAP_FD, .imm = rings_fd),
		INSTRUCTION(0),
		SET(BPF_REG_3, (int32_t)BPF_F_CURRENT_CPU),
		SET(BPF_REG_5, sizeof(uint32_t)),
		CALL(perf_event_output),
		SET(BPF_REG_0, 0),
		INSTRUCTION(BPF_JMP | BPF_EXIT),
	};
	union bpf_attr attr;

	/* The kernel demands zeros in all of the union, which no initializer promises. */
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_KPROBE;
	attr.expected_attach_type = ATTACH_UPROBES;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = sizeof(code) / sizeof(*code);
	attr.license = (uintptr_t)"GPL";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "gpu_pmu_frames");
	return bpf(BPF_PROG_LOAD, &attr, sizeof(attr));
}

static int compare_descriptors(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/*
 * The last close of a probe waits for RCU, which nobody should have to watch. So a process of
 * its own holds the probes, and nothing else, until we have closed ours.
 */
static void close_in_background(void)
{
	unsigned int first = 0;
	int ends[2];
	char nothing;

	if (!nr_links || pipe2(ends, O_CLOEXEC))
		return;
	links = append(links, &nr_links, sizeof(*links));
	links[nr_links - 1] = ends[0];
	qsort(links, nr_links, sizeof(*links), compare_descriptors);
	if (fork()) {
		for (size_t i = 0; i < nr_links; i++)
			close(links[i]);
		close(ends[1]);
		return;
	}

	close(ends[1]);
	for (size_t i = 0; i < nr_links; first = links[i++] + 1) {
		if (first < (unsigned int)links[i])
			syscall(SYS_close_range, first, links[i] - 1, 0);
	}
	syscall(SYS_close_range, first, ~0U, 0);
	_exit(chdir("/") || read(ends[0], &nothing, 1));
}

int uprobes_start(int nr_cpus)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_PERF_EVENT_ARRAY;
	attr.key_size = sizeof(int);
	attr.value_size = sizeof(int);
	attr.max_entries = nr_cpus;
	rings_fd = bpf(BPF_MAP_CREATE, &attr, sizeof(attr));
	if (rings_fd < 0)
		return errno;
	program_fd = load_program();
	if (program_fd < 0)
		return errno;
	atexit(close_in_background);
	return 0;
}

/* The event is one of UPROBE_REPORTS on @cpu. It replaces any earlier one. */
int uprobes_report_to(int cpu, int event_fd)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = rings_fd;
	attr.key = (uintptr_t)&cpu;
	attr.value = (uintptr_t)&event_fd;
	return bpf(BPF_MAP_UPDATE_ELEM, &attr, sizeof(attr)) ? errno : 0;
}

/* Since Linux 6.6, a probe needs no event, and its closing holds up nobody else. */
static int link_directly(const char *path, uint64_t offset, uint64_t number)
{
	unsigned long offsets[] = { offset };
	struct uprobes_link link = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBES,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)&number,
		.count = 1,
	};

	return bpf(BPF_LINK_CREATE, &link, sizeof(link));
}

/* The event is on the CPU that we run on, as that is online. The link keeps it open. */
static int link_through_perf(const char *path, uint64_t offset, uint64_t number)
{
	struct perf_event_attr event = {
		.type = pmu_read_number("uprobe", "type", -1),
		.uprobe_path = (uintptr_t)path,
		.probe_offset = offset,
	};
	int event_fd = open_event(event, -1, sched_getcpu(), -1), fd, error;
	union bpf_attr attr;

	if (event_fd < 0)
		return -1;
	memset(&attr, 0, sizeof(attr));
	attr.link_create.prog_fd = program_fd;
	attr.link_create.target_fd = event_fd;
	attr.link_create.attach_type = BPF_PERF_EVENT;
	attr.link_create.perf_event.bpf_cookie = number;
	fd = bpf(BPF_LINK_CREATE, &attr, sizeof(attr));
	error = errno;
	close(event_fd);
	errno = error;
	return fd;
}

int uprobe_place(int file_fd, uint64_t offset, uint32_t number)
{
	char *path = format_text("/proc/self/fd/%d", file_fd);
	int fd = link_directly(path, offset, number), error;

	if (fd < 0 && (errno == EINVAL || errno == EOPNOTSUPP))
		fd = link_through_perf(path, offset, number);
	error = errno;
	free(path);
	if (fd < 0)
		return error;
	links = append(links, &nr_links, sizeof(*links));
	links[nr_links - 1] = fd;
	return 0;
}
