#include "helper/egress/no_proxy.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

static bool is_in_range(const char *start, const char *prefix, const struct host *host)
{
    enum { IPV6_BITS = 128, IPV4_BITS = 32 };
    struct in6_addr first;
    if (!host->is_address || !ip_parse(start, &first))
        return false;
    char *end = NULL;
    const long width = strchr(start, ':') ? IPV6_BITS : IPV4_BITS;
    const long bits = prefix ? strtol(prefix, &end, 10) : width;
    if (bits < 0 || bits > width || (prefix && (end == prefix || *end)))
        return false;
    for (long bit = 0; bit < IPV6_BITS - width + bits; bit++)
        if ((first.s6_addr[bit / 8] ^ host->address.s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static bool covers(struct pool *pool, char *entry, const struct host *host)
{
    if (strcmp(entry, "*") == 0)
        return true;
    char *prefix = entry;
    const char *name = strsep(&prefix, "/");
    if (is_in_range(name, prefix, host))
        return true;
    name += strspn(name, "*.");
    return !prefix && (host_matches(name, host, ANY_PORT) ||
                       host_matches(pool_printf(pool, "*.%s", name), host, ANY_PORT));
}

bool no_proxy_covers(const char *list, const struct host *host)
{
    AUTO_POOL struct pool pool = {0};
    char *rest = pool_strdup(&pool, list);
    for (char *entry; (entry = strsep(&rest, ", \t"));)
        if (covers(&pool, entry, host))
            return true;
    return false;
}
