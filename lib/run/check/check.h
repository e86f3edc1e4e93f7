/* What a runner's --check finds, and the report of it. */
#pragma once

#include "core/base/format.h"
#include "run/job/backend.h"
#include "state/state.h"

enum grade { GRADE_OK, GRADE_WEAK, GRADE_FAILED };

struct check_item {
    const char *name;
    enum grade grade;
    const char *detail;
    const char *fix;
};

struct self_check {
    struct pool *pool;
    struct backend *backend;
    struct policy policy; /* the built-in one: the operator's may have no tenant to run probes as */
    struct {
        struct check_item *items;
        size_t count;
    } report;
    struct state state;              /* once check_state has found it usable */
    const char *fixes[REASON_COUNT]; /* for an error whose message names none */

    /* Probes run as these, where they are set. */
    const char *state_id;
    enum risk risk;
    const struct runtime *runtime;
    const struct tenant *tenant;
    enum start_kind start; /* warm or forked, from the back end's pool */
};

/* Call first, with the pool and the back end set. On false, a finding says why. */
MUST_USE bool check_begin(struct self_check *checker);

void check_note(struct self_check *checker, struct check_item item);
void check_note_ok(struct self_check *checker, const char *name, const char *detail);
void check_note_weak(struct self_check *checker, const char *name, const char *detail,
                     const char *fix);
void check_note_error(struct self_check *checker, const char *name, enum grade grade,
                      const struct error *err);
/* Sets the checker's state_id, where there is one. */
void check_state(struct self_check *checker, const char *path);
/* Fails each key, credential, program or other file that `policy` names and a run could not use. */
void check_policy(struct self_check *checker, const struct policy *policy);

/* Logs the verdict with the back end's policy, appends the report to `out`, and returns whether
 * contracts can run. */
bool check_report(struct self_check *checker, enum format format, struct buf *out);
