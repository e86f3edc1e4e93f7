/* Private to this directory: the parts of a pass. */
#pragma once

#include "ops/reap/reap.h"
#include "state/audit.h"
#include "state/run_record.h"

enum { POLL_INTERVAL_US = 20000 };

/* reap.c */
bool is_cancelling(const struct reaper *reaper);
bool is_selected(const struct reaper *reaper, const char *tenant_id, const char *execution_id);
/* Returns whether the outcome is no trouble. */
bool report(const struct reaper *reaper, struct reaped reaped, enum reap_outcome outcome,
            const char *message);
/* NULL if it cannot be loaded, for the reason in `policy_err`. */
const struct policy *reaper_policy(struct reaper *reaper);
/* Whether `name` is "sbx-" and a ULID, as the names of all that a run makes are. */
bool is_run_resource_name(const char *name);

/* runs.c */
MUST_USE bool runs_select(struct reaper *reaper, struct run_entries *runs, struct error *err);
void orphans_reap(struct reaper *reaper, const struct run_entries *runs);
/* Opens the record for writing, and reads it anew. False with errno: ENOENT if the record was
 * closed, EAGAIN if another reaper has it. */
bool run_open(struct pool *pool, struct run_entry *run);
bool run_is_in_cluster(const struct run_entry *run);
/* If it succeeds, `fd` keeps a shared lock. */
bool await_unlocked(int fd, int64_t deadline_ms);
struct reaped thing_of_run(const struct run_entry *run, const char *thing, const char *name);
json_t *run_audit_record(const struct run_entry *run, const char *event);
/* Appends to the audit log, or reports why not. */
bool run_log(const struct reaper *reaper, const struct run_entry *run, json_t *record);
/* The same for a cancel record. While it has the log locked it also tries to mark the run, whose
 * start or end can then not be logged in between. */
bool run_log_and_mark(const struct reaper *reaper, const struct run_entry *run, json_t *record);
/* audit_append, but it gives up on a log that stays locked. */
MUST_USE bool log_append(const struct state *state, json_t *record, enum durability durability,
                         struct error *err);

/* cancel.c */
MUST_USE bool runs_cancel(struct reaper *reaper, struct error *err);

/* cgroup.c */
bool is_cgroup(const struct run_resource *resource);
bool cgroups_reap(const struct reaper *reaper, const struct run_entry *run);

/* leases.c */
bool leases_reap(struct reaper *reaper, const struct run_entry *run);

/* cluster.c */
struct cluster_snapshot {
    const char *server;        /* NULL: no cluster was reached */
    struct strings namespaces; /* that were seen whole */
    json_t *remaining; /* the uid of each pod, Sandbox and NetworkPolicy there, by its URL */
};

/* In the policy's namespaces, and in those that `runs` name. */
struct cluster_snapshot cluster_reap(struct reaper *reaper, const struct run_entries *runs);
/* Fails unless it shows every object of the run to be gone. */
MUST_USE bool snapshot_shows_gone(const struct cluster_snapshot *snapshot,
                                  const struct run_entry *run, struct error *err);

/* expiry.c */
/* Each entry of a directory in the state directory, which need not exist. */
void reap_each(const struct reaper *reaper, const char *path,
               void (*reap_one)(const struct reaper *reaper, int dir, const char *name));
void expired_reap(const struct reaper *reaper);

/* packages.c */
void packages_reap(const struct reaper *reaper);

/* changes.c */
void changes_reap(const struct reaper *reaper);

/* sessions.c */
MUST_USE bool sessions_reap(const struct reaper *reaper, struct error *err);
