/* Which addresses are out on the internet. */
#pragma once

#include "policy/host.h"

/* NULL for a public address, else what it is, as "loopback". */
const char *address_restriction(const struct in6_addr *address);
