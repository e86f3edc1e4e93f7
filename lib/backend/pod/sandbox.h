/* Private to this directory: one pod. */
#pragma once

#include "backend/kube/exec.h"
#include "backend/kube/rest.h"
#include "backend/kube/watch.h"
#include "backend/pod/boundary.h"
#include "backend/pod/connection.h"
#include "backend/pod/pod.h"

enum { REQUEST_MS = 15000 }; /* for one request, with its retries */

enum pod_phase {
    PHASE_AGENT,
    PHASE_NETWORK_POLICY,
    PHASE_POD,
    PHASE_SCHEDULING,
    PHASE_CONNECTING,
    PHASE_FITTING, /* its agent has said hello, and takes up what admission added */
    PHASE_READY,
    PHASE_TALKING,
};

/* Something that is made in the cluster. */
struct pod_object {
    struct kube_ref ref;
    struct pair resource; /* its kind and its URL, as a run's record names it */
    const char *uid;      /* once it is known to exist */
    bool may_exist;
};

/* What only a pod has that the controller of a Sandbox makes. */
struct pod_controlled {
    struct pod_object object; /* the Sandbox */
    int64_t created_ms;
    int64_t created_unix_ms; /* by the API server's clock */
    int64_t prompted_ms;     /* when the controller was last given cause to try */
};

/* What only a live pod has. */
struct pod_live {
    const struct job *server; /* its own job, while `job` is a step; otherwise NULL */
    bool has_had_ip_sockets;  /* so its program may still hold some */
};

struct pod_sandbox {
    struct sandbox base;
    struct pod_backend *backend;
    const struct job *job; /* NULL until one is started, as while it waits in the warm pool */
    struct pod_spec spec;
    struct pod_object network_policy;
    struct pod_object pod;
    struct pod_controlled controlled;
    struct pod_admission admission;
    enum pod_phase phase;
    int64_t created_ms; /* like all times here, on the steady clock */

    struct pod_sandbox *next_in_queue;
    bool is_placed;
    struct error obstacle; /* what the start is waiting out, if anything */
    int64_t hopeful_ms;    /* when there was last a reason to think that it will pass */
    int64_t scheduled_ms;
    int64_t retry_ms;
    json_t *events;       /* the cluster's about the pod, as a list; or NULL */
    const char *warning;  /* the latest among them, or NULL */
    int64_t asked_ms;     /* for those */
    bool are_events_late; /* the last request for them got no answer */

    struct kube_watch *watch;
    struct kube_watch_state seen; /* of the pod */
    struct kube_exec *exec;
    struct agent_connection connection;
    struct boundary boundary;
    bool starts_python;           /* before a job is known */
    struct files preloaded_files; /* which it has before a job's */
    struct pod_live live;
    bool is_kept;
    struct error loss; /* why nothing more can be exported */
};

static inline struct pod_sandbox *pod_sandbox_of(struct sandbox *base)
{
    return (struct pod_sandbox *)base;
}

/* objects.c */
MUST_USE bool objects_plan(struct pod_sandbox *sandbox, struct error *err);
MUST_USE bool objects_provide_agent(struct pod_sandbox *sandbox, struct error *err);
/* Returns it as admitted, kept in the pool; NULL on failure. */
json_t *objects_create(struct pod_sandbox *sandbox, struct pod_object *object,
                       const json_t *manifest, struct error *err);
/* Takes over an object that now exists, keeps it in the pool and puts it on the run's record. */
MUST_USE bool objects_take(struct pod_sandbox *sandbox, struct pod_object *object, json_t *created,
                           struct error *err);
/* A merge patch. Returns the object as it now is, kept in the pool; NULL on failure. */
json_t *objects_change(const struct pod_sandbox *sandbox, const struct pod_object *object,
                       const json_t *changes, struct error *err);
/* Accepts it too. Where a controller makes it, this is called until the pod has a uid. */
MUST_USE bool objects_create_pod(struct pod_sandbox *sandbox, struct error *err);
/* Checks a new pod, and starts the watch. */
MUST_USE bool objects_accept_pod(struct pod_sandbox *sandbox, json_t *pod, struct error *err);
/* Starts the watch, unless there is one. */
MUST_USE bool objects_watch_pod(struct pod_sandbox *sandbox, struct error *err);
/* Whether the quota would admit a second such pod. */
bool objects_have_room_for_another(const struct pod_sandbox *sandbox);
/* Takes what the watch has to report. */
void objects_follow_pod(struct pod_sandbox *sandbox);
/* A volume that does not mount, a missing runtime or a node on its way shows only in an event. */
void objects_read_events(struct pod_sandbox *sandbox);
/* Audits what the cluster said about a critical run's pod. It forgets within the hour. */
void objects_record_events(const struct pod_sandbox *sandbox);
MUST_USE bool objects_delete(struct pod_sandbox *sandbox, struct error *err);

/* controlled.c: one step towards the Sandbox, its NetworkPolicy and its pod. While it waits for the
 * controller it succeeds, and sets `retry_ms`. */
