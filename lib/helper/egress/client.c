#include "helper/egress/client.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"

enum { READ_LEN = 16 * 1024, WRITE_LEN_MAX = 1024 * 1024, LINGER_MS = 2000 };

static bool await(int fd, short events, int64_t deadline_ms)
{
    struct pollfd watched = {fd, events};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, poll_timeout_until(deadline_ms))) > 0;
}

/* After a call that moved nothing and returned `outcome`: ARRIVED if it is worth another try. */
static enum arrival await_retry(struct client *client, ssize_t outcome, short events,
                                int64_t deadline_ms)
{
    if (client->tls) {
        const int cause = SSL_get_error(client->tls, (int)outcome);
        if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE)
            return GONE;
        events = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (outcome == 0 || (errno != EAGAIN && errno != EINTR)) {
        return GONE;
    }
    return steady_ms() < deadline_ms && await(client->fd, events, deadline_ms) ? ARRIVED : NOT_YET;
}

enum arrival client_read(struct client *client, int64_t deadline_ms)
{
    char *room = buf_reserve(&client->input, READ_LEN);
    enum arrival arrival = ARRIVED;
    while (arrival == ARRIVED) {
        ERR_clear_error();
        const ssize_t count =
            client->tls ? SSL_read(client->tls, room, READ_LEN) : read(client->fd, room, READ_LEN);
        if (count > 0) {
            buf_resize(&client->input, client->input.len + (size_t)count);
            break;
        }
        arrival = await_retry(client, count, POLLIN, deadline_ms);
    }
    return arrival;
}

/* ARRIVED also if nothing was written, but it is worth another try. */
static enum arrival write_some(struct client *client, struct bytes *data, int64_t deadline_ms)
{
    const size_t len = MIN(data->len, WRITE_LEN_MAX);
    ERR_clear_error();
    const ssize_t count = client->tls ? SSL_write(client->tls, data->data, (int)len)
                                      : write(client->fd, data->data, len);
    if (count <= 0)
        return await_retry(client, count, POLLOUT, deadline_ms);
    *data = (struct bytes){data->data + count, data->len - (size_t)count};
    return ARRIVED;
}

bool client_write(struct client *client, struct bytes data, int64_t deadline_ms)
{
    while (data.len > 0)
        if (write_some(client, &data, deadline_ms) != ARRIVED)
            return false;
    return true;
}

enum arrival client_send(struct client *client, struct bytes *data)
{
    return write_some(client, data, 0);
}

void client_refuse(struct client *client, const struct egress_event *event, int timeout_ms)
{
    AUTO_POOL struct pool pool = {0};
    const char *body = pool_printf(&pool, "sbx: %s\n", event->detail);
    /* Many clients show only the status line. */
    const char *reason = event->is_allowed ? "sbx could not complete the request"
                                           : pool_printf(&pool, "Denied by sbx: %s", event->rule);
    const char *refusal = pool_printf(&pool,
                                      "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n"
                                      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                      event->status, reason, strlen(body),
                                      strcmp(event->method, "HEAD") == 0 ? "" : body);
    client->is_cut = !client_write(client, bytes_of(refusal), steady_ms() + timeout_ms);
}

int client_peek(struct client *client, int64_t deadline_ms)
{
    uint8_t next;
    if (client->input.len > 0)
        return (uint8_t)*client->input.data;
    return await(client->fd, POLLIN, deadline_ms) && recv(client->fd, &next, 1, MSG_PEEK) == 1
               ? next
               : -1;
}

bool client_start_tls(struct client *client, SSL *tls, int64_t deadline_ms)
{
    client->tls = tls;
    if (!tls || client->input.len > 0 || !SSL_set_fd(tls, client->fd))
        return false;
    SSL_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    int outcome;
    do {
        ERR_clear_error();
        outcome = SSL_accept(tls);
    } while (outcome != 1 && await_retry(client, outcome, POLLIN, deadline_ms) == ARRIVED);
    return outcome == 1;
}

bool client_has_left(const struct client *client)
{
    return await(client->fd, POLLRDHUP, 0);
}

void client_close(struct client *client)
{
    if (client->tls && !client->is_cut)
        (void)SSL_shutdown(client->tls);
    SSL_free(client->tls);
    client->tls = NULL;

    /* Closing with input unread would reset the connection, and lose a denial on its way. */
    const int64_t deadline_ms = steady_ms() + LINGER_MS;
    (void)shutdown(client->fd, SHUT_WR);
    while (steady_ms() < deadline_ms && client_read(client, deadline_ms) == ARRIVED)
        buf_resize(&client->input, 0);
    buf_free(&client->input);
    fd_close(&client->fd);
}
