// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu record. perf records a stack at each submission, and each job's cost apart from that. */

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/replacement.h"
#include "base/ticker.h"
#include "commands/command.h"
#include "measure/profile.h"
#include "measure/recorder.h"
#include "output/flame.h"

static struct {
	struct monitor monitor;
	char *output;
	struct pids pids;
	uint64_t duration_ns;
	uint64_t stack_size;
	bool all;
	bool svg;
	bool folded;
	bool per_job;
} options = { .stack_size = 16384 };

/* What the user must know about the result. A flame graph shows it too. */
static char **notes;
static size_t nr_notes;

static void add_note(char *text)
{
	notice("%s", text);
	notes = append(notes, &nr_notes, sizeof(*notes));
	notes[nr_notes - 1] = printable(text);
	free(text);
}

static void check_options(char **words)
{
	if (options.svg && options.folded)
		bad_usage("give either --svg or --folded");
	if (!options.svg && !options.folded) {
		options.svg = has_extension(options.output, ".svg");
		options.folded = has_extension(options.output, ".folded");
	}
	if (options.pids.count && options.all)
		bad_usage("give either --pid or --all");
	if (!words && !options.pids.count && !options.all)
		bad_usage("record needs a command, --pid or --all");
	if (words && options.duration_ns)
		bad_usage("give either --duration or a command");
}

static const char *output_path(void)
{
	if (options.output)
		return options.output;
	if (options.svg)
		return "gpu-flame.svg";
	return options.folded ? "gpu-stacks.folded" : "perf.data";
}

/* Returns a file with no name. It can grow large, so it lies beside the output if it can. */
static int open_scratch(const struct destination *where)
{
	char *path = where->stream ? format_text("%s/gpu-pmu.XXXXXX", getenv("TMPDIR") ?: "/tmp") :
				     format_text("%s.XXXXXX", where->path);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0 || unlink(path))
		die("cannot write %s: %s", path, strerror(errno));
	free(path);
	return fd;
}

/* Returns false if the kernel doubts the GPU time. @child is NULL if there is no command. */
static bool record(int recording, struct child *child)
{
	struct recorder recorder = { .stack_size = options.stack_size, .pids = options.pids };
	struct ticker ticker;

	if (!options.all && !options.pids.count)
		recorder.pids = (struct pids){ &child->pid, 1 };
	/* Our parent may have left SIGCHLD ignored, and we could then not wait for perf. */
	signal(SIGCHLD, SIG_DFL);
	recorder_start(&recorder, &options.monitor, recording);

	ticker_start(&ticker, options.duration_ns ?: NSEC_PER_SEC);
	if (child) {
		child_start(child);
		child_wait(child);
	}
	while (!child && !child_has_exited(&recorder.perf.child)) {
		enum wakeup wakeup = ticker_wait(&ticker, -1);

		if (wakeup == WAKE_STOP || (wakeup == WAKE_TICK && options.duration_ns))
			break;
	}
	return recorder_stop(&recorder);
}

static char *count_jobs(const struct job_total *total)
{
	return format_text("%ju job%s with %.6f s of GPU time", (uintmax_t)total->jobs,
			   total->jobs == 1 ? "" : "s", (double)total->ns / NSEC_PER_SEC);
}

static void note_jobs(const char *problem, const struct job_total *total, const char *cause)
{
	char *jobs = count_jobs(total);

	if (total->jobs)
		add_note(format_text("%s for %s: %s", problem, jobs, cause));
	free(jobs);
}

static void note_gpus(void)
{
	struct partition *part;

	for_each_partition(part, &options.monitor) {
		if (can_record(part) && *part->task_unseen)
			add_note(format_text("%s [unseen: %s]", part->gpu->name,
					     part->task_unseen));
		if (part == part->gpu->first && !can_record_gpu(&options.monitor, part->gpu))
			add_note(format_text("%s is left out: it has no gpu_task PMU",
					     part->gpu->name));
	}
}

