#include "helper/egress/protocol.h"

#include <string.h>
#include <sys/socket.h>

#include "core/base/build_id.h"
#include "core/base/clock.h"

enum { SETUP_MAX = 16 * 1024 * 1024 };

static void put_grants(json_t *doc, const char *key, const struct egress_grants *grants)
{
    json_t *list = put_array(doc, key);
    for (size_t i = 0; i < grants->count; i++) {
        const struct egress_grant *grant = &grants->items[i];
        json_t *entry = append_object(list);
        put_text(entry, "name", grant->name);
        put_strings(entry, "hosts", &grant->http.hosts);
        put_strings(entry, "methods", &grant->http.methods);
        put_strings(entry, "paths", &grant->http.paths);
        for (size_t j = 0; j < HTTP_BUDGET_COUNT; j++)
            put_integer(entry, http_budget_fields[j], grant->http.budgets[j]);
        put_text(entry, "ca_file", grant->http.ca_file);
        put(entry, "allow_private", json_boolean(grant->http.allows_private));
        put(entry, "websocket", json_boolean(grant->http.allows_websocket));
        put_text(entry, "value", grant->credential.value);
        put_text(entry, "placeholder", grant->credential.placeholder);
        put_text(entry, "header", grant->credential.header);
        put_text(entry, "query", grant->credential.query);
    }
}

json_t *setup_to_json(const struct egress_setup *setup)
{
    json_t *doc = json_object();
    put_text(doc, "release", build_id);
    put_grants(doc, "grants", &setup->grants);
    put_grants(doc, "offers", &setup->offers);
    put(doc, "egress", json_deep_copy(setup->egress.section) ?: json_null());
    put(doc, "data_loss", json_deep_copy(setup->data_loss.section) ?: json_null());
    put_text(doc, "authority", setup->authority);
    put(doc, "only_makes_authority", json_boolean(setup->only_makes_authority));
    put_text(doc, "https_proxy", setup->environment.https_proxy);
    put_text(doc, "http_proxy", setup->environment.http_proxy);
    put_text(doc, "no_proxy", setup->environment.no_proxy);
    put_text(doc, "ca_file", setup->environment.ca_file);
    return doc;
}

static bool read_grant(struct pool *pool, const struct node *node, struct egress_grant *grant,
                       struct error *err)
{
    static const struct range budget = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    struct http_rules *http = &grant->http;
    for (size_t i = 0; i < HTTP_BUDGET_COUNT; i++)
        if (!read_quantity(FIELD(node, http_budget_fields[i]), &budget, &http->budgets[i], err))
            return false;
    return read_required(FIELD(node, "name"), err) &&
           read_text(FIELD(node, "name"), &grant->name, err) &&
           read_strings(FIELD(node, "hosts"), pool, &http->hosts, err) &&
           read_strings(FIELD(node, "methods"), pool, &http->methods, err) &&
           read_strings(FIELD(node, "paths"), pool, &http->paths, err) &&
           read_text(FIELD(node, "ca_file"), &http->ca_file, err) &&
           read_bool(FIELD(node, "allow_private"), &http->allows_private, err) &&
           read_bool(FIELD(node, "websocket"), &http->allows_websocket, err) &&
           read_text(FIELD(node, "value"), &grant->credential.value, err) &&
           read_text(FIELD(node, "placeholder"), &grant->credential.placeholder, err) &&
           read_text(FIELD(node, "header"), &grant->credential.header, err) &&
           read_text(FIELD(node, "query"), &grant->credential.query, err);
}

static bool read_grants(struct pool *pool, const struct node *list, struct egress_grants *out,
                        struct error *err)
{
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node entry = node_at(list, i);
        struct egress_grant grant = {0};
        if (!read_grant(pool, &entry, &grant, err))
            return false;
        POOL_PUSH(pool, out, grant);
    }
    return true;
}

bool setup_from_json(struct pool *pool, json_t *doc, struct egress_setup *out, struct error *err)
{
    const struct node root = {doc};
    *out = (struct egress_setup){
        .environment = {doc_text(doc, "https_proxy"), doc_text(doc, "http_proxy"),
                        doc_text(doc, "no_proxy"), doc_text(doc, "ca_file")}};
    return read_grants(pool, FIELD(&root, "grants"), &out->grants, err) &&
           read_grants(pool, FIELD(&root, "offers"), &out->offers, err) &&
           read_text(FIELD(&root, "authority"), &out->authority, err) &&
           read_bool(FIELD(&root, "only_makes_authority"), &out->only_makes_authority, err) &&
           egress_policy_read(pool, FIELD(&root, "egress"), "/", &out->egress, err) &&
           data_loss_policy_read(pool, FIELD(&root, "data_loss"), &out->data_loss, err);
}

