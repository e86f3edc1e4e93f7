/* proxy_relay PROXY CAPABILITY COUNT < REQUEST: hands the proxy that many connected sockets, as a
 * relay would, sends the request on the last, and prints the response and the events. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "helper/egress/protocol.h"

static bool start(struct pool *pool, const char *program, const char *name, int *channel,
                  struct error *err)
{
    struct policy policy;
    AUTO_FD int theirs = -1;
    if (!policy_load(pool, NULL, &policy, err) || !channel_open(channel, &theirs, err))
        return false;
    if (fork() == 0) {
        if (dup2(theirs, CHANNEL_FD) >= 0 && fcntl(CHANNEL_FD, F_SETFD, 0) == 0)
            execl(program, program, NULL);
        _exit(EXIT_HOST);
    }
    fd_close(&theirs);
    struct egress_grant grant = {name, policy_capability(&policy, name)->http};
    const struct egress_setup setup = {.grants = {&grant, 1}, .egress = policy.egress};
    AUTO_BUF struct buf certificate = {0};
    return channel_send_setup(*channel, &setup, err) &&
           channel_await_ready(*channel, &certificate, err);
}

static bool converse(int channel, long count, struct error *err)
{
    AUTO_BUF struct buf request = {0};
    AUTO_BUF struct buf response = {0};
    int ends[2] = {-1, -1};
    if (!fd_read_all(STDIN_FILENO, KIB, &request))
        return fail_errno(err, REASON_BAD_INPUT, "cannot read the request");
    while (count-- > 0) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ||
            !fd_write_all(ends[0], &ENDPOINT_PROXY, sizeof(struct ip_endpoint)) ||
            (count == 0 && !fd_write_all(ends[0], request.data, request.len)))
            return fail_errno(err, REASON_ISOLATION, "cannot connect");
        if (!packet_send(channel, MESSAGE_CONNECTION, bytes_of(""), ends[1]))
            return fail_errno(err, REASON_ISOLATION, "cannot hand a socket to sbx-egress");
        close(ends[1]);
    }
    (void)!fd_read_all(ends[0], MIB, &response); /* one that is turned away ends in a reset */
    printf("%.*s", (int)response.len, buf_text(&response));
    return true;
}

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    struct error err = {.message = "usage: proxy_relay PROXY CAPABILITY COUNT"};
    int channel;
    doc_init();
    if (argc != 4 || !start(&pool, argv[1], argv[2], &channel, &err) ||
        !converse(channel, strtol(argv[3], NULL, 10), &err)) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_HOST;
    }
    (void)shutdown(channel, SHUT_WR);
    struct egress_event event;
    while (poll(&(struct pollfd){channel, POLLIN}, 1, -1) > 0 &&
           channel_next_event(channel, &event) == CHANNEL_EVENT)
        printf("event: %d %s\n", event.status, event.rule);
    return 0;
}
