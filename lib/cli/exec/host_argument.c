#include "cli/exec/host_argument.h"

#include <string.h>

#include "contract/policy/host.h"
#include "core/base/text.h"
#include "helper/egress/address.h"

/* What a URL has between its scheme and its path; or all of any other text. */
static const char *authority_of(struct pool *pool, const char *text, struct error *err)
{
    static const char *const schemes[] = {"http://", "https://", "ws://", "wss://"};
    const char *start = strstr(text, "://") ? NULL : text;
    for (size_t i = 0; i < LEN(schemes); i++)
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            start = text + strlen(schemes[i]);
    if (!start) {
        error_set(err, REASON_BAD_INPUT, "only http, https, ws and wss pass the proxy");
        return NULL;
    }
    const char *authority = pool_strndup(pool, start, strcspn(start, "/?#"));
    if (strchr(start, '@') && (strchr(authority, '@') || !host_pattern_is_valid(authority))) {
        error_set(err, REASON_BAD_INPUT, "give the host without a user or a password");
        return NULL;
    }
    struct in6_addr address;
    if (start == text && strchr(text, '/') && ip_parse(authority, &address)) {
        error_set(err, REASON_BAD_INPUT, "%.80s looks like a range; give each address", text);
        return NULL;
    }
    return ip_parse(authority, &address) ? pool_strdup(pool, ip_format(&address).text) : authority;
}

static bool check_place(const struct host *host, bool *is_private, struct error *err)
{
    const char *kind = host->is_address ? address_restriction(&host->address) : NULL;
    if (name_is_metadata(host->name) || is_same_text(kind, ADDRESS_METADATA))
        return fail(err, REASON_BAD_INPUT,
                    "%s is a cloud's metadata service, which no program may reach", host->name);
    if (kind && !is_same_text(kind, "loopback") && ip_reaches_loopback(&host->address))
        return fail(err, REASON_BAD_INPUT, "%s is no server's address; write localhost",
                    host->name);
    if (kind && !is_same_text(kind, "loopback") && !is_same_text(kind, "private"))
        return fail(err, REASON_BAD_INPUT,
                    "%s is a %s address, which only a policy's allow_private can grant", host->name,
                    kind);
    *is_private =
        kind || strcmp(host->name, "localhost") == 0 || ends_with(host->name, ".localhost");
    return true;
}

bool host_argument_parse(struct pool *pool, const char *text, struct host_argument *out,
                         struct error *err)
{
    const char *pattern = authority_of(pool, text, err);
    if (!pattern)
        return false;
    const char *wildcard = starts_with(pattern, "*.") ? "*." : "";
    struct host host;
    if (!host_pattern_is_valid(pattern) || !host_parse(bytes_of(pattern + strlen(wildcard)), &host))
        return fail(err, REASON_BAD_INPUT,
                    "expected a host, host:port, *.domain or a URL, in ASCII, but found \"%.80s\"",
                    pattern);
    *out = (struct host_argument){0};
    if (!check_place(&host, &out->is_private, err))
        return false;
    const char *port = host.port ? pool_printf(pool, ":%d", host.port) : "";
    strings_add(pool, &out->patterns, pool_printf(pool, "%s%s%s", wildcard, host.name, port));
    /* People take these two for the same, and so do their programs' settings. */
    if (!*wildcard && strcmp(host.name, "localhost") == 0)
        strings_add(pool, &out->patterns, pool_printf(pool, "127.0.0.1%s", port));
    else if (strcmp(host.name, "127.0.0.1") == 0)
        strings_add(pool, &out->patterns, pool_printf(pool, "localhost%s", port));
    return true;
}
