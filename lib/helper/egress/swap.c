#include "helper/egress/swap.h"

#include <string.h>

#include "core/base/base64.h"
#include "core/base/text.h"

#define BASIC "Basic "

static bool takes_usual_places(const struct egress_credential *credential)
{
    return credential->placeholder && is_same_text(credential->header, USUAL_PLACES);
}

/* A server may store or repeat what stands anywhere else, as in User-Agent or ?title=, and in a
 * form that the search of its responses would not know. So only the last word of the name counts.
 */
static bool is_usual_place(const char *name)
{
    static const char *const endings[] = {
        "authorization", "authentication", "auth",   "key",   "token",     "secret",   "password",
        "credential",    "credentials",    "cookie", "appid", "client-id", "client_id"};
    static const char *const others[] = {"idempotency", "websocket", "meta-", "page"};
    for (size_t i = 0; i < LEN(others); i++)
        if (strcasestr(name, others[i]))
            return false;
    const size_t len = strlen(name);
    for (size_t i = 0; i < LEN(endings); i++)
        if (len >= strlen(endings[i]) &&
            strcasecmp(name + len - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

/* Only the first placeholder in it is swapped, so a request cannot grow by much. */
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
    const bool takes_several = takes_usual_places(credential);
    const char *name =
        strcmp(credential->header, USUAL_PLACES) == 0 ? "Authorization" : credential->header;
    for (size_t i = 0; i < headers->count; i++) {
        struct pair header = headers->items[i];
        AUTO_BUF struct buf value = {0};
        const bool is_named =
            takes_several ? is_usual_place(header.name) : strcasecmp(header.name, name) == 0;
        if (is_named && !credential->placeholder)
            continue;
        if (is_named && (takes_several || !has_swapped) &&
            swap_in_header(credential, header.value, &value)) {
            header.value = pool_strdup(pool, buf_text(&value));
            has_swapped = true;
        }
        POOL_PUSH(pool, &swapped, header);
    }
    if (!credential->placeholder)
        POOL_PUSH(pool, &swapped, (struct pair){name, credential->value});
    *headers = swapped;
    return has_swapped || !credential->placeholder;
}

static bool swap_query(struct pool *pool, const struct egress_credential *credential,
                       const char **query)
{
    const char *ending = pool_printf(pool, "=%s", credential->placeholder);
    for (const char *at = *query; *at; at += *at == '&') {
        const size_t len = strcspn(at, "&");
        const char *name = pool_strndup(pool, at, strcspn(at, "=&"));
        const struct bytes rest = {at + strlen(name), len - strlen(name)};
        if (bytes_equal(rest, bytes_of(ending)) &&
            (takes_usual_places(credential) ? is_usual_place(name)
                                            : is_same_text(name, credential->query))) {
            AUTO_BUF struct buf value = {0};
            percent_encode(credential->value, &value);
            *query = pool_printf(pool, "%.*s=%s%s", (int)(rest.data - *query), *query,
                                 buf_text(&value), at + len);
            return true;
        }
        at += len;
    }
    return false;
}

bool swap_credential(struct pool *pool, const struct egress_credential *credential,
                     struct http_request *request)
{
    if (!credential->value)
        return false;
    const bool is_in_header =
        credential->header && swap_headers(pool, credential, &request->headers);
    const bool is_in_query =
        credential->placeholder && request->query && swap_query(pool, credential, &request->query);
    return is_in_header || is_in_query;
}

/* A swap makes a new header list and query, and leaves the old ones as they were. */
bool swap_is_asked(const struct egress_credential *credential, const struct http_request *request)
{
    AUTO_POOL struct pool pool = {0};
    struct http_request trial = *request;
    return swap_credential(&pool, credential, &trial);
}

bool swap_is_missed(const struct egress_credential *credential, const struct http_request *request)
{
    if (!credential->placeholder)
        return false;
    AUTO_BUF struct buf unused = {0};
    for (size_t i = 0; i < request->headers.count; i++)
        if (swap_in_header(credential, request->headers.items[i].value, &unused))
            return true;
    return strstr(request->path, credential->placeholder) ||
           (request->query && strstr(request->query, credential->placeholder));
}
