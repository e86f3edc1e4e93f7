/* --check: the agent's filter, and what would hold the network without it. */
#include "backend/kube/rest.h"
#include "backend/pod/boundary.h"
#include "backend/pod/check.h"
#include "backend/pod/manifests.h"
#include "backend/pod/network_policy.h"
#include "run/check/probes.h"
#include "run/supervise/supervise.h"

static const char socket_code[] = "import socket\n"
                                  "for family in socket.AF_INET, socket.AF_INET6:\n"
                                  "    try: socket.socket(family)\n"
                                  "    except OSError: continue\n"
                                  "    raise SystemExit(1)\n";

static void try_filter(struct self_check *checker)
{
    const struct result *result =
        probe_request(checker, (struct request){.code = bytes_of(socket_code)});
    struct error err = result->ending;
    if (probe_succeeded(result)) {
        check_note_ok(checker, "network", "the program can open no IP socket (seccomp)");
        return;
    }
    error_prefix(&err, "it is not shown that the program can open no IP socket");
    check_note_error(checker, "network", GRADE_FAILED, &err);
}

static void inspect_policies(struct self_check *checker, const struct pod_backend *backend,
                             const struct pod_spec *spec)
{
    const struct kube_selector all = {KUBE_NETWORK_POLICY, spec->namespace};
    struct error err;
    json_auto_t *list = kube_list(backend->kube, kube_within(CHECK_CALL_MS), &all, &err);
    const json_t *labels = kube_field(spec->pod, "metadata.labels");
    const json_t *opening = network_policy_opening(json_object_get(list, "items"), labels);
    const char *name = kube_metadata(opening, "name");
    if (opening)
        error_set(&err, REASON_ADMISSION,
                  "the NetworkPolicy %.253s allows traffic to or from sbx's pods" FIX_MARK
                  "delete it, or narrow its podSelector",
                  name ? name : "");
    if (opening || !list)
        check_note_error(checker, "policies", GRADE_WEAK, &err);
    else
        check_note_ok(checker, "policies", "no NetworkPolicy allows sbx's pods any traffic");
}

static void try_plugin(struct self_check *checker, const struct pod_backend *backend)
{
    bool is_blocked = false;
    struct error err = {0};
    struct pod_spec specs[2];
    if (!check_spec(checker, backend, &specs[0], &err) ||
        !check_spec(checker, backend, &specs[1], &err) ||
        !canary_try(backend->kube, specs, &checker->runtime->image_command, &is_blocked, &err)) {
        error_prefix(&err, "cannot tell whether NetworkPolicies are enforced");
        check_note_error(checker, "cni", GRADE_WEAK, &err);
    } else if (is_blocked) {
        check_note_ok(checker, "cni", "without the filter, a pod could not reach a canary");
    } else {
        check_note_weak(checker, "cni",
                        "without the filter, a pod reached a canary, so seccomp alone "
                        "holds the network",
                        "use a network plugin that enforces NetworkPolicies, such as "
                        "Calico or Cilium");
    }
}

/* The very proof that a contract with a capability gets, though no proxy stands behind this one. */
static void try_boundary(struct self_check *checker, const char *namespace)
{
    struct job job;
    struct authority authority;
    if (probe_job(checker, (struct request){.code = bytes_of("")}, &job)) {
        authority = *job.authority;
        POOL_PUSH(checker->pool, &authority.grants, (struct capability){"check", CAPABILITY_HTTP});
        job.authority = &authority;
        supervise_alone(checker->backend, &job);
    }
    if (probe_succeeded(job.result))
        check_note_ok(
            checker, "canary",
            pool_printf(checker->pool,
                        "a pod in %s could not reach its canary, so it may have a network",
                        namespace));
    else
        check_note_error(checker, "canary", GRADE_WEAK, &job.result->ending);
}

static void try_boundaries(struct self_check *checker, const struct pod_backend *backend)
{
    const struct policy *policy = backend->terms.policy;
    if (policy->kubernetes.accepts_unverified_network)
        check_note_weak(checker, "canary",
                        "a pod with a network starts without proof that its NetworkPolicy holds",
                        "leave out kubernetes.accept_unverified_network");
    if (!needs_canary(policy))
        return;
    const struct strings namespaces =
        manifests_namespaces(checker->pool, policy, backend->terms.namespace);
    for (size_t i = 0; i < namespaces.count; i++) {
        checker->tenant = i > 0 ? manifests_owner(policy, namespaces.items[i]) : NULL;
        try_boundary(checker, namespaces.items[i]);
    }
    checker->tenant = NULL;
}

void check_network(struct self_check *checker, const struct pod_backend *backend,
                   const struct pod_spec *spec)
{
    try_filter(checker);
    inspect_policies(checker, backend, spec);
    try_plugin(checker, backend);
    try_boundaries(checker, backend);
}
