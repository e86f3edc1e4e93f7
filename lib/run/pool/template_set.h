/* The templates that a pool's sandboxes are made from: a bounded number, each with a thread that
 * keeps it. One that is no longer fit is retired, and lasts until its last sandbox has gone. */
#pragma once

#include "run/pool/warm_pool.h"

struct template_set;

/* It is kept in `pool`, and borrows the options. */
struct template_set *template_set_open(struct pool *pool, const struct warm_pool_options *options);
/* Once no sandbox is left. */
void template_set_close(struct template_set *set);
/* Retires all, and from then on makes none under another policy than the one of that hash. */
void template_set_follow(struct template_set *set, struct sha256 policy);

/* Sets the sandbox's template, if one of its kind is ready. That lasts as long as its pool. */
void template_set_lend(struct template_set *set, struct sandbox *sandbox);
/* The same, but it starts one where there is none. Call it again until that is ready or it fails.
 */
MUST_USE bool template_set_request(struct template_set *set, struct sandbox *sandbox,
                                   struct error *err);
