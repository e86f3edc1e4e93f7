/* What a program sends the proxy: a head, then a body. What would be sent on must parse to the
 * same request, and a body must not depend on how it is cut into reads. */
#include <string.h>

#include "documents.h"
#include "helper/egress/data_loss.h"
#include "helper/egress/decide.h"
#include "helper/egress/swap.h"

static const struct egress_setup *sample_setup(void)
{
    static const char *hosts[] = {"api.test", "*.wild.test:8443"};
    static const char *methods[] = {"GET", "POST"};
    static const char *paths[] = {"/v1/*"};
    static const char *denied[] = {"/v1/admin/*"};
    static struct deny_rule rule = {"admin", .paths = {denied, LEN(denied)}};
    static struct egress_grant grant = {
        "web",
        {{hosts, LEN(hosts)}, {methods, LEN(methods)}, {paths, LEN(paths)}},
        {"real", "placeholder", "Authorization", "key"},
    };
    static const struct egress_setup setup = {
        .grants = {&grant, 1},
        .egress = {.deny = {&rule, 1}},
        .data_loss = {.requests = DATA_LOSS_REDACT, .table = {.has_personal_data = true}},
    };
    return &setup;
}

static void check_round_trip(struct pool *pool, const struct http_request *request)
{
    const char *host = origin_text(pool, &request->origin);
    const char *head = pool_printf(pool, "GET http%s://%s%s HTTP/1.1\r\nHost: %s\r\n\r\n",
                                   request->origin.is_tls ? "s" : "", host, request->path, host);
    struct http_request again;
    require(request_parse(pool, bytes_of(head), NULL, &again, &(struct egress_event){0}) &&
                strcmp(again.path, request->path) == 0 &&
                strcmp(origin_text(pool, &again.origin), host) == 0,
            "a normalized request stays as it is");
}

static void check_body(const struct http_request *request, struct bytes input)
{
    struct body_reader at_once = body_reader_start(request);
    struct body_reader bytewise = at_once;
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf pieced = {0};
    const size_t used_at_once = body_read(&at_once, input, &whole);
    size_t used = 0;
    for (size_t end = 1; end <= input.len; end++)
        used += body_read(&bytewise, (struct bytes){input.data + used, end - used}, &pieced);
    require(used == used_at_once && bytewise.state == at_once.state && whole.len == pieced.len &&
                memcmp(buf_text(&whole), buf_text(&pieced), whole.len) == 0,
            "a body is the same in any pieces");
}

static void check_request(struct bytes input, const struct origin *tunnel)
{
    AUTO_POOL struct pool pool = {0};
    const struct egress_setup *setup = sample_setup();
    const char *gap = input.len ? memmem(input.data, input.len, "\r\n\r\n", 4) : NULL;
    const struct bytes head = {input.data, gap ? (size_t)(gap - input.data) + 4 : input.len};
    struct egress_event event = {0};
    struct http_request request;
    const bool is_parsed = request_parse(&pool, head, tunnel, &request, &event);
    event_describe(&setup->data_loss.table, &request, &event);
    require(is_parsed != event_has_ended(&event), "a refusal has a cause");
    require(!strchr(event.path, '?'), "no query is recorded");
    if (!is_parsed || !request.path)
        return;
    check_round_trip(&pool, &request);
    check_body(&request, (struct bytes){input.data + head.len, input.len - head.len});

    const struct egress_grant *grant = decide_request(setup, &request, &event);
    if (!grant || !data_loss_check_head(&pool, &setup->data_loss, &request, &event))
        return;
    require(starts_with(request.path, "/v1/") && !strstr(request.path, "/../") &&
                !starts_with(request.path, "/v1/admin/"),
            "only a granted path is allowed");
    swap_credential(&pool, &grant->credential, &request);
    for (size_t i = 0; i < request.headers.count; i++)
        require(!strpbrk(request.headers.items[i].value, "\r\n"), "a header is one line");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct origin tunnel = {{"api.test", PORT_OF_HTTPS}, true};
    const struct bytes input = {(const char *)data, len};
    check_request(input, NULL);
    check_request(input, &tunnel);
    check_request(input, &(struct origin){.host.port = PORT_OF_HTTP}); /* with no proxy known */
    return 0;
}
