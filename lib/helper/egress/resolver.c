#include "helper/egress/resolver.h"

#include <sys/socket.h>

#include "core/base/clock.h"
#include "helper/egress/client.h"
#include "helper/egress/data_loss.h"
#include "helper/egress/decide.h"
#include "helper/egress/dns.h"

enum { RELAY_MS = 5000 };

/* The kernel refuses a connection to a port that is not granted, and tells nobody. The look-up
 * before it is the only trace. */
static void await_contact(struct account *account, struct egress_event *event)
{
    SET_TEXT(event->capability, account->grant->name);
    event_blame_capability(event, "hosts");
    event_end(event, 0, "hosts",
              "%.100s was looked up, but no request followed at a port that the "
              "capability %s grants; any other port is closed",
              event->host, account->grant->name);
    journal_update(&account->lookup, event);
}

void resolver_note_contact(const struct proxy_server *proxy, const struct host *host)
{
    for (size_t i = 0; i < proxy->setup.grants.count; i++)
        if (grant_names_host(proxy->accounts[i].grant, host))
            journal_withdraw(&proxy->accounts[i].lookup);
}

static bool answer(const struct proxy_server *proxy, struct bytes query, struct buf *out)
{
    struct dns_question question;
    if (!dns_parse(query, &question))
        return false;
    struct egress_event event = {0};
    struct http_request request = {.origin.host = question.host};
    request.origin.host.port = origin_usual_port(&request.origin);
    event_describe(&proxy->setup.data_loss.table, &request, &event);
    const struct egress_grant *grant = decide_name(&proxy->setup, &question.host, &event);
    /* Clients ask for both kinds of address at once, and one record of that is enough. */
    if (question.wants_ipv4 && grant)
        await_contact(&proxy->accounts[grant - proxy->setup.grants.items], &event);
    else if (question.wants_ipv4 && *question.host.name)
        journal_report(NULL, &event);
    dns_answer(&question, grant ? ADDRESS_OF_NAMES : 0, out);
    return true;
}

void resolver_serve_datagram(const struct proxy_server *proxy, int fd)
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

void resolver_serve_relayed(const struct proxy_server *proxy, int fd)
{
    const int64_t deadline_ms = steady_ms() + RELAY_MS;
    struct client client = {fd};
    AUTO_BUF struct buf reply = {0};
    enum arrival arrival = ARRIVED;
    while (arrival == ARRIVED && client.input.len <= DNS_MESSAGE_MAX)
        arrival = client_read(&client, deadline_ms);
    if (arrival == GONE && answer(proxy, buf_bytes(&client.input), &reply))
        (void)!client_write(&client, buf_bytes(&reply), deadline_ms);
    client_close(&client);
}