static void note_gaps(const struct profile *profile)
{
	if (profile->lost_records)
		add_note(format_text("%ju records were lost, so whole jobs may be missing; %s",
				     (uintmax_t)profile->lost_records,
				     "a smaller --stack-size may help"));
	note_jobs("no stack", &profile->stackless, profile->lost_records ?
		  "lost, or submitted before the start or by the kernel" :
		  "submitted before the start, or by the kernel");
	note_jobs("no end", &profile->unfinished, profile->lost_records ?
		  "lost, or not finished when recording stopped" :
		  "not finished when recording stopped");
	if (profile->indirect.ns > profile->all.ns / 2)
		add_note(format_text("Mesa's threads submitted %.0f %% of the time; %s may help",
				     100.0 * profile->indirect.ns / profile->all.ns,
				     "GALLIUM_THREAD=0 mesa_glthread=false"));
}

static struct stack unwind(struct profile *profile, const struct destination *where)
{
	FILE *stacks = must(fdopen(open_scratch(where), "w"));
	struct stack root;

	profile_write_for_unwinding(stacks, profile);
	flush_output(stacks, where->path);
	/* Unwinding can take long, and Ctrl-C is to end it. */
	ticker_release_signals();
	root = profile_unwind(profile, fileno(stacks));
	fclose(stacks);
	return root;
}

static void write_result(struct profile *profile, const struct destination *where,
			 const char *title)
{
	struct stack root = {};
	FILE *file;

	if (options.svg || options.folded)
		root = unwind(profile, where);
	file = destination_open(where);
	if (options.svg)
		write_flame_graph(file, &root, title, notes, nr_notes);
	else if (options.folded)
		write_folded(file, &root);
	else
		profile_write(file, profile, options.per_job);
	destination_close(where, file);
}

static void run_record(char **words)
{
	struct profile profile = {};
	struct destination where;
	struct child child;
	int recording;
	char *title;

	check_options(words);
	where = find_destination(output_path());
	/* A perf.data holds the memory of stacks, which is nobody else's to read. */
	if (!options.svg && !options.folded)
		where.mode &= 0700;
	recorder_find_gpus(&options.monitor);
	if (words)
		child_prepare(&child, words,
			      where.stream == stdout ? STDERR_FILENO : STDOUT_FILENO);
	recording = open_scratch(&where);
	profile.doubtful = !record(recording, words ? &child : NULL);

	note_gpus();
	if (profile.doubtful)
		add_note(must(strdup("the kernel doubts this GPU time, or may have missed some")));
	profile_read(&profile, recording);
	note_gaps(&profile);
	title = count_jobs(&profile.all);
	write_result(&profile, &where, title);
	notice("wrote %s to %s", title, where.stream == stdout ? where.path : output_path());
	free(title);
	if (words)
		child_pass_on_failure(&child);
}

static const struct setting settings[] = {
	{ "output", 'o', "FILE", "default perf.data; - is stdout", take_text,
	  .target = &options.output },
	{ "svg", 0, NULL, "draw a flame graph instead, as does -o NAME.svg", take_flag,
	  .target = &options.svg },
	{ "folded", 0, NULL, "folded stacks in ns instead, as does -o NAME.folded", take_flag,
	  .target = &options.folded },
	{ "per-job", 0, NULL, "one sample for each job, not samples of equal weight", take_flag,
	  .target = &options.per_job },
	{ "pid", 'p', "PID,...", "record these running processes", take_pids,
	  .target = &options.pids },
	{ "all", 'a', NULL, "record every process", take_flag, .target = &options.all },
	{ "duration", 'd', "SECONDS", "stop after this long, in place of a COMMAND", take_seconds,
	  .target = &options.duration_ns },
	{ "stack-size", 0, "BYTES", "how much of each stack to keep (default 16384)", take_count,
	  &options.stack_size, 8, 65528 },
	DEVICE_SETTING(options.monitor),
	{}
};

const struct command record_command = {
	.name = "record",
	.arguments = "[-- COMMAND...]",
	.help = "GPU time by call stack, until COMMAND ends or Ctrl-C",
	.settings = settings,
	.run = run_record,
};
