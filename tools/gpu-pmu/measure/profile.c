// SPDX-License-Identifier: GPL-2.0
/* Joining the stack at each job's submission to the GPU time that the job then took. */

#include <linux/gpu_pmu_task.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "measure/profile.h"
#include "system/perf_program.h"

/* With so many samples, the standard error of a share is at most 1.1 points. */
#define LEAST_SAMPLES	2000

/* perf puts brackets around what is no file, such as [vdso]. */
#define LIBRARIES	"*.so *.so.* [[]*"

/* Mesa names a thread of its own PROCESS:QUEUE0. These are the queues that submit jobs. */
#define HELPER_THREADS	"*:gl0 *:gdrv0 *:cs0 *:rcs0 *:sq0 *:zfq0"

/**
 * struct profiled_job - one job
 * @id: the kernel's number for it; the first member, for compare_jobs()
 * @next: the next in the recording
 * @sample: the sample that stands for it: its submission, or else the first with its cost
 * @process: its submitter's name, or NULL if no sample has its cost
 * @ns: its GPU time
 * @copies: what @sample is to become
 * @has_stack: @sample is its submission
 * @ended: its last sample is there
 * @charged: its time is in the tree of stacks
 */
struct profiled_job {
	uint64_t id;
	struct profiled_job *next;
	const struct sample_head *sample;
	const char *process;
	uint64_t ns;
	struct copies copies;
	bool has_stack;
	bool ended;
	bool charged;
};

/* What follows the header of PERF_RECORD_COMM. */
struct thread_name {
	uint32_t pid, tid;
	char name[];
};

static int compare_jobs(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return compare_numbers(*left, *right);
}

static int compare_threads(const void *a, const void *b)
{
	const uint32_t *left = a, *right = b;

	return compare_numbers(*left, *right);
}

static struct profiled_job *find_job(const struct profile *profile, uint64_t id)
{
	struct profiled_job **found = tfind(&id, &profile->jobs, compare_jobs);

	return found ? *found : NULL;
}

/* Returns 0 if the sample is of no job. */
static uint64_t job_id(const struct perf_sample *sample)
{
	const struct gpu_task_submission *submission = sample->raw;
	const struct gpu_task_job *cost = sample->raw;

	if (sample->config == GPU_TASK_JOBS)
		return sample->raw_size >= sizeof(*submission) ? submission->id : 0;
	return sample->raw_size >= sizeof(*cost) ? cost->id : 0;
}

static struct profiled_job *add_job(struct profile *profile, const struct perf_sample *sample)
{
	struct profiled_job *job = must(malloc(sizeof(*job)));

	*job = (struct profiled_job){ .id = job_id(sample), .sample = sample->head };
	must(tsearch(job, &profile->jobs, compare_jobs));
	*(profile->last ? &profile->last->next : &profile->first) = job;
	profile->last = job;
	return job;
}

/* perf empties one CPU's buffer after another, so a cost can come before its submission. */
static void take_sample(struct profile *profile, const struct perf_sample *sample)
{
	const struct gpu_task_job *cost = sample->raw;
	struct profiled_job *job;

	if (!job_id(sample))
		return;
	job = find_job(profile, job_id(sample)) ?: add_job(profile, sample);
	if (sample->config == GPU_TASK_JOBS) {
		job->sample = sample->head;
		job->has_stack = true;
		return;
	}
	job->process = cost->submitter.comm;
	job->ns += sample->head->period;
	job->ended |= cost->ended != 0;
}

static void take_records(struct profile *profile)
{
	const struct perf_event_header *record = NULL;
	uint64_t announced = 0, counted = 0;

	while ((record = perf_data_next(&profile->data, record))) {
		const struct thread_name *thread = (const void *)(record + 1);
		const uint64_t *words = (const void *)(record + 1);

		if (record->type == PERF_RECORD_SAMPLE) {
			struct perf_sample sample = perf_data_sample(&profile->data, record);

			take_sample(profile, &sample);
		} else if (record->type == PERF_RECORD_LOST) {
			announced += words[1];
		} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
			counted += words[0];
		} else if (record->type == PERF_RECORD_COMM &&
			   matches_any(HELPER_THREADS, thread->name)) {
			must(tsearch(&thread->tid, &profile->helpers, compare_threads));
		}
	}
	/* A buffer announces a loss with its next record. Each event also counts its own. */
	profile->lost_records = MAX(announced, counted);
}

static void add_to(struct job_total *total, const struct profiled_job *job)
{
	total->jobs++;
	total->ns += job->ns;
}

void profile_read(struct profile *profile, int recording)
{
	perf_data_open(&profile->data, recording);
	take_records(profile);
	profile->doubtful |= profile->lost_records != 0;
	for (const struct profiled_job *job = profile->first; job; job = job->next) {
		add_to(&profile->all, job);
		if (!job->has_stack)
			add_to(&profile->stackless, job);
		if (!job->ended)
			add_to(&profile->unfinished, job);
		if (tfind(&job->sample->tid, &profile->helpers, compare_threads))
			add_to(&profile->indirect, job);
	}
}

