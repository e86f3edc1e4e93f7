#include "helper/egress/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "helper/egress/client.h"
#include "helper/egress/handshakes.h"
#include "helper/egress/libcurl.h"
#include "helper/egress/resolver.h"

/* Beyond this many, a listener's connections wait their turn and a relayed one is turned away. */
enum { CONNECTIONS_MAX = 128 };
enum { STACK_BYTES = 512 * 1024 };
enum { WATCH_CHANNEL, WATCH_ENDINGS, WATCH_LISTENERS };

struct accept_loop {
    const struct proxy_server *proxy;
    struct pollfd watched[WATCH_LISTENERS + ENDPOINTS_MAX];
    nfds_t watched_count;
    struct ip_endpoint endpoints[WATCH_LISTENERS + ENDPOINTS_MAX]; /* of those that are watched */
    eventfd_t connections;
};

struct accepted_socket {
    const struct proxy_server *proxy;
    int fd;
    struct ip_endpoint endpoint;
    int endings; /* an eventfd that counts the connections that have ended */
};

static bool start_thread(void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    const bool is_started = pthread_create(&thread, &attributes, work, argument) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

/* If this fails, each request says so. */
static void *load_ahead(void *unused)
{
    (void)libcurl_load();
    return unused;
}

static void *serve(void *argument)
{
    AUTO_FREE struct accepted_socket *accepted = argument;
    if (endpoint_equals(accepted->endpoint, ENDPOINT_DNS))
        resolver_serve_relayed(accepted->proxy, accepted->fd);
    else
        connection_serve(accepted->proxy, accepted->fd, accepted->endpoint);
    eventfd_write(accepted->endings, 1);
    return NULL;
}

static void take_connection(struct accept_loop *loop, int fd, struct ip_endpoint endpoint)
{
    struct accepted_socket *accepted = must_malloc(sizeof *accepted);
    *accepted =
        (struct accepted_socket){loop->proxy, fd, endpoint, loop->watched[WATCH_ENDINGS].fd};
    if (loop->connections < CONNECTIONS_MAX && start_thread(serve, accepted)) {
        loop->connections++;
        return;
    }
    free(accepted);
    struct egress_event event = {0};
    event_end(&event, HTTP_UNAVAILABLE, "connections", "too many connections are open at once");
    journal_report(NULL, &event);
    client_refuse(&(struct client){fd}, &event, 0);
    close(fd);
}

/* False once the runner has hung up. */
static bool take_socket(struct accept_loop *loop)
{
    struct packet packet;
    AUTO_FD int fd = -1; /* it stays so if there is no room for the descriptor */
    (void)packet_receive(CHANNEL_FD, 0, &packet, &fd);
    if (packet.type != MESSAGE_LISTENER && packet.type != MESSAGE_CONNECTION)
        return false;
    if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        return true;
    struct ip_endpoint endpoint;
    if (packet.type == MESSAGE_CONNECTION &&
        recv(fd, &endpoint, sizeof endpoint, 0) == sizeof endpoint) {
        take_connection(loop, fd_take(&fd), endpoint);
    } else if (packet.type == MESSAGE_LISTENER && loop->watched_count < LEN(loop->watched)) {
        loop->endpoints[loop->watched_count] = endpoint_of_socket(fd);
        loop->watched[loop->watched_count++] = (struct pollfd){fd_take(&fd), POLLIN};
    }
    return true;
}

/* A connection can wait its turn, while a look-up would time out. */
static bool can_serve(const struct accept_loop *loop, nfds_t at)
{
    return loop->connections < CONNECTIONS_MAX ||
           endpoint_equals(loop->endpoints[at], ENDPOINT_DNS);
}

static void accept_from(struct accept_loop *loop, nfds_t at)
{
    struct pollfd *listener = &loop->watched[at];
    const struct ip_endpoint endpoint = loop->endpoints[at];
    if (endpoint_equals(endpoint, ENDPOINT_DNS)) {
        resolver_serve_datagram(loop->proxy, listener->fd);
        return;
    }
    const int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0)
        take_connection(loop, fd, endpoint);
    else if (errno == EINVAL || errno == ENOTSOCK)
        listener->fd = -1; /* it does not listen, and would wake us for ever */
}

bool server_run(const struct proxy_server *proxy, struct error *err)
{
    const int endings = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct accept_loop loop = {proxy, {{CHANNEL_FD, POLLIN}, {endings, POLLIN}}, WATCH_LISTENERS};
    if (endings < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make an eventfd");
    (void)start_thread(load_ahead, NULL);
    for (;;) {
        const nfds_t count = loop.watched_count;
        for (nfds_t i = WATCH_LISTENERS; i < count; i++)
            loop.watched[i].events = can_serve(&loop, i) ? POLLIN : 0;
        if (TEMP_FAILURE_RETRY(poll(loop.watched, count, -1)) < 0)
            return fail_errno(err, REASON_ISOLATION, "cannot wait for connections");
        eventfd_t ended;
        if (loop.watched[WATCH_ENDINGS].revents && eventfd_read(endings, &ended) == 0)
            loop.connections -= ended;
        if (loop.watched[WATCH_CHANNEL].revents && !take_socket(&loop))
            break;
        for (nfds_t i = WATCH_LISTENERS; i < count; i++)
            if (loop.watched[i].revents && can_serve(&loop, i))
                accept_from(&loop, i);
    }
    handshakes_finish();
    journal_close();
    return true;
}
