#include "core/base/ip.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"

enum { IPV4_AT = 12 }; /* in an IPv4-mapped address */

bool ip_parse(const char *text, struct in6_addr *out)
{
    struct in_addr four;
    /* inet_aton ignores what follows a blank. */
    if (!is_word(text, ".") || !inet_aton(text, &four))
        return inet_pton(AF_INET6, text, out) == 1;
    *out = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(out->s6_addr + IPV4_AT, &four, sizeof four);
    return true;
}

struct ip_text ip_format_bare(const struct in6_addr *address)
{
    struct ip_text out = {""};
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_AT, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, address, out.text, sizeof out.text);
    return out;
}

struct ip_text ip_format(const struct in6_addr *address)
{
    const struct ip_text bare = ip_format_bare(address);
    if (IN6_IS_ADDR_V4MAPPED(address))
        return bare;
    struct ip_text out = {""};
    snprintf(out.text, sizeof out.text, "[%.*s]", INET6_ADDRSTRLEN - 1, bare.text);
    return out;
}

bool ip_reaches_loopback(const struct in6_addr *address)
{
    if (!IN6_IS_ADDR_V4MAPPED(address))
        return IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address);
    return address->s6_addr[IPV4_AT] == IN_LOOPBACKNET || address->s6_addr32[3] == INADDR_ANY;
}
