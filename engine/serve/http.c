#include "serve/http.h"

#include "os/machine.h"
#include "os/thread.h"

#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BODY = 1 << 16,
    MOST_HEAD = 1 << 15,
    MOST_CONNECTIONS = 64,
    PATIENCE_SECONDS = 30
};

/* Each connection has a thread, which sleeps in `await` while its request is listed or taken. */
typedef struct exchange {
    neap_http_request request;
    neap_http *server;
    struct MHD_Connection *connection;
    struct exchange *next;
    bool is_taken, is_answered;
    unsigned status;
    struct MHD_Response *response;
    char body[MOST_BODY];
} exchange;

struct neap_http {
    struct MHD_Daemon *daemon;
    int32_t port;
    int failure;
    char prefix[80]; /* the token between slashes */
    os_mutex lock;
    os_condition arrived, answered;
    exchange *waiting;
    bool is_closing;
};

static const char *const HEADERS[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

static struct MHD_Response *make_response(const neap_http_reply *reply) {
    const size_t size = reply->text_size + reply->byte_count;
    char *body = malloc(size + 1);
    if (!body) return NULL;
    memcpy(body, reply->text, reply->text_size);
    if (reply->byte_count) memcpy(body + reply->text_size, reply->bytes, reply->byte_count);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(size, body, free);
    if (!response) {
        free(body);
        return NULL;
    }
    MHD_add_response_header(response, "Content-Type", reply->type);
    if (reply->disposition)
        MHD_add_response_header(response, "Content-Disposition", reply->disposition);
    for (size_t i = 0; i < sizeof HEADERS / sizeof *HEADERS; i++)
        MHD_add_response_header(response, HEADERS[i][0], HEADERS[i][1]);
    return response;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response) {
    if (!response) return MHD_NO;
    const enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why) {
    char text[200];
    const int size = snprintf(text, sizeof text, "{\"error\":\"%s\"}\n", why);
    const neap_http_reply reply = {
        .type = "application/json", .text = text, .text_size = (size_t)size};
    return respond(connection, status, make_response(&reply));
}

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Any other name may be a stranger's that has been pointed at loopback. */
static bool is_own_host(neap_http *server, const char *host) {
    char number[32], name[32];
    os_mutex_lock(&server->lock); /* `start` holds it until the port is known */
    snprintf(number, sizeof number, "127.0.0.1:%d", server->port);
    snprintf(name, sizeof name, "localhost:%d", server->port);
    os_mutex_unlock(&server->lock);
    return host && (strcmp(host, number) == 0 || strcmp(host, name) == 0);
}

/* The URL may end before the last slash. Takes the same time wherever the first difference is. */
static bool has_token(const neap_http *server, const char *url) {
    const size_t size = strlen(server->prefix) - 1;
    if (strlen(url) < size || (url[size] && url[size] != '/')) return false;
    int difference = 0;
    for (size_t i = 0; i < size; i++) difference |= url[i] ^ server->prefix[i];
    return difference == 0;
}

/* The page's addresses are relative, so its own must end with the slash. */
static enum MHD_Result redirect_to_page(neap_http *server, struct MHD_Connection *connection) {
    struct MHD_Response *response =
        make_response(&(neap_http_reply){.type = "text/plain", .text = ""});
    if (response) MHD_add_response_header(response, "Location", server->prefix);
    return respond(connection, MHD_HTTP_TEMPORARY_REDIRECT, response);
}

static enum MHD_Result admit(neap_http *server, struct MHD_Connection *connection, const char *url,
                             const char *method, void **kept) {
    const char *host = header(connection, "Host"), *origin = header(connection, "Origin");
    const char *length = header(connection, "Content-Length");
    if (!is_own_host(server, host))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "the Host is not this server's; open the URL that Neap printed");
    if (origin && (strncmp(origin, "http://", 7) != 0 || strcmp(origin + 7, host) != 0))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "only Neap's own page may make requests");
    if (!has_token(server, url))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "the token is wrong; open the whole URL that Neap printed");
    if (strlen(url) < strlen(server->prefix)) return redirect_to_page(server, connection);
    if (header(connection, "Transfer-Encoding"))
        return refuse(connection, MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    if (length && strtoull(length, NULL, 10) > MOST_BODY)
        return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have at most 64 KiB");
    exchange *made = calloc(1, sizeof *made);
    if (!made) return MHD_NO;
    made->request = (neap_http_request){method, url + strlen(server->prefix), made->body, 0};
    made->server = server;
    made->connection = connection;
    *kept = made;
    return MHD_YES;
}

