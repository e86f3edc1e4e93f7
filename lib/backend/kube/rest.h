/* Reading and changing objects. Each call blocks, and retries what is safe to retry: throttling and
 * passing conflicts until its deadline, and a connection that fails a few times. The caller owns
 * every value that it is handed. */
#pragma once

#include "backend/kube/client.h"
#include "backend/kube/resource.h"

/* An object that does not exist is no failure: `*object` is NULL. */
MUST_USE bool kube_get(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref,
                       json_t **object, struct error *err);

/* All pages, as one list: {"metadata": {"resourceVersion"}, "items": []}. NULL on failure. */
json_t *kube_list(struct kube *kube, struct kube_wait wait, const struct kube_selector *selector,
                  struct error *err);

/* Creation adds this annotation, by which it knows its own object when an answer was lost. */
#define KUBE_CREATION_ANNOTATION "sbx/creation"

enum kube_effect { KUBE_FOR_REAL, KUBE_DRY_RUN };

struct kube_creation {
    json_t *object;     /* on success: as the server has it, after admission */
    bool is_name_taken; /* on failure: by an object that this call did not make */
    bool may_exist;     /* on failure: a request went out, and what became of it is unknown */
};

/* `manifest` names its kind, its namespace and itself. A field that the server does not know is an
 * error. Never makes two objects. `out` is set on failure too. */
MUST_USE bool kube_create(struct kube *kube, struct kube_wait wait, const json_t *manifest,
                          enum kube_effect effect, struct kube_creation *out, struct error *err);

/* A JSON merge patch; with a metadata.uid it applies to that very object alone. `*object` is the
 * outcome, or NULL if there is no such object. */
MUST_USE bool kube_patch(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref,
                         const json_t *patch, json_t **object, struct error *err);

enum { KUBE_OWN_GRACE = -1 }; /* the object's own grace period */

struct kube_deletion {
    struct kube_ref ref;
    const char *uid; /* another object of the same name is left alone */
    int grace_seconds;
};

/* Asks for the deletion; dependents follow in the background. Success means only that the server
 * accepted, unless `*is_gone` says that the object is no longer there. */
MUST_USE bool kube_delete(struct kube *kube, struct kube_wait wait,
                          const struct kube_deletion *deletion, bool *is_gone, struct error *err);
/* Succeeds once the server no longer has the object. */
MUST_USE bool kube_confirm_gone(struct kube *kube, struct kube_wait wait,
                                const struct kube_deletion *deletion, struct error *err);

struct kube_server_info {
    char version[64];     /* as v1.34.3 */
    int64_t unix_time_ms; /* by the server's clock, rounded down to a second */
};

MUST_USE bool kube_ask_server(struct kube *kube, struct kube_wait wait,
                              struct kube_server_info *out, struct error *err);

struct kube_serving {
    bool is_served;
    char preferred[128]; /* the version of its group that the server prefers; empty: it has none */
};

/* Whether the server has the API version of a kind that a CRD defines. */
MUST_USE bool kube_ask_serving(struct kube *kube, struct kube_wait wait, enum kube_kind kind,
                               struct kube_serving *out, struct error *err);
