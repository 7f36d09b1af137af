// SPDX-License-Identifier: GPL-2.0
/* Opening the events of any PMU, and the rights that this takes. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "system/perf.h"

#define OPEN_ATTEMPTS	6
#define GRANT		"grant CAP_PERFMON, as 'docker run --cap-add PERFMON' does"

/* Calls perf_event_open(). All events get one clock, or they could not share a ring or a group. */
int open_event(struct perf_event_attr attr, int pid, int cpu, int leader)
{
	attr.size = sizeof(attr);
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	return syscall(SYS_perf_event_open, &attr, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

/* Whether an errno of open_event() is for a lack of privilege. */
bool is_refusal(int error)
{
	return error == EACCES || error == EPERM;
}

/* Reads one of a PMU's attributes. */
long long pmu_read_number(const char *pmu, const char *name, long long otherwise)
{
	char *path = format_text("%s/%s", pmu, name);
	long long number = read_number(PMU_DIRECTORY, path, otherwise);

	free(path);
	return number;
}

/* Returns the lowest bit of a term such as "raw", or -1 if it is no field of the config. */
static int term_shift(const char *pmu, const char *term)
{
	char *path, *format;
	unsigned int shift;

	if (!strcmp(term, "config"))
		return 0;
	path = format_text("%s/format/%s", pmu, term);
	format = read_text(PMU_DIRECTORY, path);
	if (!format || sscanf(format, "config:%u", &shift) != 1 || shift > 63)
		shift = -1;
	free(path);
	free(format);
	return shift;
}

/* Turns an event's terms, such as "event=0x14,raw=1", into a config. Returns 0 or an errno. */
static int encode(const char *pmu, const char *event, __u64 *config)
{
	char *path = format_text("%s/events/%s", pmu, event);
	char *terms = read_text(PMU_DIRECTORY, path), *rest = terms, *value;
	int error = terms ? 0 : ENOENT;

	while (!error && (value = strsep(&rest, ","))) {
		int shift = term_shift(pmu, strsep(&value, "="));

		if (shift < 0)
			error = file_exists(PMU_DIRECTORY, path) ? EOPNOTSUPP : ENOENT;
		else
			*config |= (value ? strtoull(value, NULL, 0) : 1) << shift;
	}
	free(path);
	free(terms);
	return error;
}

/*
 * When CPUs go offline or come back, a PMU's events move to another. perf then refuses
 * an event with ENODEV if the CPU named has gone, and with EINVAL if its leader is on
 * another CPU than it.
 */
bool may_be_hotplug(int error)
{
	return error == ENODEV || error == EINVAL;
}

/* Returns a descriptor, or a negative errno. With a @leader of -1 it starts a group, disabled. */
int pmu_open(const char *pmu, const char *event, int leader, uint64_t read_format)
{
	struct perf_event_attr attr = {
		.type = pmu_read_number(pmu, "type", -1),
		.read_format = read_format,
		.disabled = leader < 0,
	};
	int error = encode(pmu, event, &attr.config);

	if (error)
		return -error;

	for (int attempt = 1;; attempt++) {
		int cpu = pmu_read_number(pmu, "cpumask", 0);
		int fd = open_event(attr, -1, cpu, leader);

		if (fd >= 0)
			return fd;
		if (!may_be_hotplug(errno) || attempt == OPEN_ATTEMPTS)
			return -errno;
		usleep(500 << attempt);
	}
}

/* Whether we may open an event for a whole CPU, or else for ourselves. No GPU is touched. */
bool perf_permits(bool whole_cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = !whole_cpu,
	};
	int fd = whole_cpu ? open_event(attr, -1, 0, -1) : open_event(attr, 0, -1, -1);

	if (fd < 0)
		return !is_refusal(errno);
	close(fd);
	return true;
}

int perf_paranoia(void)
{
	return read_number("/proc/sys/kernel", "perf_event_paranoid", 2);
}

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities get_capabilities(void)
{
	struct capabilities own = { .header.version = _LINUX_CAPABILITY_VERSION_3 };

	syscall(SYS_capget, &own.header, own.sets);
	return own;
}

bool holds_capability(int capability)
{
	struct capabilities own = get_capabilities();

	return own.sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Levels above 2 are an addition by Debian and others, and demand CAP_SYS_ADMIN. */
const char *permission_advice(void)
{
	bool strict = perf_paranoia() > 2;

	if (holds_capability(CAP_SYS_ADMIN) || (holds_capability(CAP_PERFMON) && !strict))
		return "a user namespace, a seccomp filter or a security module is in the way";
	if (!geteuid() && strict)
		return "this root lacks CAP_SYS_ADMIN; at kernel.perf_event_paranoid=2, " GRANT;
	if (!geteuid())
		return "this root lacks CAP_PERFMON; " GRANT;
	if (strict)
		return "run as root, or set kernel.perf_event_paranoid to 2 and hold CAP_PERFMON";
	return "run as root, hold CAP_PERFMON, or set kernel.perf_event_paranoid to 0";
}

/* The exporter's service has CAP_SYS_ADMIN for kernels that demand it. Drop it on the others. */
void drop_needless_privilege(void)
{
	struct capabilities own = get_capabilities();
	struct __user_cap_data_struct *admin = &own.sets[CAP_TO_INDEX(CAP_SYS_ADMIN)];

	if (perf_paranoia() > 2 || !holds_capability(CAP_PERFMON) ||
	    !holds_capability(CAP_SYS_ADMIN))
		return;

	admin->effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	admin->permitted &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	if (syscall(SYS_capset, &own.header, own.sets))
		die("cannot drop CAP_SYS_ADMIN: %s", strerror(errno));
}
