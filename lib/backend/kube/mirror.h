/* The watched objects as last seen, which turns listings and a watch's bytes into events. */
#pragma once

#include "backend/kube/watch.h"

struct kube_mirror {
    /* May wait for room. Failing ends what led to the event. */
    bool (*report)(void *context, enum kube_event_type type, const json_t *object,
                   struct error *err);
    void *context;

    json_t *objects;    /* by uid */
    struct buf version; /* from which to go on watching; empty: list first */
    struct buf line;    /* the start of an event */
};

void mirror_free(struct kube_mirror *mirror);
#define AUTO_MIRROR CLEANUP(mirror_free)

/* Reports what a list from kube_list has, and as deleted what it no longer has. */
MUST_USE bool mirror_take_list(struct kube_mirror *mirror, const json_t *list, struct error *err);
/* Takes any piece of a watch's body. An event that says the version expired empties `version`. */
MUST_USE bool mirror_take_bytes(struct kube_mirror *mirror, struct bytes piece, struct error *err);
