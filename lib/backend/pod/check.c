#include "backend/pod/check.h"

#include "backend/kube/rest.h"
#include "backend/pod/manifests.h"
#include "backend/pod/places.h"
#include "core/os/cancel.h"
#include "run/check/probes.h"
#include "run/job/sandbox.h"

const char *fix_by_manifests(struct pool *pool, const struct pod_backend *backend)
{
    return pool_printf(pool,
                       "as an administrator, run sbx-pod --manifests --namespace %s | kubectl "
                       "apply -f -",
                       backend->terms.namespace);
}

static void add_fixes(struct self_check *checker, const struct pod_backend *backend)
{
    const char **fixes = checker->fixes;
    fixes[REASON_FORBIDDEN] = pool_printf(checker->pool, "%s, and use the account sbx-runner",
                                          fix_by_manifests(checker->pool, backend));
    fixes[REASON_CLUSTER_UNREACHABLE] = "name a running cluster with --kubeconfig and --context";
    fixes[REASON_QUOTA] = "raise the policy's kubernetes.quota, and apply --manifests again";
    fixes[REASON_UNSCHEDULABLE] = "add a node, or fit the policy's architectures, node_selector "
                                  "and tolerations to those there are";
    fixes[REASON_IMAGE_PULL] = "fit the policy's image and pull_secrets to what nodes can pull";
    fixes[REASON_RUNTIME_MISSING] = "fit the runtime's image and image_command to each other";
}

static bool reach_server(struct self_check *checker, const struct pod_backend *backend)
{
    struct kube_server_info info;
    struct error err = backend->kube_err;
    if (!backend->kube ||
        !kube_ask_server(backend->kube, kube_within(CHECK_CALL_MS), &info, &err)) {
        check_note_error(checker, "server", GRADE_FAILED, &err);
        return false;
    }
    check_note_ok(checker, "server",
                  pool_printf(checker->pool, "%s at %s", info.version, kube_server(backend->kube)));
    return true;
}

/* Returns whether a pod ran at all. gVisor shows no NoNewPrivs, and cannot start in 16 MiB. */
static bool try_pod(struct self_check *checker)
{
    static const struct probe memory = {
        "memory",
        "dd if=/dev/zero bs=160M count=1 iflag=fullblock | { head -c 1 && sleep 1; }",
        {{[LIMIT_MEMORY] = 64 * MIB}},
        probe_ran_out_of_memory,
        "memory is limited"};
    static const struct probe privileges = {
        "privileges",
        "! grep -q '^Uid:.0' /proc/self/status && grep -q 'CapBnd:.0*$' /proc/self/status && "
        "! grep -q 'NoNewPrivs:.0' /proc/self/status && test ! -e /var/run/secrets/kubernetes.io",
        .held = probe_succeeded, .promise = "the program has no privileges and no token"};
    static const struct probe filesystem = {
        "filesystem", "echo >out/a && grep -q '^[^ ]* / [^ ]* ro[, ]' /proc/mounts && ! mkdir /a",
        .held = probe_succeeded, .promise = "only the workspace can be written"};

    if (!check_promise(checker, &privileges, "pod", NULL, NULL))
        return false;
    check_promise(checker, &filesystem, "pod", NULL, NULL);
    check_promise(checker, &probe_syscalls, "seccomp", NULL, NULL);
    check_promise(checker, &probe_workspace, "tmpfs", NULL, NULL);
    check_promise(checker, &memory, "pod", NULL, NULL);
    check_promise(checker, &probe_pids, "agent", NULL, NULL);
    check_promise(checker, &probe_cpu, "pod", NULL, NULL);
    return true;
}

/* An empty program, as the checker now stands. Only some contracts depend on it, so a failure is a
 * weakness. */
static void try_empty_program(struct self_check *checker, const char *name, const char *detail)
{
    struct request request = {.code = bytes_of(""), .language = "python"};
    if (cancel_cause())
        return;
    if (checker->runtime->image_command.count == 0) {
        request = (struct request){0};
        strings_add(checker->pool, &request.command, "true");
    }
    if (checker->tenant) { /* its namespace admits no more */
        const struct namespace_user user = {
            policy_for_tenant(checker->backend->policy, checker->tenant->id), checker->tenant};
        request.limits.of[LIMIT_CPU_RATE] =
            MIN(CHECK_CPU_MILLIS, places_ceiling(user, LIMIT_CPU_RATE));
    }
    const struct result *result = probe_request(checker, request);
    if (probe_succeeded(result))
        check_note_ok(checker, name, detail);
    else
        check_note_error(checker, name, GRADE_WEAK, &result->ending);
}

