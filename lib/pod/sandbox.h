/* Private to this folder: one run. */
#pragma once

#include "kube/exec.h"
#include "kube/rest.h"
#include "kube/watch.h"
#include "pod/boundary.h"
#include "pod/dialogue.h"
#include "pod/pod.h"

enum { REQUEST_MS = 15000 }; /* for one request, with its retries */

enum phase {
    PHASE_AGENT,
    PHASE_NETWORK_POLICY,
    PHASE_POD,
    PHASE_SCHEDULING,
    PHASE_CONNECTING,
    PHASE_TALKING,
};

/* Something that this run makes in the cluster. */
struct object {
    struct kube_ref ref;
    const char *url;
    const char *uid; /* once it is known to exist */
    bool may_exist;
};

struct sandbox {
    struct site *site;
    const struct job *job;
    struct pod_spec spec;
    struct object network_policy;
    struct object pod;
    enum phase phase;
    int64_t began_ms; /* like all times here, on the steady clock */

    struct sandbox *next_in_queue;
    bool is_placed;
    struct error obstacle; /* what the start is waiting out, if anything */
    int64_t hopeful_ms;    /* when there was last a reason to think that it will pass */
    int64_t scheduled_ms;
    int64_t retry_ms;
    const char *warning; /* the cluster's latest about the pod, or NULL */
    int64_t asked_ms;    /* for that */

    int epoll;
    struct kube_watch *watch;
    json_t *seen; /* the pod, as last reported */
    bool is_gone;
    struct error watch_trouble;
    struct kube_exec *exec;
    struct dialogue dialogue;
    struct boundary boundary;
};

/* site.c */
struct site *site_open(struct pool *pool, const struct policy *policy,
                       const struct kube_options *options);
struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err);
void sandbox_tell(const struct sandbox *sandbox, const char *progress);

/* objects.c */
MUST_USE bool objects_plan(struct sandbox *sandbox, struct pairs *resources, struct error *err);
MUST_USE bool objects_provide_agent(struct sandbox *sandbox, struct error *err);
MUST_USE bool objects_create_network_policy(struct sandbox *sandbox, struct error *err);
MUST_USE bool objects_create_pod(struct sandbox *sandbox, struct error *err);
/* Takes what the watch has to report. */
void objects_follow_pod(struct sandbox *sandbox);
/* A volume that does not mount, or a runtime that is missing, shows only in an event. */
void objects_read_warning(struct sandbox *sandbox);
MUST_USE bool objects_delete(struct sandbox *sandbox, struct error *err);

/* events.c */
void events_record(const struct sandbox *sandbox);

/* launch.c: one step towards PHASE_TALKING. It sets `retry_ms` to when the next is due. */
MUST_USE bool launch_advance(struct sandbox *sandbox, struct error *err);
/* Gives up the run's place in the queue and its claim to hold room. */
void launch_withdraw(struct sandbox *sandbox);

/* outcome.c */
struct enforcement pod_enforcement(const struct sandbox *sandbox, const struct wire_hello *hello);
void outcome_note_progress(struct sandbox *sandbox);
/* Completes the result, and waits a few seconds for the pod's status where it must. */
void outcome_settle(struct sandbox *sandbox);
