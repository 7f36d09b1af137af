// SPDX-License-Identifier: GPL-2.0
/* What sysfs says of the PMUs, and opening their events. */

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/perf.h"

#define PMU_PREFIX	"gpu_pmu_"
#define OPEN_ATTEMPTS	6
#define GRANT		"grant CAP_PERFMON, as 'docker run --cap-add PERFMON' does"

static long long read_number(const char *directory, const char *name, long long otherwise)
{
	char *text = read_text(directory, name);
	long long number = text ? strtoll(text, NULL, 0) : otherwise;

	free(text);
	return number;
}

static uint64_t find_events(const char *pmu_directory)
{
	char *directory = format_text("%s/events", pmu_directory);
	uint64_t offered = 0;
	glob_t paths;

	find_paths(&paths, "%s/*", directory);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		enum event event = event_learn(directory, basename(paths.gl_pathv[i]));

		if (event != NO_EVENT)
			offered |= EVENT_BIT(event);
	}
	globfree(&paths);
	free(directory);
	return offered;
}

static char *read_unseen(const char *directory)
{
	char *lines = read_text(directory, "unseen"), *words;

	if (!lines)
		return file_exists(directory, "unseen") ? must(strdup("")) : NULL;
	for (char *end = lines; (end = strchr(end, '\n'));)
		*end = ' ';
	words = printable(lines);
	free(lines);
	return words;
}

/* Returns what the partition's gpu_task PMU is called, if it has one. */
char *task_pmu_name(const struct pmu *pmu)
{
	return format_text("gpu_task_%s", pmu->name + strlen(PMU_PREFIX));
}

static char *read_task_unseen(const struct pmu *pmu)
{
	char *name = task_pmu_name(pmu), *directory = format_text(PMU_DIRECTORY "/%s", name);
	char *words = read_unseen(directory);

	free(directory);
	free(name);
	return words;
}

/* Returns false if the PMU has gone meanwhile. */
static bool describe(struct pmu *pmu, const char *directory)
{
	*pmu = (struct pmu) {
		.name = printable(basename(directory)),
		.device = read_printable(directory, "gpu_device"),
		.partition = read_printable(directory, "partition"),
		.source = read_printable(directory, "source"),
		.method = read_printable(directory, "method"),
		.state = read_printable(directory, "state"),
		.unseen = read_unseen(directory),
		.delay_ns = read_number(directory, "delay_ns", 0),
		.type = read_number(directory, "type", 0),
	};
	/* A detached PMU may go on listing events, so that perf does not take it for another. */
	if (pmu->state && !pmu_is(pmu, "detached"))
		pmu->offered = find_events(directory);
	pmu->task_unseen = read_task_unseen(pmu);
	return pmu->device && pmu->partition && pmu->source && pmu->method && pmu->state &&
	       pmu->type;
}

/* Returns how many there are. The caller frees each, and the array. */
size_t pmu_find_all(struct pmu **pmus)
{
	size_t count = 0;
	glob_t paths;

	find_paths(&paths, PMU_DIRECTORY "/" PMU_PREFIX "[0-9]*");
	*pmus = must(calloc(paths.gl_pathc + 1, sizeof(**pmus)));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		if (describe(&(*pmus)[count], paths.gl_pathv[i]))
			count++;
		else
			pmu_free(&(*pmus)[count]);
	}
	globfree(&paths);
	return count;
}

static bool answers_to(const struct pmu *pmu, const char *word)
{
	return !strcmp(word, pmu->name) || !strcmp(word, pmu->device) ||
	       !strcmp(word, pmu->name + strlen(PMU_PREFIX));
}

static bool is_chosen(const struct pmu *pmu, char * const *devices)
{
	while (devices && *devices && !answers_to(pmu, *devices))
		devices++;
	return !devices || *devices;
}

/*
 * Like pmu_find_all(), but only those that a word of @devices names, by the PMU's name,
 * its number or its device's name. @devices ends with NULL, or is NULL to choose all.
 */
size_t pmu_find_chosen(struct pmu **pmus, char * const *devices)
{
	size_t count = pmu_find_all(pmus), kept = 0;

	for (struct pmu *pmu = *pmus; pmu < *pmus + count; pmu++) {
		if (is_chosen(pmu, devices))
			(*pmus)[kept++] = *pmu;
		else
			pmu_free(pmu);
	}
	return kept;
}

/* Does not return if a word of @devices names no PMU. */
void pmu_check_choice(char * const *devices)
{
	struct pmu *pmus;
	size_t count = pmu_find_all(&pmus);

	if (!count)
		die(NO_PMU);
	for (; *devices; devices++) {
		size_t i = 0;

		while (i < count && !answers_to(&pmus[i], *devices))
			i++;
		if (i == count)
			die("no PMU has the name, number or device '%s'; 'gpu-pmu list' shows them",
			    *devices);
	}
	while (count--)
		pmu_free(&pmus[count]);
	free(pmus);
}

/* Makes every event that some PMU offers known to event_find(). */
void pmu_learn_events(void)
{
	struct pmu *pmus;

	for (size_t left = pmu_find_all(&pmus); left--;)
		pmu_free(&pmus[left]);
	free(pmus);
}

