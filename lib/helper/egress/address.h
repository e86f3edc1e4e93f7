/* Which addresses are out on the internet. */
#pragma once

#include "core/base/ip.h"

#define ADDRESS_METADATA "metadata" /* where a cloud hands a machine its own credentials */

/* NULL for a public address, else what it is, as "loopback" or ADDRESS_METADATA. */
const char *address_restriction(const struct in6_addr *address);
bool name_is_metadata(const char *name);