static void try_runtimes(struct self_check *checker, const struct policy *policy)
{
    const struct runtime *usual = checker->runtime;
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        checker->runtime = &policy->runtimes.items[i];
        if (checker->runtime->image)
            try_empty_program(checker, checker->runtime->language, checker->runtime->image);
    }
    checker->runtime = usual;
}

/* Each is tried once, as the checker's tenant. */
static void try_classes_of(struct self_check *checker, const struct policy *policy,
                           struct strings *tried)
{
    const enum risk usual = checker->risk;
    for (checker->risk = RISK_LOW; checker->risk < RISK_END; checker->risk++) {
        const char *class = policy->levels[checker->risk].runtime_class;
        if (!class || strings_have(tried, class))
            continue;
        strings_add(checker->pool, tried, class);
        try_empty_program(checker, "kernel",
                          pool_printf(checker->pool, "the RuntimeClass %s runs pods", class));
    }
    checker->risk = usual;
}

static void try_runtime_classes(struct self_check *checker, const struct policy *policy)
{
    struct strings tried = {0};
    if (!policy->levels[checker->risk].runtime_class)
        check_note_weak(checker, "kernel",
                        "pods of high risk get the default runtime, which as a rule "
                        "shares the node's kernel",
                        "install gVisor or Kata, and set risk.high.runtime_class and "
                        "risk.critical.runtime_class");
    try_classes_of(checker, policy, &tried);
    for (size_t i = 0; i < policy->tenants.count; i++) {
        checker->tenant = &policy->tenants.items[i];
        try_classes_of(checker, policy_for_tenant(policy, checker->tenant->id), &tried);
    }
    checker->tenant = NULL;
}

static void try_tenants(struct self_check *checker, const struct policy *policy)
{
    for (size_t i = 0; i < policy->tenants.count; i++) {
        checker->tenant = &policy->tenants.items[i];
        const char *namespace = checker->tenant->place.namespace;
        if (checker->tenant == manifests_owner(policy, namespace))
            try_empty_program(checker, "tenant",
                              pool_printf(checker->pool, "the namespace %s runs pods", namespace));
    }
    checker->tenant = NULL;
}

bool check_spec(const struct self_check *checker, const struct pod_backend *backend,
                struct pod_spec *out, struct error *err)
{
    struct job job;
    if (!probe_job(checker, (struct request){.code = bytes_of("")}, &job)) {
        *err = job.result->ending;
        return false;
    }
    const struct sandbox_spec spec = sandbox_spec_for(&job.request, job.authority);
    const struct sandbox_owner owner = {job.state_id, job.request.identity.execution_id};
    return pod_spec_plan(job.pool, &backend->terms, &spec, out, err) &&
           pod_spec_fill(job.pool, out, &spec, &owner, err);
}

static void try_guards(struct self_check *checker, const struct pod_backend *backend)
{
    struct pod_spec spec;
    struct error err;
    if (!check_spec(checker, backend, &spec, &err)) {
        check_note_error(checker, "admission", GRADE_FAILED, &err);
        return;
    }
    check_network(checker, backend, &spec);
    check_admission(checker, backend, &spec);
}

/* Probes run in the image for Python, since the network's need it, and as pods of high risk do. */
static void try_promises(struct self_check *checker, const struct pod_backend *backend)
{
    const struct policy *policy = backend->terms.policy;
    const struct runtime *python = policy_runtime(policy, "python");
    const struct runtime bare = {python->language, .image = python->image};
    for (size_t i = RISK_LOW; i < RISK_END; i++) {
        struct limits *defaults = &checker->policy.levels[i].defaults;
        *defaults = checker->policy.levels[RISK_HIGH].defaults;
        defaults->of[LIMIT_CPU_RATE] = CHECK_CPU_MILLIS;
        defaults->of[LIMIT_MEMORY] = CHECK_MEMORY_BYTES;
    }
    checker->risk = RISK_HIGH;
    checker->runtime = &bare;
    const bool has_run = try_pod(checker);
    checker->runtime = python;
    if (!has_run || cancel_cause())
        return; /* the others would fail for the same cause */
    try_guards(checker, backend);
    try_runtime_classes(checker, policy);
    try_tenants(checker, policy);
    try_runtimes(checker, policy);
}

bool check_cluster(struct backend *base, const char *state_path, enum format format,
                   struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    struct self_check checker = {&pool, base};
    const struct pod_backend *backend = (const struct pod_backend *)base;
    add_fixes(&checker, backend);
    check_policy(&checker, backend->terms.policy);
    check_state(&checker, state_path);
    if (checker.state_id && check_begin(&checker) && reach_server(&checker, backend) &&
        check_permissions(&checker, backend) && check_controller(&checker, backend))
        try_promises(&checker, backend);
    if (cancel_cause())
        check_note(&checker, (struct check_item){"check", GRADE_FAILED, "it was cancelled"});
    return check_report(&checker, format, out);
}
