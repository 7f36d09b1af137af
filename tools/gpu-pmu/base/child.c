// SPDX-License-Identifier: GPL-2.0
/* Running the user's command. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/ticker.h"

/* How long a process has to end after SIGTERM, before it gets SIGKILL. */
#define GRACE_NS	(5 * NSEC_PER_SEC)

/* A successful exec closes @channel. A failed one sends its errno there. */
static __noreturn void run_when_told(char **command, int output, int channel)
{
	int error;
	char go;

	ticker_release_signals();
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	set_file_limit(false);
	if (read(channel, &go, 1) != 1)
		_exit(1);

	dup2(output, STDOUT_FILENO);
	execvp(command[0], command);
	error = errno;
	_exit(write(channel, &error, sizeof(error)) < 0 ? 1 : 127);
}

/*
 * Makes a process that waits for child_start(), and exits if we do first. The
 * descriptor @output becomes its standard output. Call ticker_start() before
 * child_start(): it catches SIGCHLD, which our own parent may have left ignored.
 */
void child_prepare(struct child *child, char **command, int output)
{
	int ends[2];

	*child = (struct child){ .name = command[0] };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		die("cannot run %s: %s", child->name, strerror(errno));
	child->pid = fork();
	if (child->pid < 0)
		die("cannot run %s: %s", child->name, strerror(errno));
	close(ends[!!child->pid]);
	child->channel = ends[!child->pid];
	if (!child->pid)
		run_when_told(command, output, child->channel);
}

/*
 * Returns once the command runs. If it cannot, exits as a shell would. Until child_wait()
 * returns, each request to stop goes to the command.
 */
void child_start(struct child *child)
{
	int error;

	ticker_pass_signals_to(child->pid);
	if (write(child->channel, "", 1) == 1 &&
	    TEMP_FAILURE_RETRY(read(child->channel, &error, sizeof(error))) == sizeof(error))
		fail(error == ENOENT ? 127 : 126, "cannot run %s: %s", child->name,
		     strerror(error));
	close(child->channel);
}

/* The process stays until child_wait(), so that its pid is safe to signal. */
bool child_has_exited(const struct child *child)
{
	siginfo_t info = {};

	return !waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid;
}

void child_wait(struct child *child)
{
	siginfo_t info;

	/* Once the process is reaped, its pid may be another's, and must get no signal. */
	TEMP_FAILURE_RETRY(waitid(P_PID, child->pid, &info, WEXITED | WNOWAIT));
	ticker_pass_signals_to(0);
	if (wait4(child->pid, &child->status, 0, &child->usage) < 0)
		die("cannot wait for %s: %s", child->name, strerror(errno));
}

/* Returns a descriptor that becomes readable when the process ends, or -1 with errno set. */
int open_pidfd(pid_t pid)
{
	return syscall(SYS_pidfd_open, pid, 0);
}

/* Waits until @deadline at most, on the monotonic clock. It does not reap the process. */
bool pidfd_exits_by(int pidfd, uint64_t deadline)
{
	struct pollfd exit = { .fd = pidfd, .events = POLLIN };

	do {
		poll_until(&exit, 1, deadline);
	} while (!exit.revents && monotonic_ns() < deadline);
	return exit.revents;
}

/* @pid must be an unreaped child of ours, so that the number cannot be another process's. */
static void kill_if_alive_at(pid_t pid, uint64_t deadline)
{
	int pidfd = open_pidfd(pid);

	pidfd_exits_by(pidfd, deadline);
	kill(pid, SIGKILL);
	close(pidfd);
}

/*
 * Takes the next PID from a list in /proc, or returns 0 at its end. A /proc that belongs to another
 * PID namespace gives wrong numbers, so waitid() must confirm that the child is ours.
 */
static pid_t next_child(char **list)
{
	siginfo_t info;
	pid_t pid;

	do {
		pid = strtol(*list, list, 10);
	} while (pid && waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT));
	return pid;
}

/* Returns false if we have no children. */
static bool end_orphans(void)
{
	char *list = read_text("/proc/thread-self", "children"), *at;
	uint64_t deadline = monotonic_ns() + GRACE_NS;
	bool any = false;
	pid_t pid;

	for (at = list; at && (pid = next_child(&at));)
		kill(pid, SIGTERM);
	for (at = list; at && (pid = next_child(&at));) {
		kill_if_alive_at(pid, deadline);
		any |= TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) > 0;
	}
	free(list);
	return any;
}

/* In place of child_wait(), ends the command, and then the descendants that it leaves behind. */
void child_end(struct child *child)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	kill(child->pid, SIGTERM);
	kill_if_alive_at(child->pid, monotonic_ns() + GRACE_NS);
	child_wait(child);
	while (end_orphans())
		;
	prctl(PR_SET_CHILD_SUBREAPER, 0);
}

/* The exit status as a shell would give it, with 128 added to a signal's number. */
int child_status(const struct child *child)
{
	return WIFSIGNALED(child->status) ? 128 + WTERMSIG(child->status) :
					    WEXITSTATUS(child->status);
}

/* If the command failed, says so and exits with its status. */
void child_pass_on_failure(const struct child *child)
{
	int status = child_status(child);

	if (WIFSIGNALED(child->status))
		fail(status, "%s ended by a signal: %s", child->name,
		     strsignal(WTERMSIG(child->status)));
	if (status)
		fail(status, "%s exited with status %d", child->name, status);
}
