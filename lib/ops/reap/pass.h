/* Private to this directory: the parts of a pass. */
#pragma once

#include "backend/kube/resource.h"
#include "contract/result/result.h"
#include "ops/reap/reap.h"
#include "state/run_end.h"

enum { POLL_INTERVAL_US = 20000 };

/* reap.c */
bool is_selected(const struct reaper *reaper, const char *tenant_id, const char *execution_id);
/* Returns whether the outcome is no trouble. */
bool report(const struct reaper *reaper, struct reaped reaped, enum reap_outcome outcome,
            const char *message);
/* NULL if it cannot be loaded, for the reason in `policy_err`. */
const struct policy *reaper_policy(struct reaper *reaper);
/* Whether `name` is "sbx-" and a ULID, as the names of all that a run makes are. */
bool is_run_made(const char *name);

/* run.c */
struct reaped thing_of_run(const struct run_entry *run, const char *thing, const char *name);
/* Opens the record for writing, reads it anew, and if it is an orphan's keeps other reapers out.
 * False with errno: ENOENT if it was closed, EAGAIN if another reaper has it. */
MUST_USE bool run_open(struct pool *pool, struct run_entry *run);
void run_release(struct run_entry *run);
#define AUTO_RUN CLEANUP(run_release)
struct result run_result(const struct run_entry *run);
json_t *run_audit_record(const struct run_entry *run, const char *event);
enum durability run_durability(const struct run_entry *run);
/* A runner that was stopped as it wrote keeps the lock, and must hold up no teardown. */
MUST_USE bool is_log_free(const struct state *state, struct error *err);
/* Appends to the audit log, or reports why not. */
bool run_log(const struct reaper *reaper, const struct run_entry *run, json_t *record);
/* If it succeeds, `fd` keeps a shared lock. */
MUST_USE bool await_unlocked(int fd, int64_t deadline_ms);
bool is_cgroup(const struct run_resource *resource);
bool run_is_in_cluster(const struct run_entry *run);

/* cgroup.c */
bool cgroups_reap(const struct reaper *reaper, const struct run_entry *run);

/* leases.c */
bool leases_reap(struct reaper *reaper, const struct run_entry *run);

/* cluster.c */
enum { CLUSTER_CALL_MS = 15000, CLUSTER_LIST_MS = 120000 };

struct survey {
    const char *server;        /* NULL: no cluster was reached */
    struct strings namespaces; /* that were seen whole */
    json_t *remaining;         /* the uid of each pod and NetworkPolicy there, by its URL */
};

/* In the policy's namespaces, and in those that `runs` name. */
struct survey cluster_reap(struct reaper *reaper, const struct run_entries *runs);
/* Fails unless the survey shows every object of the run to be gone. */
MUST_USE bool survey_clears(const struct survey *survey, const struct run_entry *run,
                            struct error *err);

/* namespace.c */
struct sweep {
    const struct reaper *reaper;
    struct kube *kube;
    int64_t now_ms; /* by the API server's clock, and before anything was listed */
    const char *namespace;
    struct pool *pool;
    json_t *listed[KUBE_KIND_COUNT]; /* the objects by their names, as last seen */
};

/* Adds the namespace to the survey, if the pods and NetworkPolicies that remain are known. */
void namespace_reap(struct sweep sweep, struct survey *survey);
/* NULL if it cannot have one. */
const char *object_url(const struct sweep *sweep, enum kube_kind kind, const char *name);

/* verdict.c: why an object must go, with NOT_DUE where it must not. A ConfigMap must have been
 * selected by AGENT_LABELS. */
#define AGENT_LABELS "app.kubernetes.io/managed-by=sbx,app.kubernetes.io/component=agent"
struct reaped object_verdict(const struct sweep *sweep, enum kube_kind kind, const json_t *object);

/* orphans.c */
void orphans_reap(struct reaper *reaper, const struct run_entries *runs);

/* cancel.c */
MUST_USE bool runs_cancel(struct reaper *reaper, const struct run_entries *runs, struct error *err);

/* expiry.c */
void expired_reap(const struct reaper *reaper);
/* The run's key in a name of the form EXPIRY-KEY.json whose time has passed, or NULL. */
const char *expired_key(struct pool *pool, const char *name);

/* artifacts.c: each takes one name in its subdirectory of the state directory, `dir`. */
void artifacts_reap(const struct reaper *reaper, int dir, const char *name);
void staging_reap(const struct reaper *reaper, int dir, const char *name);

/* sessions.c */
MUST_USE bool sessions_reap(const struct reaper *reaper, struct error *err);
