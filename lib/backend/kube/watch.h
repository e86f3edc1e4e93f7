/* Following objects as they change. No call here waits for the cluster: a thread lists, watches,
 * and starts over after a clean end, a silence or an expired version, until the watch is closed. */
#pragma once

#include "backend/kube/client.h"
#include "backend/kube/resource.h"

enum kube_event_type {
    KUBE_CHANGED, /* `object` is new, has changed, or was listed again */
    KUBE_DELETED, /* `object` is as it was last seen */
    KUBE_SYNCED,  /* a listing is complete: what was not reported does not exist */
    KUBE_TROUBLE, /* `error` says why nothing is known for now; KUBE_SYNCED follows if it passes */
};

struct kube_event {
    enum kube_event_type type;
    json_t *object;
    struct error error;
};

struct kube_watch;

/* Both copy their arguments. NULL on failure. */
struct kube_watch *kube_watch_all(struct kube *kube, const struct kube_selector *selector,
                                  struct error *err);
struct kube_watch *kube_watch_one(struct kube *kube, const struct kube_ref *ref, struct error *err);

/* Readable while an event waits. */
int kube_watch_fd(const struct kube_watch *watch);
/* NULL when none waits. The event lasts until the next call; json_incref keeps its object. */
const struct kube_event *kube_watch_next(struct kube_watch *watch);

void kube_watch_close(struct kube_watch **watch);
#define AUTO_WATCH CLEANUP(kube_watch_close)
