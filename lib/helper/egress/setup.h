/* All that a proxy is told. */
#pragma once

#include "contract/policy/host.h"
#include "contract/policy/policy.h"

struct egress_credential {
    const char *value; /* NULL: the grant has none, or the program is given the value itself */
    /* Letters, digits, - and _. With the word "placeholder" in it, no scan takes it for a secret.
     */
    const char *placeholder;
    /* Where the placeholder is swapped. */
    const char *header;
    const char *query;
};

struct egress_grant {
    const char *name;
    struct http_rules http;
    struct egress_credential credential;
};

/* Whether it has `host` among its hosts, at whatever port. */
bool grant_names_host(const struct egress_grant *grant, const struct host *host);

struct egress_grants {
    struct egress_grant *items;
    size_t count;
};

struct egress_setup {
    struct egress_grants grants;
    struct egress_grants offers; /* not held, but a denial may name one as what is missing */
    struct egress_policy egress;
    struct data_loss_policy data_loss;
};

json_t *setup_to_json(const struct egress_setup *setup);
/* `out` points into `doc`. */
MUST_USE bool setup_from_json(struct pool *pool, json_t *doc, struct egress_setup *out,
                              struct error *err);
