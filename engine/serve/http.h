/* The library neap_serve: an HTTP server on loopback, whose requests a world's own thread answers
 * when it likes. libmicrohttpd's threads do all the reading and writing, so no call here waits for
 * a client. Requests with a wrong token, Host or Origin, or that are too large, never arrive. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef struct neap_http neap_http;

/* Good until it is answered, or the server is closed. */
typedef struct neap_http_request {
    const char *method;
    const char *path; /* what follows the token and its slash */
    const char *body;
    size_t body_size;
} neap_http_request;

/* It is copied. The body is the text, and then the bytes. */
typedef struct neap_http_reply {
    int32_t status;
    const char *type;
    const char *disposition; /* or NULL */
    const char *text;
    size_t text_size;
    const void *bytes;
    size_t byte_count;
} neap_http_reply;

/* Port 0 is any that is free. Returns NULL, with errno set, if it can't listen. */
neap_http *neap_http_open(int32_t port, const char *token);
int32_t neap_http_port(const neap_http *server);
void neap_http_close(neap_http *server);

/* The oldest request that waits, or NULL if none comes within the time. */
neap_http_request *neap_http_take(neap_http *server, double seconds);

/* A value of the query string, or NULL. */
const char *neap_http_argument(neap_http_request *request, const char *name);
void neap_http_answer(neap_http_request *request, const neap_http_reply *reply);

#pragma GCC visibility pop
