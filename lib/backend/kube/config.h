/* What a kubeconfig's context says, by kubectl's rules. Unknown fields are ignored. */
#pragma once

#include "backend/kube/client.h"
#include "core/json/node.h"

#define KUBE_FILE_MAX (16 * MIB)

struct kube_cluster {
    const char *url; /* with its scheme, and no slash at the end */
    bool is_https;
    const char *host; /* an IPv6 address is in brackets */
    const char *port;
    const char *prefix; /* of every path; may be empty */
    struct bytes ca;    /* PEM; absent: the system's authorities */
    bool skips_verification;
    const char *tls_server_name;
    const char *proxy_url;
    json_t *plugin_config; /* the cluster's extension for credential plugins */
};

enum interaction { INTERACT_NEVER, INTERACT_IF_AVAILABLE, INTERACT_ALWAYS };

struct kube_plugin {
    const char *api_version;
    struct strings argv; /* empty: there is no plugin */
    struct pairs env;
    enum interaction interaction;
    bool wants_cluster;
    const char *install_hint;
};

/* What proves who we are. It is never written to disk. */
struct kube_auth {
    const char *authorization; /* that header's value */
    struct bytes certificate;  /* PEM */
    struct bytes key;
    int64_t expires_unix_ms; /* INT64_MAX: when the server refuses it */
    unsigned serial;         /* counts the renewals, from 1 */
};

struct kube_user {
    struct kube_auth auth;
    const char *token_file; /* read again now and then; it beats the token in `auth` */
    struct kube_plugin plugin;
    struct strings impersonation; /* whole header lines */
};

struct kube_config {
    struct kube_cluster cluster;
    struct kube_user user;
    const char *namespace;
};

/* Finds the files, merges them and picks the context; or takes the pod's own account. */
MUST_USE bool kube_config_load(struct pool *pool, const struct kube_options *options,
                               struct kube_config *out, struct error *err);

/* The steps of that. */

struct kube_config_files {
    struct node *items; /* the root of each */
    size_t count;
};

MUST_USE bool kube_config_add(struct pool *pool, struct kube_config_files *files, const char *path,
                              struct bytes text, struct error *err);
MUST_USE bool kube_config_pick(struct pool *pool, const struct kube_config_files *files,
                               const char *context, struct kube_config *out, struct error *err);

MUST_USE bool kube_cluster_read(struct pool *pool, const struct node *entry,
                                struct kube_cluster *out, struct error *err);
MUST_USE bool kube_cluster_locate(struct pool *pool, const char *url, struct kube_cluster *cluster,
                                  struct error *err);
MUST_USE bool kube_user_read(struct pool *pool, const struct node *entry, struct kube_user *out,
                             struct error *err);

/* As in Go, an empty string is the same as none. */
MUST_USE bool kube_read_text(const struct node *object, const char *key, const char **out,
                             struct error *err);
/* Whether `text` can stand in a header without ending it. */
bool kube_is_header_text(const char *text);
