/* One connection from a program, from its first request to its last. */
#include <netinet/tcp.h>
#include <string.h>

#include "core/base/clock.h"
#include "helper/egress/ca.h"
#include "helper/egress/data_loss.h"
#include "helper/egress/decide.h"
#include "helper/egress/handshakes.h"
#include "helper/egress/resolver.h"
#include "helper/egress/server.h"
#include "helper/egress/swap.h"
#include "helper/egress/transfer.h"

#define TUNNEL_IS_OPEN "HTTP/1.1 200 Connection established\r\n\r\n"
enum { TLS_HANDSHAKE_RECORD = 0x16 };

struct connection {
    const struct proxy_server *proxy;
    struct client client;
    struct upstream upstream;
    struct origin tunnel; /* its port is 0 until a CONNECT */
};

/* The length of the head that starts the input, or 0 if there is none. A bare line feed also ends
 * the wait, so that the parser can refuse it. */
static size_t await_head(struct client *client, struct egress_event *event)
{
    const int64_t deadline_ms = steady_ms() + CLIENT_IDLE_MS;
    const struct buf *input = &client->input;
    for (size_t at = 0; at < HEAD_LEN_MAX; at++) {
        if (at == input->len && client_read(client, deadline_ms) != ARRIVED) {
            if (at > 0)
                (void)deny_malformed(event, "what was sent is not a whole HTTP request");
            return 0;
        }
        if (input->data[at] == '\n' &&
            (at < 2 || input->data[at - 1] != '\r' || input->data[at - 2] == '\n'))
            return at + 1;
    }
    (void)deny_malformed(event, "the head of the request is longer than %d bytes", HEAD_LEN_MAX);
    return 0;
}

static bool names_tunnel(const struct connection *connection)
{
    SSL *tls = connection->client.tls;
    const char *name = tls ? SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name) : NULL;
    struct host named;
    return !name || (host_parse(bytes_of(name), &named) &&
                     strcmp(named.name, connection->tunnel.host.name) == 0);
}

static void deny_handshake(const struct connection *connection, bool is_connect, bool is_secured,
                           struct egress_event *event)
{
    const struct http_request request = {is_connect ? "CONNECT" : NULL, connection->tunnel};
    event_describe(&connection->proxy->setup.data_loss.table, &request, event);
    if (!*connection->tunnel.host.name)
        (void)deny_malformed(event, "the TLS handshake names no host");
    else if (!names_tunnel(connection))
        (void)deny(event, "host_mismatch", "the name given to TLS is not the CONNECT target");
    else
        (void)deny_malformed(event, "the TLS handshake failed or was cut short; the program must "
                                    "trust the authority in $SSL_CERT_FILE");
    if (!is_secured)
        event->status = 0;
    journal_report(NULL, event);
}

/* Ends TLS, if that is what the program sends. From here on, requests are for `origin`. */
static bool enter_tunnel(struct connection *connection, struct origin origin)
{
    struct client *client = &connection->client;
    const int64_t deadline_ms = steady_ms() + CLIENT_IDLE_MS;
    connection->tunnel = origin;
    connection->tunnel.is_tls = client_peek(client, deadline_ms) == TLS_HANDSHAKE_RECORD;
    if (!connection->tunnel.is_tls)
        return true;

    struct handshake handshake = {client->fd};
    struct egress_event denial = {.began_at_ms = unix_ms()};
    handshake_begin(&handshake);
    const bool is_secured =
        client_start_tls(client, ca_new_tls(&connection->tunnel.host), deadline_ms);
    resolver_note_contact(connection->proxy, &connection->tunnel.host);
    client->is_cut = !is_secured || !names_tunnel(connection);
    if (client->is_cut)
        deny_handshake(connection, *origin.host.name, is_secured, &denial);
    handshake_end(&handshake);

    if (!client->is_cut)
        return true;
    if (is_secured)
        client_refuse(client, &denial, CLIENT_IDLE_MS);
    return false;
}

/* What a client that knows no proxy would have asked it to CONNECT to. Where an address stands for
 * names, the name is left for TLS or the Host header to give. */
