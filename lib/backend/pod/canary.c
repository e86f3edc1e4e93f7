/* --check: whether a cluster enforces NetworkPolicies. One pod calls another, each behind its own,
 * and neither has the agent or its filter. The only target is that canary, at the address that the
 * API server gives for it. */
#include "backend/kube/rest.h"
#include "backend/pod/check.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"

enum { PORT = 8080, EXIT_BLOCKED = 3, START_MS = 60000, RETRY_MS = 200 };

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
    struct pool pool;
    struct kube *kube;
    const struct strings *python;
    struct {
        struct kube_deletion *items;
        size_t count;
    } made;
};

static bool create(struct trial *trial, const json_t *manifest, struct error *err)
{
    struct kube_deletion deletion = {0};
    struct kube_creation creation;
    if (!kube_ref_of(manifest, &deletion.ref, err) ||
        !kube_create(trial->kube, kube_despite_cancel(CHECK_CALL_MS), manifest, KUBE_FOR_REAL,
                     &creation, err))
        return false;
    deletion.uid = kube_metadata(doc_keep(&trial->pool, creation.object), "uid");
    POOL_PUSH(&trial->pool, &trial->made, deletion);
    return true;
}

static bool start(struct trial *trial, const struct pod_spec *spec, const char *code,
                  const char *argument, struct error *err)
{
    struct strings command = {0};
    strings_add_all(&trial->pool, &command, trial->python);
    strings_add(&trial->pool, &command, "-c");
    strings_add(&trial->pool, &command, code);
    strings_add(&trial->pool, &command, argument);
    put_strings(kube_field(spec->pod, "spec.containers.0"), "command", &command);
    return create(trial, spec->network_policy, err) && create(trial, spec->pod, err);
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
    for (const struct kube_wait wait = kube_within(START_MS); steady_ms() < wait.deadline_ms;) {
        json_auto_t *pod = NULL;
        if (!kube_get(trial->kube, wait, &ref, &pod, err))
            return NULL;
        if (is_there(pod))
            return doc_keep(&trial->pool, json_incref(pod));
        if (status_is_fatal(pod, !pod, err))
            return NULL;
        cancel_poll(NULL, 0, RETRY_MS);
    }
    error_set(err, REASON_UNSCHEDULABLE, "the pod %s did not start in time", spec->name);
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

bool canary_try(struct kube *kube, const struct pod_spec specs[2], const struct strings *python,
                bool *is_blocked, struct error *err)
{
    struct trial trial = {.kube = kube, .python = python};
    bool ok = call(&trial, &specs[0], &specs[1], is_blocked, err);
    for (size_t i = trial.made.count; i-- > 0;) {
        const struct kube_deletion *made = &trial.made.items[i];
        if (!kube_delete(kube, kube_despite_cancel(CHECK_CALL_MS), made, &(bool){false}, err))
            ok = fail_in(err, "%s may be left", made->ref.name);
    }
    pool_free(&trial.pool);
    return ok;
}
