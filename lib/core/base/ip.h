/* IP addresses. Each has many spellings, which lint, the policy and the proxy must take for one. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "core/base/macros.h"

/* IPv4, in any notation that inet_aton(3) takes, becomes IPv4-mapped. */
MUST_USE bool ip_parse(const char *text, struct in6_addr *out);

struct ip_text {
    char text[INET6_ADDRSTRLEN + 2];
};

/* As in a URL: IPv6 in brackets, and IPv4-mapped as IPv4. */
struct ip_text ip_format(const struct in6_addr *address);
/* The same without the brackets. */
struct ip_text ip_format_bare(const struct in6_addr *address);

/* A connection to 0.0.0.0 or :: goes there too. */
bool ip_reaches_loopback(const struct in6_addr *address);
