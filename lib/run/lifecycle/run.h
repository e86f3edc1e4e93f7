/* Private to this directory: all that the lifecycle holds for one document. */
#pragma once

#include "run/lifecycle/lifecycle.h"
#include "state/slot.h"

struct run {
    const struct lifecycle *lifecycle;
    const struct source_item *item;
    struct task *task;     /* NULL: it is the only one */
    int64_t read_ms;       /* on the steady clock */
    struct waiter *waiter; /* the task's, if there is one */
    struct contract contract;
    struct authority authority;
    struct gate gate;
    struct result result;
    struct error cleanup_err;
    struct job job;
    struct run_record record;
    bool is_claimed;
    struct tenant_slot slot;
    int64_t retained_until_ms; /* 0: its contract is not kept */
    struct changes *changes;   /* NULL: none are collected */
    struct attach_server attach;
    struct sandbox *failed_sandbox; /* until it is kept or destroyed */
    struct kept_sandbox *kept;      /* or NULL */
    struct answer answer;
};

/* admission.c */

/* Gives the run an empty result and job, under the policy that is now in force. */
void run_begin(struct run *run, struct pool *pool, struct identity identity);
/* For a contract whose digest was checked. From here on the job has its tenant's policy. */
MUST_USE bool run_admit(struct run *run, json_t *doc, struct error *err);
/* Both once more. It keeps its claim, and its session or its place in the line for that. */
MUST_USE bool run_admit_again(struct run *run);

/* audit_records.c: its records in the audit log. */

/* Keeps the contract, if the policy asks for that. Also one that is then cancelled, so that it can
 * be retried. */
MUST_USE bool record_contract(struct run *run, struct error *err);
/* Once it is claimed: if an order of sbx-reap's covers it, logs that and marks the run. */
MUST_USE bool record_cancel_order(struct run *run, struct error *err);
/* The exact authority that the run is about to get. */
MUST_USE bool record_start(struct run *run, struct error *err);
/* The evidence that the authority ended. Without it, the run stays listed for sbx-reap. */
void record_end(struct run *run);
void record_no_start(struct run *run);
