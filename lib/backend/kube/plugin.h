/* Credential plugins: programs that a kubeconfig names, which print an ExecCredential. */
#pragma once

#include "backend/kube/config.h"

MUST_USE bool kube_plugin_run(struct pool *pool, const struct kube_config *config,
                              const struct kube_wait *wait, struct kube_auth *out,
                              struct error *err);
MUST_USE bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                                struct kube_auth *out, struct error *err);
