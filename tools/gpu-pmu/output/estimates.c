// SPDX-License-Identifier: GPL-2.0
/* stat's estimates of each process's and cgroup's time. */

#include <string.h>

#include "output/estimates.h"
#include "output/records.h"

struct cgroup_sum {
	const char *path;
	double ns;
};

/* Returns how many there are. The first is "unknown", which no path can be. */
static size_t sum_by_cgroup(struct cgroup_sum **sums, const struct processes *processes)
{
	size_t count = 0;

	*sums = append(NULL, &count, sizeof(**sums));
	**sums = (struct cgroup_sum){ "unknown", processes->unknown_ns };
	for (size_t i = 0; i < processes->count; i++) {
		const char *path = processes->list[i]->cgroup ?: "unknown";
		size_t place = 0;

		while (place < count && strcmp((*sums)[place].path, path))
			place++;
		if (place == count)
			*sums = append(*sums, &count, sizeof(**sums));
		(*sums)[place].path = path;
		(*sums)[place].ns += processes->list[i]->ns;
	}
	return count;
}

static void write_time(FILE *file, const struct processes *processes, double ns, char *whose)
{
	char *figure = format_text("~%.3f", ns / NSEC_PER_SEC);

	if (ns >= NSEC_PER_MSEC / 2)
		print_printable(file, "  %14s s%c %s\n", figure, processes->doubtful ? '!' : ' ',
				whose);
	free(figure);
	free(whose);
}

void write_estimates(FILE *file, const struct processes *processes)
{
	struct cgroup_sum *sums;
	size_t count;

	if (!processes->estimated || (!processes->count && !processes->unknown_ns))
		return;
	fputs("  estimates, from the driver's loads:\n", file);
	for (size_t i = 0; i < processes->count; i++) {
		const struct process *process = processes->list[i];

		if (process->pid)
			write_time(file, processes, process->ns,
				   format_text("process %u %s", process->pid, process->comm));
	}
	count = sum_by_cgroup(&sums, processes);
	for (size_t i = count; i--;)
		write_time(file, processes, sums[i].ns, format_text("cgroup %s", sums[i].path));
	free(sums);
}

/* Where there are none, the lists are null. */
void add_estimates(struct json_object *record, const struct processes *processes)
{
	struct json_object *list = processes->estimated ? must(json_object_new_array()) : NULL;
	struct cgroup_sum *sums;
	size_t count = sum_by_cgroup(&sums, processes);

	for (size_t i = 0; list && i < count; i++) {
		struct json_object *cgroup = must(json_object_new_object());

		add_string(cgroup, "cgroup", sums[i].path);
		add_number(cgroup, "gpu_seconds", 9, sums[i].ns / NSEC_PER_SEC);
		add_bool(cgroup, "estimated", true);
		add_element(list, cgroup);
	}
	free(sums);
	add_bool(record, "command_estimated", processes->estimated);
	add_bool(record, "processes_doubtful", processes->doubtful);
	add_member(record, "processes", list_processes(processes));
	add_member(record, "cgroups", list);
}
