/* The policy's `egress` and `data_loss` sections, which hold for every capability. The proxy is
 * sent each `section` and reads it with the same code. */
#pragma once

#include "core/json/node.h"
#include "core/secret/filter.h"

/* An empty list stands for all. */
struct deny_rule {
    const char *name;
    struct strings hosts;
    struct strings methods;
    struct strings paths;
};

struct upstream_proxy {
    const char *url;       /* NULL: none */
    bool resolves;         /* it is given names, and so their addresses are its to check */
    struct strings except; /* hosts that are reached directly */
};

struct egress_policy {
    const json_t *section;
    struct {
        struct deny_rule *items;
        size_t count;
    } deny;
    const char *ca_file; /* trusted beside the system's authorities */
    struct upstream_proxy proxy;
    struct pairs addresses; /* of names that are not to be looked up */
    bool uses_environment;  /* the runner's own proxy variables and SSL_CERT_FILE count too */
};

struct data_loss_policy {
    const json_t *section;
    enum data_loss_action requests;
    enum data_loss_action output;
    struct secret_table table;
};

/* Relative paths start at `dir`. */
MUST_USE bool egress_policy_read(struct pool *pool, const struct node *node, const char *dir,
                                 struct egress_policy *out, struct error *err);
MUST_USE bool data_loss_policy_read(struct pool *pool, const struct node *node,
                                    struct data_loss_policy *out, struct error *err);
