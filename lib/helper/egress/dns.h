/* As much of DNS as it takes to tell a client one IPv4 address, or that a name does not exist. */
#pragma once

#include "contract/policy/host.h"

struct dns_question {
    struct bytes message; /* the query's header and question, which an answer repeats */
    struct host host;     /* its name is empty if it could be no host's */
    bool wants_ipv4;
};

/* False for all but a standard query with one question. `out` points into `query`. */
MUST_USE bool dns_parse(struct bytes query, struct dns_question *out);
/* Appends the answer. With an `address` of 0, the name does not exist. */
void dns_answer(const struct dns_question *question, uint32_t address, struct buf *out);
