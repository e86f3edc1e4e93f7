/* Hosts in one spelling, and the patterns that a policy names them by. */
#pragma once

#include "core/base/buf.h"
#include "core/base/ip.h"
#include "core/base/list.h"

enum { HOST_LEN_MAX = 253 };

struct host {
    /* A name in lower case without a final dot, a dotted quad, or IPv6 in brackets. */
    char name[HOST_LEN_MAX + 1];
    int port; /* 0: not said */
    bool is_address;
    struct in6_addr address;
};

/* Takes host or host:port. */
MUST_USE bool host_parse(struct bytes text, struct host *out);

/* A pattern is a host, or *.suffix for every name beneath it; either may have a port. */
bool host_pattern_is_valid(const char *pattern);

enum { ANY_PORT = -1 };

/* A pattern without a port stands for `usual_port`, which may be ANY_PORT. */
bool host_matches(const char *pattern, const struct host *host, int usual_port);
bool host_is_among(const struct strings *patterns, const struct host *host, int usual_port);
