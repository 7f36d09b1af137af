// SPDX-License-Identifier: GPL-2.0
/* Serving /metrics over HTTP, from the caller's own loop. No call waits for a client. */

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/http.h"

#define MAX_CLIENTS	64
#define IDLE_SECONDS	30
#define PLAIN_TEXT	"text/plain; version=0.0.4; charset=utf-8"

/* @clients are the open connections, oldest first. */
struct server {
	struct MHD_Daemon *daemon;
	void (*write_page)(FILE *file, void *data);
	void *data;
	struct MHD_Connection *clients[MAX_CLIENTS];
	size_t nr_clients;
};

/* Takes PORT, ADDRESS:PORT or [ADDRESS]:PORT. It looks up no name. */
static struct addrinfo *parse_address(const char *address)
{
	struct addrinfo *found, hints = {
		.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
		.ai_socktype = SOCK_STREAM,
	};
	char host[65] = "127.0.0.1";
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	int end = 0;

	if (colon)
		sscanf(address, *address == '[' ? "[%64[^]]]%n" : "%64[^:]%n", host, &end);
	if ((colon && (!end || address + end != colon)) || !*port ||
	    port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
	    getaddrinfo(strcmp(host, "localhost") ? host : "127.0.0.1", port, &hints, &found))
		fail(EXIT_USAGE, "--listen takes PORT, 1.2.3.4:PORT or [::]:PORT, not '%s'",
		     address);
	return found;
}

/* libmicrohttpd could open the socket itself, but would not say why that failed. */
static int listen_on(const char *address)
{
	struct addrinfo *where = parse_address(address);
	int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int yes = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) ||
	    bind(fd, where->ai_addr, where->ai_addrlen) || listen(fd, SOMAXCONN))
		die("cannot listen on %s: %s", address, strerror(errno));
	freeaddrinfo(where);
	return fd;
}

static void forget_client(struct server *server, struct MHD_Connection *connection)
{
	size_t kept = 0;

	for (size_t i = 0; i < server->nr_clients; i++) {
		if (server->clients[i] != connection)
			server->clients[kept++] = server->clients[i];
	}
	server->nr_clients = kept;
}

/*
 * At its own limit the library stops accepting, so clients that send a byte now and then
 * could shut all others out. We stay below that limit by hanging up on the oldest.
 */
static void follow_clients(void *data, struct MHD_Connection *connection, void **context,
			   enum MHD_ConnectionNotificationCode change)
{
	struct server *server = data;

	(void)context;
	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget_client(server, connection);
		return;
	}
	if (server->nr_clients == MAX_CLIENTS) {
		struct MHD_Connection *oldest = server->clients[0];
		const union MHD_ConnectionInfo *info =
			MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD);

		shutdown(info->connect_fd, SHUT_RDWR);
		forget_client(server, oldest);
	}
	server->clients[server->nr_clients++] = connection;
}

/* Returns the HTTP status. */
static unsigned int write_answer(struct server *server, FILE *file, const char *method,
				 const char *path)
{
	if (strcmp(method, MHD_HTTP_METHOD_GET) && strcmp(method, MHD_HTTP_METHOD_HEAD)) {
		fputs("gpu-pmu answers only GET and HEAD.\n", file);
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	}
	if (strcmp(path, "/metrics")) {
		fputs("gpu-pmu serves only /metrics.\n", file);
		return MHD_HTTP_NOT_FOUND;
	}
	server->write_page(file, server->data);
	return MHD_HTTP_OK;
}

/* We answer as soon as the headers are in, so libmicrohttpd reads no body and then hangs up. */
static enum MHD_Result answer(void *data, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **context)
{
	struct MHD_Response *response;
	enum MHD_Result result;
	unsigned int status;
	size_t size;
	char *text;
	FILE *file;

	(void)version, (void)body, (void)body_size, (void)context;
	file = must(open_memstream(&text, &size));
	status = write_answer(data, file, method, path);
	close_output(file, "the page");

	response = must(MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE));
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, PLAIN_TEXT);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* From within server_run(), each request for /metrics calls @write_page with @data. */
struct server *server_start(const char *address, void (*write_page)(FILE *file, void *data),
			    void *data)
{
	struct server *server = must(calloc(1, sizeof(*server)));

	server->write_page = write_page;
	server->data = data;
	server->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, server,
					  MHD_OPTION_LISTEN_SOCKET, listen_on(address),
					  MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CLIENTS,
					  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
					  MHD_OPTION_NOTIFY_CONNECTION, follow_clients, server,
					  MHD_OPTION_END);
	if (!server->daemon)
		die("cannot serve on %s: %s", address, strerror(errno));
	return server;
}

/* The descriptor becomes readable when server_run() has work. */
int server_descriptor(const struct server *server)
{
	return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

/* Returns the monotonic time by which to call it again, or 0 if only input matters. */
uint64_t server_run(struct server *server)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;

	MHD_run(server->daemon);
	if (MHD_get_timeout(server->daemon, &milliseconds) != MHD_YES)
		return 0;
	return monotonic_ns() + milliseconds * (NSEC_PER_SEC / 1000);
}
