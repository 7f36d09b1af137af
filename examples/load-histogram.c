// SPDX-License-Identifier: GPL-2.0
/* Prints how long a GPU spent at each load while a command ran, as a BPF program found it. */

#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>

#include "common.h"
#include "load-histogram.skel.h"

#define TICK_NS		10000000

static void add_event(struct histogram *bpf, int index, const char *pmu, const char *name)
{
	int fd = open_event(find_event(pmu, name), owner_cpu(pmu));

	if (bpf_map_update_elem(bpf_map__fd(bpf->maps.events), &index, &fd, BPF_ANY))
		err(1, "cannot hand %s to BPF", name);
}

int main(int argc, char **argv)
{
	const struct perf_event_attr timer = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = TICK_NS,
	};
	const char *pmu = argv[1];
	struct histogram *bpf;
	struct bpf_link *link;
	int status;

	if (argc < 3)
		errx(2, "usage: load-histogram PMU COMMAND...");

	bpf = histogram__open_and_load();
	if (!bpf)
		err(1, "cannot load the BPF program");
	add_event(bpf, 0, pmu, load_event(pmu));
	add_event(bpf, 1, pmu, "lost-samples");
	bpf->bss->delay_ns = read_number(pmu, "delay_ns");

	/* On every version of Linux, BPF can read an event on the CPU that owns it. */
	link = bpf_program__attach_perf_event(bpf->progs.tick, open_event(timer, owner_cpu(pmu)));
	if (!link)
		err(1, "cannot attach the BPF program");
	status = run_command(argv + 2);
	bpf_link__destroy(link);

	for (int i = 0; i < 10; i++)
		printf("from %2d %% %8llu ms\n", 10 * i, bpf->bss->bucket_ns[i] / 1000000);
	printf("doubtful  %8llu ms\n", bpf->bss->doubtful_ns / 1000000);
	histogram__destroy(bpf);
	return status;
}
