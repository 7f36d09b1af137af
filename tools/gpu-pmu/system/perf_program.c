// SPDX-License-Identifier: GPL-2.0
/* Running the perf program, to record stacks and to unwind them. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/ticker.h"
#include "system/perf.h"
#include "system/perf_program.h"

/* The file that perf is to write or read has no name, and so is given as its standard input. */
#define DATA_PATH	"/proc/self/fd/0"

/* perf's default for a CPU's buffer holds only some thirty stacks. */
#define LEAST_BUFFER	(512 << 10)
#define MOST_BUFFER	(16 << 20)
#define ALL_BUFFERS	(256 << 20)

static __noreturn void become_perf(const char *const *words, int data, int channel, int messages)
{
	/* Ctrl-C is for the user's command, which may go on. And perf is not to outlive us. */
	setpgid(0, 0);
	ticker_release_signals();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* The user's settings could change what perf prints, such as the order of calls. */
	setenv("PERF_CONFIG", "/dev/null", true);
	dup2(data, STDIN_FILENO);
	dup2(channel, STDOUT_FILENO);
	dup2(messages, STDERR_FILENO);
	execvp(words[0], (char **)words);
	dprintf(STDERR_FILENO, "%s", errno == ENOENT ?
		"it is not installed; Debian's package is linux-perf" : strerror(errno));
	_exit(127);
}

static void start(struct perf_program *perf, const char *const *words, int data)
{
	int ends[2];

	perf->messages = memfd_create("perf", MFD_CLOEXEC);
	if (perf->messages < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		die("cannot run perf: %s", strerror(errno));
	perf->child = (struct child){ .name = words[0], .pid = fork() };
	if (perf->child.pid < 0)
		die("cannot run perf: %s", strerror(errno));
	if (!perf->child.pid)
		become_perf(words, data, ends[1], perf->messages);
	close(ends[1]);
	perf->channel = ends[0];
}

/* Passes on the start of what perf has said, as one line. */
static __noreturn void report_failure(const struct perf_program *perf, const char *action)
{
	char text[400] = "";
	ssize_t length = pread(perf->messages, text, sizeof(text) - 1, 0);

	if (length <= 0)
		die("cannot %s with perf: it ended with status %d", action,
		    child_status(&perf->child));
	while (length && text[length - 1] == '\n')
		text[--length] = '\0';
	for (char *space = text; (space = strpbrk(space, "\t\n"));)
		*space = ' ';
	die("cannot %s with perf: %s", action, text);
}

static void finish(struct perf_program *perf, const char *action)
{
	child_wait(&perf->child);
	if (child_status(&perf->child))
		report_failure(perf, action);
	close(perf->channel);
	close(perf->messages);
}

static unsigned int buffer_size(void)
{
	uint64_t all = ALL_BUFFERS, size = MOST_BUFFER;
	struct rlimit locked;

	if (!holds_capability(CAP_IPC_LOCK) && !getrlimit(RLIMIT_MEMLOCK, &locked))
		all = MIN(all, locked.rlim_cur);
	while (size > LEAST_BUFFER && size * sysconf(_SC_NPROCESSORS_ONLN) > all)
		size /= 2;
	return size;
}

static char *target_option(const struct pids *pids)
{
	char *option;

	if (!pids->count)
		return must(strdup("--all-cpus"));
	option = format_text("--pid=%d", pids->each[0]);
	for (size_t i = 1; i < pids->count; i++)
		set_text(&option, format_text("%s,%d", option, pids->each[i]));
	return option;
}

/*
 * Returns once perf records @pids and their descendants, or all processes if there are none. perf
 * ends by itself when they have. The samples of @events begin with a &struct sample_head.
 */
void perf_record_start(struct perf_program *perf, const char *events, const struct pids *pids,
		       int output)
{
	char *target = target_option(pids);
	char *buffer = format_text("--mmap-pages=%uK", buffer_size() >> 10);
	const char *const words[] = {
		"perf", "record", target, buffer, "--output=" DATA_PATH, "--control=fd:1,1",
		"--event", events, "--raw-samples", "--period", "--sample-cpu", "--all-user",
		"--user-callchains",
		/* Only --data records all of a library's mappings, which the unwinder needs. */
		"--data",
		/* By default, perf stops reading a process's mappings after half a second. */
		"--proc-map-timeout=60000",
		/* These spare perf a long search at the start or the end. */
		"--no-bpf-event", "--buildid-mmap", "--no-buildid", NULL
	};
	char answer[8];

	start(perf, words, output);
	free(buffer);
	free(target);

	/* perf takes commands only after it has enabled the events. */
	if (dprintf(perf->channel, "ping\n") < 0 ||
	    TEMP_FAILURE_RETRY(read(perf->channel, answer, sizeof(answer))) <= 0) {
		child_wait(&perf->child);
		report_failure(perf, "record");
	}
}

/* Returns once the file is complete. */
void perf_record_stop(struct perf_program *perf)
{
	dprintf(perf->channel, "stop\n");
	finish(perf, "record");
}

/* Returns the rest of "ADDRESS FUNCTION (FILE)", less its end. A name can hold line breaks. */
static char *read_call(FILE *text)
{
	size_t length = 0;
	char *call = append(NULL, &length, 1);

	for (int byte; (byte = getc(text)) != EOF;) {
		if (byte == '\n' && length > 1 && call[length - 2] == ')') {
			call[length - 2] = '\0';
			break;
		}
		call[length - 1] = byte;
		call = append(call, &length, 1);
	}
	return call;
}

static void add_call(struct call_chain *chain, char *call)
{
	char *function = call + strspn(call, " "), *file;

	function += strcspn(function, " ");
	function += strspn(function, " ");
	file = strstr(function, " (/") ?: strstr(function, " ([");
	if (file) {
		*file = '\0';
		file += strlen(" (");
	}
	if (chain->depth < MAX_FRAMES)
		chain->calls[chain->depth++] = (struct call) {
			strcmp(function, "[unknown]") ? printable(function) : NULL,
			printable(file ?: "[unknown]"),
		};
	free(call);
}

/* Gives @take each sample of the perf.data file @input. Its names are printable(). */
void perf_unwind(int input, void (*take)(void *context, const struct call_chain *chain),
		 void *context)
{
	char *depth = format_text("--max-stack=%d", MAX_FRAMES), *line = NULL;
	const char *const words[] = {
		"perf", "script", "--input=" DATA_PATH, "--fields=period,ip,sym,dso", depth,
		/* To find inlined functions can take minutes, and no stack has the kernel's. */
		"--no-inline", "--kallsyms=/dev/null", NULL
	};
	struct call_chain chain = {};
	struct perf_program perf;
	size_t size;
	FILE *text;

	start(&perf, words, input);
	text = must(fdopen(dup(perf.channel), "r"));
	/* A sample is a line with its period, one with a tab for each call, and an empty one. */
	for (int first; (first = getc(text)) != EOF;) {
		if (first == '\t') {
			add_call(&chain, read_call(text));
		} else if (first == '\n') {
			take(context, &chain);
			for (chain.period = 0; chain.depth; chain.depth--) {
				free(chain.calls[chain.depth - 1].function);
				free(chain.calls[chain.depth - 1].file);
			}
		} else {
			ungetc(first, text);
			if (getline(&line, &size, text) > 0 && !chain.period)
				chain.period = strtoull(line, NULL, 10);
		}
	}
	fclose(text);
	finish(&perf, "unwind the stacks");
	free(line);
	free(depth);
}
