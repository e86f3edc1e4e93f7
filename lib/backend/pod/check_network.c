/* --check: the agent's filter, and what would hold the network without it. */
#include "backend/kube/rest.h"
#include "backend/pod/boundary.h"
#include "backend/pod/check.h"
#include "backend/pod/manifests.h"
#include "backend/pod/network_policy.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/check/probes.h"
#include "run/supervise/supervise.h"

/* It fails if it gets a socket that is not bound to lo, or can unbind one. */
static const char socket_code[] = "from socket import *\n"
                                  "for family in AF_INET, AF_INET6:\n"
                                  "    for kind in SOCK_STREAM, SOCK_DGRAM:\n"
                                  "        try: made = socket(family, kind)\n"
                                  "        except OSError: continue\n"
                                  "        try: made.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'')\n"
                                  "        except OSError: pass\n"
                                  "        if made.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16) != "
                                  "b'lo\\0': raise SystemExit(1)\n";

static void try_filter(struct self_check *checker)
{
    const struct result *result =
        probe_request(checker, (struct request){.code = bytes_of(socket_code)});
    struct error err = result->ending;
    if (probe_succeeded(result)) {
        check_note_ok(checker, "network",
                      "the program can open no IP socket but for loopback (seccomp)");
        return;
    }
    error_prefix(&err, "it is not shown that the program can open no IP socket but for loopback");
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

enum { PORT = 8080, EXIT_BLOCKED = 3, START_MS = 60000, RETRY_MS = 200 };

/* To see whether a cluster enforces NetworkPolicies, one pod calls another, each behind its own,
 * and neither has the agent or its filter. The only target is that canary, at the address that the
 * API server gives for it. */
static const char canary_code[] =
    "import socket\n"
    "both = socket.has_dualstack_ipv6()\n"
    "family = socket.AF_INET6 if both else socket.AF_INET\n"
    "server = socket.create_server(('', 8080), family=family, dualstack_ipv6=both)\n"
    "while True: server.accept()[0].close()\n";

static const char caller_code[] =
    "import socket, sys\n"
    "caller = socket.socket(socket.AF_INET6 if ':' in sys.argv[1] else socket.AF_INET)\n"
    "caller.settimeout(3)\n"
    "sys.exit(3 if caller.connect_ex((sys.argv[1], 8080)) else 0)\n";

struct trial {
    struct pool *pool;
    struct kube *kube;
    const struct strings *python;
    struct kube_deletions made;
};

static bool create(struct trial *trial, const json_t *manifest, struct error *err)
{
    struct kube_deletion deletion = {0};
    struct kube_creation creation;
    if (!kube_ref_of(manifest, &deletion.ref, err) ||
        !kube_create(trial->kube, kube_despite_cancel(CHECK_CALL_MS), manifest, KUBE_FOR_REAL,
                     &creation, err))
        return false;
    deletion.uid = kube_metadata(doc_keep(trial->pool, creation.object), "uid");
    POOL_PUSH(trial->pool, &trial->made, deletion);
    return true;
}

static bool start(struct trial *trial, const struct pod_spec *spec, const char *code,
                  const char *argument, struct error *err)
{
    struct strings command = {0};
    strings_add_all(trial->pool, &command, trial->python);
    strings_add(trial->pool, &command, "-c");
    strings_add(trial->pool, &command, code);
    strings_add(trial->pool, &command, argument);
    put_strings(kube_field(spec->pod, "spec.containers.0"), "command", &command);
    return create(trial, spec->network_policy, err) &&
           (spec->is_controlled
                ? check_make_sandbox(trial->pool, trial->kube, spec, spec->pod, &trial->made, err)
                : create(trial, spec->pod, err));
}

static bool is_listening(const json_t *pod)
{
    return json_is_true(kube_field(pod, "status.containerStatuses.0.ready")) &&
           kube_text(pod, "status.podIP");
}

static const json_t *exit_code_of(const json_t *pod)
{
    return kube_field(pod, "status.containerStatuses.0.state.terminated.exitCode");
}

static bool has_answered(const json_t *pod)
{
    const json_int_t code = json_integer_value(exit_code_of(pod));
    return exit_code_of(pod) && (code == 0 || code == EXIT_BLOCKED);
}

/* The pod, kept in the pool, once `is_there` holds of it. NULL on failure. */
static const json_t *await(struct trial *trial, const struct pod_spec *spec,
                           bool (*is_there)(const json_t *pod), struct error *err)
{
    const struct kube_ref ref = {KUBE_POD, spec->namespace, spec->name};
    bool has_node = false;
    for (const struct kube_wait wait = kube_within(START_MS); steady_ms() < wait.deadline_ms;) {
        json_auto_t *pod = NULL;
        if (!kube_get(trial->kube, wait, &ref, &pod, err))
            return NULL;
        if (is_there(pod))
            return doc_keep(trial->pool, json_incref(pod));
        if (status_is_fatal(pod, !pod, err))
            return NULL;
        has_node = kube_text(pod, "spec.nodeName") != NULL;
        cancel_poll(NULL, 0, RETRY_MS);
    }
    if (has_node)
        error_set(err, REASON_WALL_CLOCK, "the pod %s did not start, or its network did not work",
                  spec->name);
    else
        error_set(err, REASON_UNSCHEDULABLE, "the pod %s got no node in time", spec->name);
    return NULL;
}

/* The kubelet's probe, which no NetworkPolicy stops, shows the canary alive before and after. */
static bool call(struct trial *trial, const struct pod_spec *canary, const struct pod_spec *caller,
                 bool *is_blocked, struct error *err)
{
    put(kube_field(canary->pod, "spec.containers.0"), "readinessProbe",
        json_pack("{s{si}sisi}", "tcpSocket", "port", PORT, "periodSeconds", 1, "failureThreshold",
                  1));
    const json_t *pod =
        start(trial, canary, canary_code, "", err) ? await(trial, canary, is_listening, err) : NULL;
    if (!pod || !start(trial, caller, caller_code, kube_text(pod, "status.podIP"), err))
        return false;
    pod = await(trial, caller, has_answered, err);
    *is_blocked = json_integer_value(exit_code_of(pod)) == EXIT_BLOCKED;
    return pod && await(trial, canary, is_listening, err);
}

static bool call_and_clean_up(struct self_check *checker, const struct pod_backend *backend,
                              bool *is_blocked, struct error *err)
{
    struct trial trial = {checker->pool, backend->kube, &checker->runtime->image_command};
    struct pod_spec canary;
    struct pod_spec caller;
    const bool ok = check_spec(checker, backend, &canary, err) &&
                    check_spec(checker, backend, &caller, err) &&
                    call(&trial, &canary, &caller, is_blocked, err);
    return check_remove(trial.kube, &trial.made, err) && ok;
}

static void try_plugin(struct self_check *checker, const struct pod_backend *backend)
{
    bool is_blocked = false;
    struct error err = {0};
    if (!call_and_clean_up(checker, backend, &is_blocked, &err)) {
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

static void note_unverified(struct self_check *checker, const char *field)
{
    check_note_weak(checker, "canary",
                    "a pod with a network starts without proof that its NetworkPolicy holds",
                    pool_printf(checker->pool, "leave out %s.accept_unverified_network", field));
}

static void try_boundaries(struct self_check *checker, const struct pod_backend *backend)
{
    const struct policy *policy = backend->terms.policy;
    if (policy->kubernetes.accepts_unverified_network)
        note_unverified(checker, "kubernetes");
    for (size_t i = 0; !policy->kubernetes.accepts_unverified_network && i < policy->tenants.count;
         i++) {
        const char *id = policy->tenants.items[i].id;
        if (policy_for_tenant(policy, id)->kubernetes.accepts_unverified_network)
            note_unverified(checker, pool_printf(checker->pool, "tenants.%s.kubernetes", id));
    }
    const struct strings namespaces =
        manifests_namespaces(checker->pool, policy, backend->terms.namespace);
    for (size_t i = 0; i < namespaces.count; i++) {
        checker->tenant = i > 0 ? manifests_owner(policy, namespaces.items[i]) : NULL;
        if (needs_canary(checker->tenant ? policy_for_tenant(policy, checker->tenant->id) : policy))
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