/*
 * Gives a sample at a random point in each @period of GPU time, which cannot lock on to a load
 * that repeats. The jobs whose lengths have as many bits are laid end to end, apart from the
 * others, so that chance moves no time between long jobs and short ones.
 */
static void weigh_equally(const struct profile *profile, uint64_t period)
{
	struct { uint64_t ns, samples, next_at; } lines[64] = {}, *line;
	unsigned short seed[3] = { 1, 2, 3 };

	for (struct profiled_job *job = profile->first; job; job = job->next) {
		job->copies = (struct copies){ 0, period };
		line = &lines[__builtin_clzll(job->ns | 1)];
		if (!line->ns)
			line->next_at = erand48(seed) * period;
		for (line->ns += job->ns; line->next_at < line->ns; job->copies.count++)
			line->next_at = (++line->samples + erand48(seed)) * period;
	}
}

static struct copies copies_of(const void *profile, const struct perf_sample *sample)
{
	const struct profiled_job *job = find_job(profile, job_id(sample));

	return job && job->sample == sample->head ? job->copies : (struct copies){};
}

static void write_copies(FILE *file, const struct profile *profile, uint64_t period)
{
	perf_data_write(file, &profile->data, &(struct reweighting) {
		.name = profile->doubtful ? "gpu_task/task-busy/[doubtful]" : "gpu_task/task-busy/",
		.config = GPU_TASK_BUSY,
		.period = period,
		.weigh = copies_of,
		.context = profile,
	});
}

/* Many tools count samples and ignore their periods, so all weigh the same unless @per_job. */
void profile_write(FILE *file, struct profile *profile, bool per_job)
{
	uint64_t period = profile->all.ns / MAX(profile->all.jobs, LEAST_SAMPLES) ?: 1;

	if (per_job) {
		for (struct profiled_job *job = profile->first; job; job = job->next)
			job->copies = (struct copies){ job->ns != 0, job->ns };
	} else {
		weigh_equally(profile, period);
	}
	write_copies(file, profile, period);
}

/* A sample's period is its job's ID here, by which charge_chain() finds the job again. */
void profile_write_for_unwinding(FILE *file, const struct profile *profile)
{
	for (struct profiled_job *job = profile->first; job; job = job->next)
		job->copies = (struct copies){ job->has_stack && job->ns, job->id };
	write_copies(file, profile, 1);
}

struct unwinding {
	const struct profile *profile;
	struct stack *top;
};

static struct stack *charge_process(struct stack *top, struct profiled_job *job)
{
	char name[sizeof(((struct gpu_task_sample *)NULL)->comm)];
	struct stack *process;
	char *text;

	snprintf(name, sizeof(name), "%.*s", (int)sizeof(name) - 1, job->process);
	text = printable(name);
	process = stack_charge(top, text, STACK_PROCESS, job->ns);
	free(text);
	job->charged = true;
	return process;
}

/* Calls without a name are called after their file, and several in a row become one. */
static struct stack *charge_call(struct stack *caller, const struct call *call, uint64_t ns)
{
	const char *file = basename(call->file);
	enum stack_kind kind = matches_any(LIBRARIES, file) ? STACK_LIBRARY : STACK_PROGRAM;
	char *name;

	if (call->function)
		return stack_charge(caller, call->function, kind, ns);
	name = format_text(*file == '[' ? "%s" : "[%s]", file);
	if (caller->kind != kind || strcmp(caller->name, name))
		caller = stack_charge(caller, name, kind, ns);
	free(name);
	return caller;
}

static void charge_chain(void *context, const struct call_chain *chain)
{
	const struct unwinding *unwinding = context;
	struct profiled_job *job = find_job(unwinding->profile, chain->period);
	struct stack *stack;

	if (!job || !job->ns || job->charged || !chain->depth)
		return;
	stack = charge_process(unwinding->top, job);
	for (size_t i = chain->depth; i--;)
		stack = charge_call(stack, &chain->calls[i], job->ns);
}

/* @file is from profile_write_for_unwinding(). Every job's time is in the tree, exactly once. */
struct stack profile_unwind(struct profile *profile, int file)
{
	struct stack root = { .ns = profile->all.ns, .own_ns = profile->all.ns };
	struct unwinding unwinding = { profile, &root };

	if (!root.ns)
		return root;
	if (profile->doubtful)
		unwinding.top = stack_charge(&root, "[doubtful]", STACK_REMARK, root.ns);
	perf_unwind(file, charge_chain, &unwinding);
	for (struct profiled_job *job = profile->first; job; job = job->next) {
		if (job->ns && !job->charged)
			stack_charge(charge_process(unwinding.top, job), "[no stack]", STACK_REMARK,
				     job->ns);
	}
	return root;
}
