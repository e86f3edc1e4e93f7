/* Following one object as it changes. No call here waits for the cluster: a thread lists, watches,
 * and starts over after a clean end, a silence or an expired version, until the watch is closed. */
#pragma once

#include "backend/kube/client.h"
#include "backend/kube/resource.h"

struct kube_watch_state {
    json_t *object;       /* as last seen, or NULL; the thread shares it, so never change it */
    bool is_gone;         /* it was deleted, or another object has its name */
    struct error trouble; /* why nothing is known for now; otherwise REASON_NONE */
};

struct kube_watch;

/* Copies its arguments. NULL on failure. */
struct kube_watch *kube_watch_open(struct kube *kube, const struct kube_ref *ref, const char *uid,
                                   struct error *err);
/* Readable while there may be news. */
int kube_watch_fd(const struct kube_watch *watch);
/* Brings `state` up to date. It starts zeroed, and holds a reference to its object. */
void kube_watch_update(struct kube_watch *watch, struct kube_watch_state *state);
void kube_watch_close(struct kube_watch **watch);
#define AUTO_WATCH CLEANUP(kube_watch_close)

/* The thread's parser of a watch's body. */
struct watch_parser {
    const char *uid;
    struct kube_watch_state state;
    struct buf version; /* from which to go on watching; empty: list first */
    struct buf line;    /* the start of an event */
};

/* Takes any piece of the body. */
MUST_USE bool watch_parse(struct watch_parser *parser, struct bytes piece, struct error *err);
void watch_parser_free(struct watch_parser *parser);
