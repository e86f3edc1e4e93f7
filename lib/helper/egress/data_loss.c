#include "helper/egress/data_loss.h"

#include <string.h>

#include "helper/egress/url_path.h"

/* `kind` is set by the first find, unless it is set already. */
static const char *mask(struct pool *pool, const struct secret_table *table, const char *text,
                        const char **kind)
{
    char *masked = pool_strdup(pool, text);
    if (secret_mask_all(table, bytes_of(text), masked) > 0 && !*kind)
        *kind = secret_first_kind(table, bytes_of(text));
    return masked;
}

void event_describe(const struct secret_table *table, const struct http_request *request,
                    struct egress_event *event)
{
    AUTO_POOL struct pool pool = {0};
    const char *kind = NULL;
    if (request->method)
        SET_TEXT(event->method, request->method);
    if (*request->origin.host.name)
        SET_TEXT(event->host, mask(&pool, table, origin_text(&pool, &request->origin), &kind));
    if (request->path)
        SET_TEXT(event->path, mask(&pool, table, request->path, &kind));
}

void data_loss_note(struct egress_event *event, const char *kind)
{
    if (kind && !*event->data_loss)
        SET_TEXT(event->data_loss, kind);
}

bool data_loss_deny(struct egress_event *event, const char *kind)
{
    data_loss_note(event, kind);
    if (!event_has_ended(event))
        SET_TEXT(event->field, "data_loss.requests");
    return deny(event, "data_loss", "the request holds %s, which the policy does not let out",
                kind);
}

bool data_loss_check_trailers(const struct data_loss_policy *policy, const char *lines,
                              struct egress_event *event)
{
    const char *kind = policy->requests == DATA_LOSS_IGNORE
                           ? NULL
                           : secret_first_kind(&policy->table, bytes_of(lines));
    data_loss_note(event, kind);
    return !kind || policy->requests == DATA_LOSS_REPORT || data_loss_deny(event, kind);
}

/* Forms write a blank as a plus sign. */
static const char *find_in_url(struct pool *pool, const struct secret_table *table,
                               const struct http_request *request)
{
    char *url = pool_printf(pool, "%s%s?%s", request->origin.host.name, request->path,
                            request->query ? request->query : "");
    for (char *plus = url; (plus = strchr(plus, '+'));)
        *plus = ' ';
    AUTO_BUF struct buf decoded = {0};
    percent_decode(bytes_of(url), &decoded);
    return secret_first_kind(table, buf_bytes(&decoded));
}

bool data_loss_check_head(struct pool *pool, const struct data_loss_policy *policy,
                          struct http_request *request, struct egress_event *event)
{
    if (policy->requests == DATA_LOSS_IGNORE)
        return true;
    const struct secret_table *table = &policy->table;
    const char *maskable = NULL;
    const char *unmaskable = NULL;
    struct http_request masked = *request;
    masked.headers = (struct pairs){0};
    if (request->query)
        masked.query = mask(pool, table, request->query, &maskable);
    for (size_t i = 0; i < request->headers.count; i++) {
        struct pair header = request->headers.items[i];
        if (strcasecmp(header.name, "content-encoding") == 0 &&
            strcasecmp(header.value, "identity") != 0 &&
            strcasecmp(header.value, "aws-chunked") != 0)
            unmaskable = "a compressed body";
        header.name = mask(pool, table, header.name, &maskable);
        header.value = mask(pool, table, header.value, &maskable);
        POOL_PUSH(pool, &masked.headers, header);
    }
    if (!unmaskable)
        unmaskable = find_in_url(pool, table, &masked);

    data_loss_note(event, maskable ? maskable : unmaskable);
    if (policy->requests == DATA_LOSS_REPORT)
        return true;
    if (unmaskable || (maskable && policy->requests == DATA_LOSS_BLOCK))
        return data_loss_deny(event, unmaskable ? unmaskable : maskable);
    *request = masked;
    return true;
}