MUST_USE bool controlled_advance(struct pod_sandbox *sandbox, struct error *err);
/* The pod as it now is, kept in the pool. NULL on failure, as when it has been replaced. */
json_t *controlled_own_pod(const struct pod_sandbox *sandbox, struct error *err);
/* Makes a claim's changes to the Sandbox, in place of the pod. */
MUST_USE bool controlled_reassign(struct pod_sandbox *idle, const json_t *pod_changes,
                                  struct error *err);
/* Once the Sandbox is deleted: the pod to delete is whichever it had last. */
MUST_USE bool controlled_find_last_pod(struct pod_sandbox *sandbox, struct kube_wait wait,
                                       struct error *err);

/* launch.c: one step towards PHASE_READY. It sets `retry_ms` to when the next is due. */
MUST_USE bool launch_advance(struct pod_sandbox *sandbox, struct error *err);
/* Whether it is waiting for a quota or a node, as in struct observation. */
enum reason launch_shortage(const struct pod_sandbox *sandbox);
void launch_tell(const struct pod_sandbox *sandbox, const char *progress);
/* It was made ahead, and is now a run's. */
void launch_note_claim(struct pod_sandbox *sandbox);
/* Gives up the run's place in the queue and its claim to hold room. */
void launch_withdraw(struct pod_sandbox *sandbox);

/* surplus.c. The agent answers the first, if the connection then awaits that. */
void surplus_hand_over(struct pod_sandbox *sandbox);
void surplus_describe(const struct pod_sandbox *sandbox, struct enforcement *held_by);

/* delivery.c: one step from there towards PHASE_TALKING, at which the job is on its way. */
MUST_USE bool delivery_advance(struct pod_sandbox *sandbox, struct error *err);
/* Leads the endpoints of its job or step to that one's proxy. */
void delivery_open_tunnel(struct pod_sandbox *sandbox);
const char *delivery_search_path(struct pool *pool, const struct runtime *runtime);
/* Adds those that the pod does not have yet to `all`, with their whole paths. */
void delivery_add_home_files(const struct pod_sandbox *sandbox, const struct files *home,
                             struct files *all);

/* preload.c, for a warm pod. The second and the third do nothing without `starts_python`. */
bool preload_is_wanted(const struct pod_sandbox *sandbox);
/* Its spec, with room for the files that no job brings. */
struct sandbox_spec preload_enlarge(const struct pod_sandbox *sandbox);
/* One step from PHASE_READY towards a Python that waits. It may bring `retry_ms` forward. */
MUST_USE bool preload_advance(struct pod_sandbox *sandbox, bool *is_done, struct error *err);
/* Later pods do without a Python that was only to save time. */
void preload_note_failure(const struct pod_sandbox *sandbox);
/* Why its connection is over. It may wait a few seconds for the pod's status. */
void preload_explain_failure(struct pod_sandbox *sandbox, struct error *err);

/* claim.c and download.c: the back end's `assign` and `export`. */
MUST_USE bool pod_assign(struct sandbox *base, const struct sandbox *wanted, const struct job *job,
                         struct error *err);
MUST_USE bool pod_export(struct sandbox *base, struct archive_reader *reader, struct error *err);

/* attach.c: the back end's `attach` and `keep`, and its `observe` after that. */
int pod_attach(struct sandbox *base, struct error *err);
bool pod_keep(struct sandbox *base, const struct job *job);
struct observation pod_observe_kept(struct pod_sandbox *sandbox);

/* live.c: the back end's calls of the same names. */
MUST_USE bool pod_check_step(struct sandbox *base, const struct job *step,
                             struct sandbox_room incoming, struct error *err);
MUST_USE bool pod_begin_step(struct sandbox *base, const struct job *step,
                             struct sandbox_room incoming, struct error *err);
MUST_USE bool pod_end_step(struct sandbox *base, struct error *err);
MUST_USE bool pod_mark_stored(struct sandbox *base, struct error *err);
/* Goes back to its own job, if it has a step. */
void pod_forget_step(struct pod_sandbox *sandbox);

/* outcome.c */
struct enforcement pod_enforcement(const struct pod_sandbox *sandbox,
                                   const struct wire_hello *hello);
/* As the result will name it. NULL until the pod's status does. */
const char *outcome_runtime(const struct pod_sandbox *sandbox);
void outcome_note_progress(struct pod_sandbox *sandbox);
/* What the agent could not do. */
void outcome_explain_failure(const struct pod_sandbox *sandbox, struct error *ending);
void outcome_explain_waking(struct error *ending);
/* Why the agent stopped or cannot be heard. It may wait a few seconds for the pod's status. */
void outcome_explain_loss(struct pod_sandbox *sandbox, enum stream_end stream_end,
                          struct error *why);
/* Once the connection is over, or the lifecycle has given the job an ending. */
void outcome_settle_ending(struct pod_sandbox *sandbox);
/* Completes the result, and waits a few seconds for the pod's status where it must. */
void outcome_settle(struct sandbox *base);
