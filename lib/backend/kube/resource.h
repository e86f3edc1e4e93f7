/* The kinds of object that sbx deals with, and where the API keeps them. */
#pragma once

#include "core/json/json.h"

enum kube_kind {
    KUBE_POD,
    KUBE_CONFIG_MAP,
    KUBE_SERVICE_ACCOUNT,
    KUBE_EVENT,
    KUBE_NETWORK_POLICY,
    KUBE_RESOURCE_QUOTA,
    KUBE_SANDBOX,       /* Agent Sandbox's, which not every cluster has */
    KUBE_ACCESS_REVIEW, /* SelfSubjectAccessReview: created without a name, and never stored */
    KUBE_KIND_COUNT,
};

struct kube_resource {
    const char *api_version;
    const char *kind;
    const char *plural;
};

extern const struct kube_resource kube_resources[KUBE_KIND_COUNT];

/* One object. */
struct kube_ref {
    enum kube_kind kind;
    const char *namespace; /* NULL for a kind that has none */
    const char *name;
};

/* Several. */
struct kube_selector {
    enum kube_kind kind;
    const char *namespace; /* NULL: all of them */
    const char *labels;    /* as "a=b,c"; may be NULL */
    const char *fields;    /* as "metadata.name=x"; may be NULL */
};

/* What is at a path such as "status.podIPs.0.ip", or NULL. The second takes only a string. */
json_t *kube_field(const json_t *object, const char *path);
const char *kube_text(const json_t *object, const char *path);
/* A string of the object's metadata, such as "uid", or NULL. */
const char *kube_metadata(const json_t *object, const char *key);
/* The uid of the object's controlling owner, if that is of this kind; otherwise NULL. */
const char *kube_controller_uid(const json_t *object, enum kube_kind kind);
bool kube_has_item(const json_t *list, const json_t *value);
/* The first item that has the text `wanted` at `path`, or NULL. */
const json_t *kube_find(const json_t *list, const char *path, const char *wanted);

/* A whole number with one of Kubernetes' suffixes, in thousandths; else -1. */
int64_t kube_thousandths(const json_t *amount);

/* Where a manifest says that it belongs. The strings are the manifest's. */
MUST_USE bool kube_ref_of(const json_t *object, struct kube_ref *out, struct error *err);

/* These append to a URL's path. */
MUST_USE bool kube_add_path(struct buf *path, const struct kube_ref *ref, struct error *err);
MUST_USE bool kube_add_selection(struct buf *path, const struct kube_selector *selector,
                                 struct error *err);
/* Adds nothing for a NULL value. */
void kube_add_parameter(struct buf *path, const char *name, const char *value);
