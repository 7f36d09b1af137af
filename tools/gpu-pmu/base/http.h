/* SPDX-License-Identifier: GPL-2.0 */
/* Serving /metrics over HTTP, from the caller's own loop. */
#ifndef HTTP_H
#define HTTP_H

#include "base/ticker.h"

struct server;

struct server *server_start(const char *address, void (*write_page)(FILE *file, void *data),
			    void *data);
int server_descriptor(const struct server *server);
uint64_t server_run(struct server *server);

#endif
