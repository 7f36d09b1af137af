// SPDX-License-Identifier: GPL-2.0
/*
 * usage: task-submit NODE STEP...
 *
 * Plays a program that uses a GPU of model_sched. The steps are:
 *
 *   run RING NS          submit a job of that length, and sleep until it ends
 *   start RING NS        the same, but only until it starts
 *   queue RING NS COUNT  submit so many, and go on at once
 *   hold RING            start a job that runs until it is released
 *   sleep NS
 *   pause                print an empty line, and wait for a byte of input or its end
 *   name TEXT            rename the thread
 *   repeat COUNT { STEP... }
 *   thread { STEP... }   start a thread
 *   child { STEP... }    start a process, which opens the node for itself
 *   join                 wait for those that this thread has started, as its end does too
 *   exec                 take the remaining steps in a fresh image of this program
 */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../models/sched/ioctl.h"
#include "racing.h"

#define MAX_THREADS	16

static char *node_path;
static int node;

static __thread pthread_t threads[MAX_THREADS];
static __thread int nr_threads;

static void play(char **words);

static void open_node(void)
{
	node = open(node_path, O_RDWR | O_CLOEXEC);
	if (node < 0)
		err(1, "%s", node_path);
}

static char *take_word(char ***words)
{
	if (!**words)
		errx(2, "the last step is incomplete");
	return *(*words)++;
}

static unsigned long long take_number(char ***words)
{
	return parse_number(take_word(words));
}

/* Returns the first step between the braces. */
static char **take_block(char ***words)
{
	char **block = *words + 1;

	if (strcmp(take_word(words), "{"))
		errx(2, "a block must begin with {");
	for (int depth = 1; depth;) {
		const char *word = take_word(words);

		depth += !strcmp(word, "{") - !strcmp(word, "}");
	}
	return block;
}

static void submit(char ***words, enum model_job_kind kind, enum model_wait wait)
{
	struct model_submit job = { .ring = take_number(words), .kind = kind, .wait = wait };

	job.length_ns = kind == MODEL_JOB_TIMED ? take_number(words) : 0;
	job.count = wait == MODEL_WAIT_NONE ? take_number(words) : 1;
	if (ioctl(node, DRM_IOCTL_MODEL_SUBMIT, &job))
		err(1, "submitting a job");
}

static void pause_for_input(void)
{
	char byte;

	if (write(STDOUT_FILENO, "\n", 1) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		err(1, "pausing");
}

static void repeat(char ***words)
{
	unsigned long long count = take_number(words);
	char **block = take_block(words);

	while (count--)
		play(block);
}

static void join(void)
{
	int status;

	while (nr_threads)
		pthread_join(threads[--nr_threads], NULL);
	while (waitpid(-1, &status, __WNOTHREAD) > 0) {
		if (status)
			errx(1, "a child failed");
	}
}

static void *play_to_the_end(void *words)
{
	play(words);
	join();
	return NULL;
}

static void start_thread(char **block)
{
	if (nr_threads == MAX_THREADS ||
	    pthread_create(&threads[nr_threads++], NULL, play_to_the_end, block))
		errx(1, "cannot start a thread");
}

static void start_child(char **block)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (child)
		return;

	nr_threads = 0;
	close(node);
	open_node();
	play_to_the_end(block);
	_exit(0);
}

static void exec_self(char **words)
{
	/* The node and the step "exec", at least, come before these words. */
	words[-2] = program_invocation_name;
	words[-1] = node_path;
	execvp(words[-2], words - 2);
	err(1, "exec");
}

static void play(char **words)
{
	while (*words && strcmp(*words, "}")) {
		const char *step = take_word(&words);

		if (!strcmp(step, "run"))
			submit(&words, MODEL_JOB_TIMED, MODEL_WAIT_FINISHED);
		else if (!strcmp(step, "start"))
			submit(&words, MODEL_JOB_TIMED, MODEL_WAIT_STARTED);
		else if (!strcmp(step, "queue"))
			submit(&words, MODEL_JOB_TIMED, MODEL_WAIT_NONE);
		else if (!strcmp(step, "hold"))
			submit(&words, MODEL_JOB_HELD, MODEL_WAIT_STARTED);
		else if (!strcmp(step, "sleep"))
			usleep(take_number(&words) / 1000);
		else if (!strcmp(step, "pause"))
			pause_for_input();
		else if (!strcmp(step, "name"))
			prctl(PR_SET_NAME, take_word(&words));
		else if (!strcmp(step, "repeat"))
			repeat(&words);
		else if (!strcmp(step, "thread"))
			start_thread(take_block(&words));
		else if (!strcmp(step, "child"))
			start_child(take_block(&words));
		else if (!strcmp(step, "join"))
			join();
		else if (!strcmp(step, "exec"))
			exec_self(words);
		else
			errx(2, "'%s' is not a step", step);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: task-submit NODE STEP...");
	node_path = argv[1];
	open_node();
	play_to_the_end(argv + 2);
	return 0;
}
