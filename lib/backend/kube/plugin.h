/* Credential plugins: programs that a kubeconfig names, which print an ExecCredential. */
#pragma once

#include "backend/kube/config.h"
#include "backend/kube/wait.h"

struct kube_lease {
    struct kube_auth auth;
    int64_t expires_unix_ms; /* INT64_MAX: when the server refuses it */
};

MUST_USE bool kube_plugin_run(struct pool *pool, const struct kube_config *config,
                              const struct wait_limit *wait, struct kube_lease *out,
                              struct error *err);
MUST_USE bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                                struct kube_lease *out, struct error *err);
