/* The variable no_proxy, read as curl and Go read it. */
#pragma once

#include "contract/policy/host.h"

/* `list` has names, which cover their subdomains, addresses and ranges, or is *. An entry may have
 * a port. One that is none of these covers nothing. */
bool no_proxy_covers(const char *list, const struct host *host);
