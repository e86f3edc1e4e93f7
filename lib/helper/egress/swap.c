#include "helper/egress/swap.h"

#include <string.h>

#include "core/base/base64.h"
#include "core/base/text.h"

#define BASIC "Basic "

/* Only the first placeholder is swapped, so a request cannot grow by much. */
static bool swap_in_text(const struct egress_credential *credential, struct bytes text,
                         struct buf *out)
{
    const size_t len = strlen(credential->placeholder);
    const char *found = text.len ? memmem(text.data, text.len, credential->placeholder, len) : NULL;
    if (!found)
        return false;
    const size_t before = (size_t)(found - text.data);
    buf_add(out, text.data, before);
    buf_add_text(out, credential->value);
    buf_add(out, found + len, text.len - before - len);
    return true;
}

static bool swap_in_header(const struct egress_credential *credential, const char *value,
                           struct buf *out)
{
    AUTO_BUF struct buf pair = {0};
    AUTO_BUF struct buf swapped = {0};
    if (swap_in_text(credential, bytes_of(value), out))
        return true;
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0 ||
        !base64_decode(bytes_of(value + strlen(BASIC)), &pair) ||
        !swap_in_text(credential, buf_bytes(&pair), &swapped))
        return false;
    buf_add_text(out, BASIC);
    base64_encode(buf_bytes(&swapped), out);
    return true;
}

static bool swap_headers(struct pool *pool, const struct egress_credential *credential,
                         struct pairs *headers)
{
    struct pairs swapped = {0};
    bool has_swapped = false;
    for (size_t i = 0; i < headers->count; i++) {
        struct pair header = headers->items[i];
        AUTO_BUF struct buf value = {0};
        const bool is_named = strcasecmp(header.name, credential->header) == 0;
        if (is_named && !credential->placeholder)
            continue;
        if (is_named && !has_swapped && swap_in_header(credential, header.value, &value)) {
            header.value = pool_strdup(pool, buf_text(&value));
            has_swapped = true;
        }
        POOL_PUSH(pool, &swapped, header);
    }
    if (!credential->placeholder)
        POOL_PUSH(pool, &swapped, (struct pair){credential->header, credential->value});
    *headers = swapped;
    return has_swapped || !credential->placeholder;
}

static bool swap_query(struct pool *pool, const struct egress_credential *credential,
                       const char **query)
{
    const char *wanted = pool_printf(pool, "%s=%s", credential->query, credential->placeholder);
    for (const char *at = *query; *at; at += *at == '&') {
        const size_t len = strcspn(at, "&");
        if (len == strlen(wanted) && memcmp(at, wanted, len) == 0) {
            AUTO_BUF struct buf value = {0};
            percent_encode(credential->value, &value);
            *query = pool_printf(pool, "%.*s%s=%s%s", (int)(at - *query), *query, credential->query,
                                 buf_text(&value), at + len);
            return true;
        }
        at += len;
    }
    return false;
}

void swap_credential(struct pool *pool, const struct egress_credential *credential,
                     struct http_request *request)
{
    request->has_credential = false;
    if (credential->value && credential->header)
        request->has_credential = swap_headers(pool, credential, &request->headers);
    if (credential->value && credential->query && credential->placeholder && request->query)
        request->has_credential |= swap_query(pool, credential, &request->query);
}

/* A swap makes a new header list and query, and leaves the old ones as they were. */
bool swap_is_asked(const struct egress_credential *credential, const struct http_request *request)
{
    AUTO_POOL struct pool pool = {0};
    struct http_request trial = *request;
    swap_credential(&pool, credential, &trial);
    return trial.has_credential;
}
