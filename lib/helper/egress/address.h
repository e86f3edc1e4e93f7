/* Which addresses are out on the internet. */
#pragma once

#include "contract/policy/host.h"

/* NULL for a public address, else what it is, as "loopback". */
const char *address_restriction(const struct in6_addr *address);

/* Whether a cloud's metadata service is there. */
bool address_is_metadata(const struct in6_addr *address);
bool name_is_metadata(const char *name);
