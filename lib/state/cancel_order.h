/* How sbx-reap cancels contracts that have no run record yet: it leaves an order in cancels/.
 * It writes the order before it lists the records, and a runner makes a record before it looks for
 * an order, so at least one of them sees the other. */
#pragma once

#include "core/json/json.h"
#include "state/state.h"

#define CANCELS_DIR "cancels"
enum { CANCEL_REASON_MAX = 1000 };

struct cancel_order {
    int64_t time_ms; /* it covers the contracts from before this. 0: there is no order */
    const char *user;
    const char *sudo_user; /* or NULL */
    const char *reason;    /* or NULL */
};

/* For one execution, or with a NULL id for the whole tenant. It replaces an earlier one. */
MUST_USE bool cancel_order_write(const struct state *state, const char *tenant_id,
                                 const char *execution_id, const struct cancel_order *order,
                                 struct error *err);
/* The order that covers a contract which has existed since `since_ms`, if there is one. */
MUST_USE bool cancel_order_find(struct pool *pool, const struct state *state, const char *tenant_id,
                                const char *execution_id, int64_t since_ms,
                                struct cancel_order *out, struct error *err);
/* When an order was last written, or 0. */
int64_t cancel_orders_changed_ms(const struct state *state);

/* Adds who cancelled, and why, to an audit record. */
void cancel_order_put(json_t *record, const struct cancel_order *order);

/* Whether it falls to the caller to log the cancellation of the run whose record is open for
 * writing at `fd`, and then to mark it. A runner and a reaper that both ask get one yes. */
bool cancel_is_first(int fd);
