/* Small programs that try a promise in a real sandbox. They are not contracts that anyone sealed,
 * so they leave no record. */
#pragma once

#include "run/check/check.h"

struct probe {
    const char *name;
    const char *script; /* bounded, so that it does no harm where the limit fails */
    struct limits limits;
    bool (*held)(const struct result *result);
    const char *promise;
};

extern const struct probe probe_syscalls, probe_workspace, probe_memory, probe_pids, probe_cpu;

bool probe_succeeded(const struct result *result);
bool probe_ran_out_of_memory(const struct result *result);

/* A job for `request`, kept in the checker's pool. On false, its result says why. */
MUST_USE bool probe_job(const struct self_check *checker, struct request request, struct job *out);
/* Runs that job too. */
const struct result *probe_request(const struct self_check *checker, struct request request);

/* Notes how the probe went, and returns whether it ran at all. `weakness` and `cure` may be NULL.
 */
bool check_promise(struct self_check *checker, const struct probe *probe, const char *mechanism,
                   const char *weakness, const char *fix);