static exchange **link_to(neap_http *server, const exchange *wanted) {
    exchange **link = &server->waiting;
    while (*link != wanted) link = &(*link)->next;
    return link;
}

static void await(neap_http *server, exchange *own) {
    const uint64_t until = clock_now() + PATIENCE_SECONDS * UINT64_C(1000000000);
    os_mutex_lock(&server->lock);
    *link_to(server, NULL) = own;
    os_condition_signal(&server->arrived);
    while (!own->is_answered && !server->is_closing && (own->is_taken || clock_now() < until))
        os_condition_wait(&server->answered, &server->lock, own->is_taken ? FOREVER : until);
    if (!own->is_taken) *link_to(server, own) = own->next;
    os_mutex_unlock(&server->lock);
}

/* Called with the headers, with each part of the body, and then once more. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *part,
                                  size_t *part_size, void **kept) {
    (void)version;
    exchange *own = *kept;
    if (!own) return admit(user, connection, url, method, kept);
    if (*part_size > MOST_BODY - own->request.body_size) return MHD_NO;
    if (*part_size) {
        memcpy(own->body + own->request.body_size, part, *part_size);
        own->request.body_size += *part_size;
        *part_size = 0;
        return MHD_YES;
    }
    await(user, own);
    if (own->is_answered) return respond(connection, own->status, own->response);
    return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "the world does not answer: it is closing, or is not being stepped");
}

static void on_end(void *user, struct MHD_Connection *connection, void **kept,
                   enum MHD_RequestTerminationCode why) {
    (void)user, (void)connection, (void)why;
    free(*kept);
    *kept = NULL;
}

/* On a thread of its own, so that the library's threads inherit its blocked signals. */
static void *start(void *user) {
    neap_http *server = user;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)server->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    os_mutex_lock(&server->lock);
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_COMPLETED, on_end,
        NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MOST_HEAD, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)(2 * PATIENCE_SECONDS), MHD_OPTION_END);
    if (server->daemon)
        server->port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    else
        server->failure = errno;
    os_mutex_unlock(&server->lock);
    return NULL;
}

neap_http *neap_http_open(int32_t port, const char *token) {
    neap_http *server = calloc(1, sizeof *server);
    if (!server) return NULL;
    server->port = port;
    snprintf(server->prefix, sizeof server->prefix, "/%s/", token);
    os_condition_init(&server->arrived);
    os_condition_init(&server->answered);
    os_thread starter;
    const int refusal = os_thread_start(&starter, start, server);
    if (!refusal) os_thread_join(starter);
    if (server->daemon) return server;
    const int failure = refusal ? refusal : server->failure;
    free(server);
    errno = failure;
    return NULL;
}

int32_t neap_http_port(const neap_http *server) {
    return server->port;
}

void neap_http_close(neap_http *server) {
    os_mutex_lock(&server->lock);
    server->is_closing = true;
    os_condition_broadcast(&server->answered);
    os_mutex_unlock(&server->lock);
    MHD_stop_daemon(server->daemon);
    free(server);
}

neap_http_request *neap_http_take(neap_http *server, double seconds) {
    os_mutex_lock(&server->lock);
    if (!server->waiting && seconds > 0)
        os_condition_wait(&server->arrived, &server->lock, clock_now() + (uint64_t)(seconds * 1e9));
    exchange *first = server->waiting;
    if (first) {
        server->waiting = first->next;
        first->is_taken = true;
    }
    os_mutex_unlock(&server->lock);
    return (neap_http_request *)first;
}

const char *neap_http_argument(neap_http_request *request, const char *name) {
    return MHD_lookup_connection_value(((exchange *)request)->connection, MHD_GET_ARGUMENT_KIND,
                                       name);
}

void neap_http_answer(neap_http_request *request, const neap_http_reply *reply) {
    exchange *own = (exchange *)request;
    neap_http *server = own->server;
    struct MHD_Response *response = make_response(reply);
    os_mutex_lock(&server->lock);
    own->status = (unsigned)reply->status;
    own->response = response;
    own->is_answered = true;
    os_condition_broadcast(&server->answered);
    os_mutex_unlock(&server->lock);
}