static struct origin origin_at(struct ip_endpoint endpoint)
{
    struct origin origin = {.host.port = (int)endpoint.port};
    if (endpoint.address == ADDRESS_OF_NAMES)
        return origin;
    origin.host.is_address = true;
    origin.host.address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    origin.host.address.s6_addr32[3] = htonl((uint32_t)endpoint.address);
    if (endpoint.address != INADDR_LOOPBACK)
        SET_TEXT(origin.host.name, ip_format(&origin.host.address).text);
    return origin;
}

static void add_credentials(struct pool *pool, const struct egress_grants *grants,
                            const struct egress_grant *chosen, struct http_request *request,
                            struct egress_event *event)
{
    const struct egress_grant *end = grants->items + grants->count;
    request->has_credential = swap_credential(pool, &chosen->credential, request);
    for (const struct egress_grant *other = grants->items; other < end; other++)
        if (decide_further_credential(chosen, other, request))
            request->has_credential |= swap_credential(pool, &other->credential, request);
    for (const struct egress_grant *other = grants->items; other < end; other++)
        if (!request->has_credential && swap_is_missed(&other->credential, request))
            SET_TEXT(event->unswapped, other->name);
}

/* Everything that can be decided before a byte leaves, or a name is looked up. */
static struct account *admit(struct pool *pool, const struct proxy_server *proxy,
                             struct http_request *request, size_t head_len,
                             struct egress_event *event)
{
    const struct egress_grant *grant = decide_request(&proxy->setup, request, event);
    if (!grant)
        return NULL;
    struct account *account = &proxy->accounts[grant - proxy->setup.grants.items];
    const int64_t body_len = MAX(request->body_len, 0);
    if (!data_loss_check_head(pool, &proxy->setup.data_loss, request, event) ||
        !account_allows_body(account, HTTP_REQUEST_BYTES, body_len, body_len + (int64_t)head_len,
                             event) ||
        !account_take_request(account, event) ||
        !account_take_bytes(account, (int64_t)head_len, event))
        return NULL;
    add_credentials(pool, &proxy->setup.grants, grant, request, event);
    return account;
}

/* Returns whether the connection can take another. */
static bool serve_request(struct connection *connection)
{
    AUTO_POOL struct pool pool = {0};
    const struct proxy_server *proxy = connection->proxy;
    const struct origin *tunnel = connection->tunnel.host.port ? &connection->tunnel : NULL;
    struct client *client = &connection->client;
    struct egress_event event = {0};
    struct http_request request = {.origin = connection->tunnel};

    const size_t head_len = await_head(client, &event);
    const struct bytes head = {client->input.data, head_len};
    const bool is_parsed = head_len > 0 && request_parse(&pool, head, tunnel, &request, &event);
    buf_drop_front(&client->input, head_len);
    event_describe(&proxy->setup.data_loss.table, &request, &event);
    resolver_note_contact(proxy, &request.origin.host);
    /* Any host gets a tunnel, since it leads only here. So a denial can name the method and the
     * path, and the program gets to read it: clients hide the body of a refused CONNECT. */
    if (is_parsed && !request.path)
        return client_write(client, bytes_of(TUNNEL_IS_OPEN), steady_ms() + CLIENT_IDLE_MS) &&
               enter_tunnel(connection, request.origin);
    struct account *account = is_parsed ? admit(&pool, proxy, &request, head_len, &event) : NULL;
    if (account)
        return transfer_forward(client, &connection->upstream, account, &request, &event);
    if (event_has_ended(&event)) { /* or else no request came */
        journal_report(NULL, &event);
        client_refuse(client, &event, CLIENT_IDLE_MS);
    }
    return false;
}

void connection_serve(const struct proxy_server *proxy, int fd, struct ip_endpoint endpoint)
{
    struct connection connection = {proxy, {fd}};
    /* It fails on a relayed connection, which is not TCP and has no delay to turn off. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (endpoint_equals(endpoint, ENDPOINT_PROXY) || enter_tunnel(&connection, origin_at(endpoint)))
        while (serve_request(&connection))
            continue;
    upstream_close(&connection.upstream);
    client_close(&connection.client);
}
