// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps COUNT idle processes, of which CLIENTS have a render node open, until
 * standard input ends. Prints a line when all are there.
 *
 * usage: bench-crowd COUNT CLIENTS NODE
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char byte;

	if (argc != 4)
		errx(2, "usage: bench-crowd COUNT CLIENTS NODE");

	for (int i = 0; i < atoi(argv[1]); i++) {
		int node = i < atoi(argv[2]) ? open(argv[3], O_RDWR) : dup(STDIN_FILENO);
		pid_t pid = node < 0 ? -1 : fork();

		if (pid < 0)
			err(1, "process %d", i);
		if (!pid)
			_exit(read(STDIN_FILENO, &byte, 1));
		close(node);
	}

	puts("ready");
	fflush(stdout);
	while (wait(NULL) > 0)
		;
	return 0;
}