void pmu_free(struct pmu *pmu)
{
	free(pmu->name);
	free(pmu->device);
	free(pmu->partition);
	free(pmu->source);
	free(pmu->method);
	free(pmu->state);
	free(pmu->unseen);
	free(pmu->task_unseen);
}

bool pmu_is(const struct pmu *pmu, const char *state)
{
	return !strcmp(pmu->state, state);
}

bool pmu_gives_upper_bound(const struct pmu *pmu)
{
	return !strcmp(pmu->method, "outstanding");
}

bool pmu_misses_work(const struct pmu *pmu)
{
	return pmu->unseen && *pmu->unseen;
}

static bool has_word(const char *text, const char *word, int length)
{
	for (int found; (found = next_word(&text)); text += found) {
		if (found == length && !strncmp(text, word, length))
			return true;
	}
	return false;
}

/* Whether its gpu_task PMU misses a kind of work that the partition's own figures include. */
bool task_pmu_misses_more(const struct pmu *pmu)
{
	const char *kind = pmu->task_unseen ?: "";

	for (int length; (length = next_word(&kind)); kind += length) {
		if (!has_word(pmu->unseen ?: "", kind, length))
			return true;
	}
	return false;
}

/* Returns what to bear in mind about its busy time, or NULL if that is exact. */
const char *pmu_caveat(const struct pmu *pmu)
{
	if (!strcmp(pmu->method, "counter"))
		return NULL;
	return pmu_gives_upper_bound(pmu) ? "upper bound" : pmu->method;
}

/* Reads one of its attributes afresh. */
long long pmu_read_number(const struct pmu *pmu, const char *name, long long otherwise)
{
	char *path = format_text("%s/%s", pmu->name, name);
	long long number = read_number(PMU_DIRECTORY, path, otherwise);

	free(path);
	return number;
}

/* Returns the lowest bit of a term such as "raw", or -1 if it is no field of the config. */
static int term_shift(const struct pmu *pmu, const char *term)
{
	char *path, *format;
	unsigned int shift;

	if (!strcmp(term, "config"))
		return 0;
	path = format_text("%s/format/%s", pmu->name, term);
	format = read_text(PMU_DIRECTORY, path);
	if (!format || sscanf(format, "config:%u", &shift) != 1 || shift > 63)
		shift = -1;
	free(path);
	free(format);
	return shift;
}

/* Turns an event's terms, such as "event=0x14,raw=1", into a config. Returns 0 or an errno. */
static int encode(const struct pmu *pmu, const char *event, __u64 *config)
{
	char *path = format_text("%s/events/%s", pmu->name, event);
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

static int open_as(const struct pmu *pmu, const char *event, int leader, uint64_t read_format)
{
	struct perf_event_attr attr = {
		.type = pmu->type,
		.size = sizeof(attr),
		.read_format = read_format,
		.disabled = leader < 0,
	};
	int error = encode(pmu, event, &attr.config);

	if (error)
		return -error;

	for (int attempt = 1;; attempt++) {
		int cpu = pmu_read_number(pmu, "cpumask", 0);
		int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			return fd;
		if (!may_be_hotplug(errno) || attempt == OPEN_ATTEMPTS)
			return -errno;
		usleep(500 << attempt);
	}
}

/* Returns a descriptor, or a negative errno. With a @leader of -1 it starts a group, disabled. */
int pmu_open(const struct pmu *pmu, const char *event, int leader)
{
	return open_as(pmu, event, leader, PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED);
}

/* Likewise, but a read gives both times, and that of a member gives only the member's own. */
int pmu_open_timed(const struct pmu *pmu, const char *event, int leader)
{
	return open_as(pmu, event, leader, BOTH_TIMES | (leader < 0 ? PERF_FORMAT_GROUP : 0));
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

static bool holds(int capability)
{
	struct capabilities own = get_capabilities();

	return own.sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Levels above 2 are an addition by Debian and others, and demand CAP_SYS_ADMIN. */
const char *permission_advice(void)
{
	bool strict = perf_paranoia() > 2;

	if (holds(CAP_SYS_ADMIN) || (holds(CAP_PERFMON) && !strict))
		return "a user namespace, a seccomp filter or a security module is in the way";
	if (!geteuid() && strict)
		return "this root lacks CAP_SYS_ADMIN; at kernel.perf_event_paranoid=2, " GRANT;
	if (!geteuid())
		return "this root lacks CAP_PERFMON; " GRANT;
	if (strict)
		return "run as root, or set kernel.perf_event_paranoid to 2 and hold CAP_PERFMON";
	return "run as root, hold CAP_PERFMON, or set kernel.perf_event_paranoid to 0";
}

/* A service is given CAP_SYS_ADMIN for kernels that demand it. Elsewhere it lets go. */
void drop_needless_privilege(void)
{
	struct capabilities own = get_capabilities();
	struct __user_cap_data_struct *admin = &own.sets[CAP_TO_INDEX(CAP_SYS_ADMIN)];

	if (perf_paranoia() > 2 || !holds(CAP_PERFMON) || !holds(CAP_SYS_ADMIN))
		return;

	admin->effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	admin->permitted &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	if (syscall(SYS_capset, &own.header, own.sets))
		die("cannot drop CAP_SYS_ADMIN: %s", strerror(errno));
}