bool channel_open(int *runner_end, int *proxy_end, struct error *err)
{
    return packet_pair_open(runner_end, proxy_end) ||
           fail_errno(err, REASON_ISOLATION, "cannot open a channel to sbx-egress");
}

bool channel_send_setup(int channel, const struct egress_setup *setup, struct error *err)
{
    json_auto_t *doc = setup_to_json(setup);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    bool is_sent = true;
    for (size_t at = 0; is_sent && at < text.len; at += PACKET_PAYLOAD_MAX) {
        const struct bytes part = {text.data + at, MIN(text.len - at, PACKET_PAYLOAD_MAX)};
        uint8_t type = at + part.len < text.len ? MESSAGE_SETUP_PART : MESSAGE_SETUP_END;
        is_sent = packet_send(channel, type, part, -1);
    }
    explicit_bzero(text.data, text.len);
    return is_sent || fail_errno(err, REASON_ISOLATION, "cannot set up sbx-egress");
}

bool channel_await_setup(int channel, struct pool *pool, struct egress_setup *setup,
                         struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct packet message;
    do {
        (void)packet_receive(channel, 0, &message, NULL);
        buf_add(&text, message.payload, message.len);
    } while (message.type == MESSAGE_SETUP_PART && text.len < SETUP_MAX);
    if (message.type != MESSAGE_SETUP_END)
        return fail(err, REASON_ISOLATION, "no set-up of at most 16Mi arrived");
    json_t *doc = doc_parse(buf_bytes(&text), 1, err);
    if (!doc) /* the parser's own message could quote a credential */
        return fail(err, REASON_ISOLATION, "the set-up is not JSON");
    doc_keep(pool, doc);
    return build_id_check(doc_text(doc, "release"), err) && setup_from_json(pool, doc, setup, err);
}

bool channel_await_ready(int channel, struct buf *certificate, struct error *err)
{
    struct packet message;
    (void)packet_receive(channel, 0, &message, NULL);
    if (message.type == MESSAGE_FAILURE)
        return fail(err, REASON_ISOLATION, "sbx-egress: %.*s", (int)message.len, message.payload);
    if (message.type != MESSAGE_READY)
        return fail(err, REASON_ISOLATION, "sbx-egress ended before it was ready");
    buf_add(certificate, message.payload, message.len);
    return true;
}

bool channel_send_event(int channel, const struct egress_event *event)
{
    return packet_send(channel, MESSAGE_EVENT, (struct bytes){(const char *)event, sizeof *event},
                       -1);
}

/* The proxy reads what hostile code sends, so its word is not taken for the form of an event. */
enum channel_news channel_next_event(int channel, struct egress_event *event)
{
    struct packet message;
    if (!packet_receive(channel, MSG_DONTWAIT, &message, NULL))
        return CHANNEL_QUIET;
    if (message.type != MESSAGE_EVENT || message.len != sizeof *event)
        return CHANNEL_CLOSED;
    memcpy(event, message.payload, sizeof *event);
    event->is_allowed = message.payload[offsetof(struct egress_event, is_allowed)] != 0;
    event->has_masked_head = message.payload[offsetof(struct egress_event, has_masked_head)] != 0;
    event->status = MIN(MAX(event->status, 0), 999);
    event->bytes = MIN(MAX(event->bytes, 0), DOC_INTEGER_MAX);
    event->tokens = MIN(MAX(event->tokens, 0), DOC_INTEGER_MAX);
    event->estimated_tokens = MIN(MAX(event->estimated_tokens, 0), event->tokens);
    event->began_at_ms = MIN(MAX(event->began_at_ms, 0), unix_ms());
    packet_tame_text(event->unswapped, sizeof event->unswapped);
    packet_tame_text(event->host, sizeof event->host);
    packet_tame_text(event->address, sizeof event->address);
    packet_tame_text(event->method, sizeof event->method);
    packet_tame_text(event->path, sizeof event->path);
    packet_tame_text(event->capability, sizeof event->capability);
    packet_tame_text(event->rule, sizeof event->rule);
    packet_tame_text(event->field, sizeof event->field);
    packet_tame_text(event->detail, sizeof event->detail);
    packet_tame_text(event->data_loss, sizeof event->data_loss);
    return CHANNEL_EVENT;
}
