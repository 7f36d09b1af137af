// SPDX-License-Identifier: GPL-2.0
/* The kernel's uevents that say that a driver was bound to a device, or unbound. */

#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "base/util.h"
#include "system/uevents.h"

#define KERNEL_GROUP		1
#define WORD(a, b, c, d)	((a) << 24 | (b) << 16 | (c) << 8 | (d))

/* Each message begins ACTION@PATH. The filter keeps others, as from a battery, from waking us. */
int uevents_open(void)
{
	struct sock_filter only_binding[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('b', 'i', 'n', 'd'), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('u', 'n', 'b', 'i'), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { sizeof(only_binding) / sizeof(*only_binding), only_binding };
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
	int uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

	if (uevents < 0 ||
	    setsockopt(uevents, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) ||
	    bind(uevents, (struct sockaddr *)&address, sizeof(address)))
		die("cannot listen for new devices: %s", strerror(errno));
	return uevents;
}

/* Returns the next message's device as a path in /sys, or NULL if messages were lost. */
char *uevents_read(int uevents)
{
	char message[PATH_MAX] = "", *at;

	recv(uevents, message, sizeof(message) - 1, MSG_DONTWAIT);
	at = strchr(message, '@');
	return at ? format_text("/sys%s", at + 1) : NULL;
}
