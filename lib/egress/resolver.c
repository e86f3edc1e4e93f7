#include "egress/resolver.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "egress/client.h"
#include "egress/decide.h"
#include "egress/dns.h"
#include "egress/inspect.h"
#include "egress/journal.h"

enum { RELAY_MS = 5000 };

static bool answer(const struct proxy *proxy, struct bytes query, struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    struct dns_question question;
    if (!dns_parse(query, &question))
        return false;
    struct egress_event event = {0};
    struct http_request request = {.origin.host = question.host};
    request.origin.host.port = origin_usual_port(&request.origin);
    inspect_describe(&pool, &proxy->setup.data_loss.table, &request, &event);
    const bool is_granted = decide_name(&proxy->setup, &question.host, &event);
    /* Clients ask for both kinds of address at once, and one record of that is enough. */
    if (!is_granted && question.wants_ipv4 && *question.host.name) {
        event.status = 0;
        journal_report(&(struct journal_entry){0}, &event);
    }
    dns_answer(&question, is_granted ? ADDRESS_OF_NAMES : 0, out);
    return true;
}

void resolver_serve_datagram(const struct proxy *proxy, int fd)
{
    char query[DNS_MESSAGE_MAX];
    struct sockaddr_in client;
    AUTO_BUF struct buf reply = {0};
    const ssize_t len = recvfrom(fd, query, sizeof query, MSG_DONTWAIT, (struct sockaddr *)&client,
                                 &(socklen_t){sizeof client});
    if (len > 0 && answer(proxy, (struct bytes){query, (size_t)len}, &reply))
        (void)sendto(fd, reply.data, reply.len, MSG_DONTWAIT, (const struct sockaddr *)&client,
                     sizeof client);
}

void resolver_serve_relayed(const struct proxy *proxy, int fd)
{
    const int64_t deadline_ms = steady_ms() + RELAY_MS;
    struct client client = {fd};
    AUTO_BUF struct buf reply = {0};
    enum arrival arrival = fcntl(fd, F_SETFL, O_NONBLOCK) == 0 ? ARRIVED : NOT_YET;
    while (arrival == ARRIVED && client.input.len <= DNS_MESSAGE_MAX)
        arrival = client_read(&client, deadline_ms);
    if (arrival == GONE && answer(proxy, buf_bytes(&client.input), &reply))
        (void)!client_write(&client, buf_bytes(&reply), deadline_ms);
    client_close(&client, true);
}
