/* Private to this directory: one run. */
#pragma once

#include "backend/kube/exec.h"
#include "backend/kube/rest.h"
#include "backend/kube/watch.h"
#include "backend/pod/boundary.h"
#include "backend/pod/connection.h"
#include "backend/pod/pod.h"

enum { REQUEST_MS = 15000 }; /* for one request, with its retries */

enum phase {
    PHASE_CLAIM,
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
    bool is_spare;          /* it goes no further than the agent's hello */
    struct pairs resources; /* its objects, for the record */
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
    struct agent_connection connection;
    struct boundary boundary;
    struct error loss; /* why nothing more can be exported */
};

/* site.c */
struct site *site_open(struct pool *pool, const struct policy *policy,
                       const struct kube_options *options);
/* `room` is as in struct pod_terms. NULL on failure. */
struct sandbox *sandbox_plan(struct site *site, const struct job *job, const struct pod_room *room,
                             struct error *err);
struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err);
void sandbox_tell(const struct sandbox *sandbox, const char *progress);

/* objects.c */
MUST_USE bool objects_plan(struct sandbox *sandbox, struct error *err);
MUST_USE bool objects_provide_agent(struct sandbox *sandbox, struct error *err);
MUST_USE bool objects_create_network_policy(struct sandbox *sandbox, struct error *err);
MUST_USE bool objects_create_pod(struct sandbox *sandbox, struct error *err);
/* Whether the quota would admit a second such pod. */
bool objects_have_room_for_another(const struct sandbox *sandbox);
/* Takes what the watch has to report. */
void objects_follow_pod(struct sandbox *sandbox);
/* A volume that does not mount, or a runtime that is missing, shows only in an event. */
void objects_read_warning(struct sandbox *sandbox);
/* Hangs up, deletes them, and frees all but the epoll. */
MUST_USE bool objects_release(struct sandbox *sandbox, struct error *err);

/* events.c */
void events_record(const struct sandbox *sandbox);

/* launch.c: one step towards PHASE_TALKING. It sets `retry_ms` to when the next is due. */
MUST_USE bool launch_advance(struct sandbox *sandbox, struct error *err);
/* Whether it is waiting for a quota or a node. */
bool launch_needs_room(const struct sandbox *sandbox);
/* Gives up the run's place in the queue and its claim to hold room. */
void launch_withdraw(struct sandbox *sandbox);

/* offer.c: once the agent has said hello. It also sets the result's enforcement. */
void offer_program(struct sandbox *sandbox);

/* export.c */
MUST_USE bool sandbox_export(struct sandbox *sandbox, struct archive_reader *reader,
                             struct error *err);

/* outcome.c */
struct enforcement pod_enforcement(const struct sandbox *sandbox, const struct wire_hello *hello);
/* As the result will name it. NULL until the pod's status does. */
const char *outcome_runtime(const struct sandbox *sandbox);
void outcome_note_progress(struct sandbox *sandbox);
/* Why the agent stopped or cannot be heard. It may wait a few seconds for the pod's status. */
void outcome_explain_loss(struct sandbox *sandbox, enum upshot upshot, struct error *why);
/* Completes the result, and waits a few seconds for the pod's status where it must. */
void outcome_settle(struct sandbox *sandbox);
