#include "helper/egress/proxy.h"

#include <fcntl.h>
#include <string.h>

#include "core/os/fd.h"
#include "core/secret/redact.h"
#include "helper/egress/request.h"

#define CA_FILE_MAX (4 * MIB)

/* Adds to `out`. */
static bool read_authorities(struct pool *pool, const char *what, const char *path,
                             struct bytes *out, struct error *err)
{
    AUTO_BUF struct buf pem = {0};
    if (!path)
        return true;
    if (!file_read(AT_FDCWD, path, CA_FILE_MAX, &pem))
        return fail_errno(err, REASON_ISOLATION, "cannot read %s %s, of at most 4Mi", what, path);
    if (!strstr(buf_text(&pem), "CERTIFICATE-----"))
        return fail(err, REASON_ISOLATION, "%s %s holds no PEM certificate in UTF-8 text", what,
                    path);
    if (out->data)
        buf_printf(&pem, "\n%s", out->data);
    *out = buf_keep(&pem, pool);
    return true;
}

static bool check_credential(struct pool *pool, const struct egress_grant *grant, struct error *err)
{
    const struct egress_credential *credential = &grant->credential;
    if (!credential->value || !credential->header)
        return true;
    char *line = pool_printf(pool, "%s: %s", credential->header, credential->value);
    return (header_parse(line, &(struct pair){0}) && !header_is_hop_by_hop(credential->header)) ||
           fail(err, REASON_ISOLATION, "the credential of %s cannot stand in the header %s",
                grant->name, credential->header);
}

bool proxy_server_prepare(struct pool *pool, struct proxy_server *proxy, struct error *err)
{
    const struct egress_grants *grants = &proxy->setup.grants;
    if (!read_authorities(pool, "the ca_file", proxy->setup.egress.ca_file, &proxy->authorities,
                          err) ||
        !read_authorities(pool, "SSL_CERT_FILE", proxy->setup.environment.ca_file,
                          &proxy->authorities, err))
        return false;
    proxy->accounts = pool_alloc(pool, grants->count + 1, sizeof *proxy->accounts);
    for (size_t i = 0; i < grants->count; i++) {
        const struct egress_grant *grant = &grants->items[i];
        struct account *account = &proxy->accounts[i];
        *account = (struct account){proxy, grant};
        if (!grant->http.ca_file)
            account->authorities = proxy->authorities;
        if (!read_authorities(pool, "the ca_file", grant->http.ca_file, &account->authorities,
                              err) ||
            !check_credential(pool, grant, err))
            return false;
        if (grant->credential.value)
            redact_add_spellings(pool, &proxy->secrets, grant->credential.value);
    }
    return true;
}

bool account_deny(const struct account *account, enum http_budget budget,
                  struct egress_event *event)
{
    static const struct {
        const char *what;
        enum unit unit;
    } budgets[HTTP_BUDGET_COUNT] = {
        [HTTP_REQUEST_BYTES] = {"the request's body is larger", UNIT_BYTES},
        [HTTP_RESPONSE_BYTES] = {"the response's body is larger", UNIT_BYTES},
        [HTTP_REQUESTS] = {"this is one request more", UNIT_COUNT},
        [HTTP_TOTAL_BYTES] = {"this would move more bytes", UNIT_BYTES},
        [HTTP_TIMEOUT] = {"the request took longer", UNIT_MILLISECONDS},
        [HTTP_TOKENS] = {"this would spend more tokens", UNIT_COUNT},
    };
    const struct egress_grant *grant = account->grant;
    const char *field = http_budget_fields[budget];
    event_blame_capability(event, field);
    return deny(event, field, "%s than the capability %s allows (%s: %s)", budgets[budget].what,
                grant->name, field,
                quantity_format(grant->http.budgets[budget], budgets[budget].unit).text);
}

static bool is_within(const struct account *account, enum http_budget budget, int64_t amount,
                      struct egress_event *event)
{
    const int64_t limit = account->grant->http.budgets[budget];
    return !limit || amount <= limit || account_deny(account, budget, event);
}

bool account_take_request(struct account *account, struct egress_event *event)
{
    return is_within(account, HTTP_REQUESTS, atomic_fetch_add(&account->requests, 1) + 1, event);
}

bool account_take_bytes(struct account *account, int64_t count, struct egress_event *event)
{
    return is_within(account, HTTP_TOTAL_BYTES, atomic_fetch_add(&account->bytes, count) + count,
                     event);
}

bool account_allows_body(const struct account *account, enum http_budget budget, int64_t len,
                         int64_t unpaid, struct egress_event *event)
{
    return is_within(account, budget, len, event) &&
           is_within(account, HTTP_TOTAL_BYTES, atomic_load(&account->bytes) + unpaid, event);
}
