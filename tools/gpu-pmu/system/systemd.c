// SPDX-License-Identifier: GPL-2.0
/* Starting a service, and being one. */

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "system/systemd.h"

bool systemd_is_running(void)
{
	return file_exists("/run/systemd", "system");
}

/* Waits until the feeder has described the GPUs. Returns systemctl's complaint, or NULL. */
char *start_feed_service(void)
{
	FILE *output = must(popen("systemctl start " FEED_SERVICE " 2>&1", "re"));
	char first[256] = "systemctl failed", rest[256];

	if (fgets(first, sizeof(first), output))
		first[strcspn(first, "\n")] = '\0';
	while (fgets(rest, sizeof(rest), output))
		;
	return pclose(output) ? printable(first) : NULL;
}

/* The protocol of sd_notify(3), which is not worth a library. */
void service_say_ready(void)
{
	const char *path = getenv("NOTIFY_SOCKET"), message[] = "READY=1";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int manager;

	if (!path)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (*path == '@')
		*address.sun_path = '\0';
	manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	sendto(manager, message, strlen(message), 0, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + strnlen(path, sizeof(address.sun_path)));
	close(manager);
}
