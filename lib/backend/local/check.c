#include "backend/local/check.h"

#include "backend/local/diagnosis.h"
#include "backend/local/runtime.h"
#include "run/check/probes.h"
#include "run/pool/warm_pool.h"

static void try_limit(struct self_check *checker, const struct probe *probe,
                      enum controller controller, const char *mechanism)
{
    const struct cgroup_host *cgroups = &((const struct local_backend *)checker->backend)->cgroups;
    const char *weakness = cgroups->of[controller]
                               ? NULL
                               : pool_printf(checker->pool, "by no cgroup: %s", cgroups->why_not);
    check_promise(checker, probe, mechanism, weakness, FIX_CGROUPS);
}

static void try_sandbox(struct self_check *checker)
{
    static const struct probe namespaces = {
        "namespaces",
        "test $$ -le 3 && test ! -e /proc/1 && grep -q 'CapEff:.0*$' /proc/self/status",
        .held = probe_succeeded, .promise = "the program is alone and has no privileges"};
    static const struct probe filesystem = {
        "filesystem", "echo >out/a && test ! -e /var/log && test ! -e /etc/shadow && ! mkdir /a",
        .held = probe_succeeded, .promise = "only the workspace can be written"};
    static const struct probe network = {
        "network", "grep -q lo: /proc/net/dev && ! grep -q '^[^I]' /proc/net/route",
        .held = probe_succeeded, .promise = "there is no route out"};

    const struct local_backend *backend = (const struct local_backend *)checker->backend;
    const struct enforcement by = local_enforcement(backend);
    if (!check_promise(checker, &namespaces, "namespace", NULL, NULL))
        return; /* the others would fail for the same cause */
    check_promise(checker, &filesystem, by.filesystem,
                  backend->landlock_abi ? NULL : "the kernel has no Landlock to back that up",
                  "use Linux 5.19 or later, with landlock in its lsm= list");
    check_promise(checker, &network, by.network, NULL, NULL);
    check_promise(checker, &probe_syscalls, by.syscalls, NULL, NULL);
    check_promise(checker, &probe_workspace, "tmpfs", NULL, NULL);
    try_limit(checker, &probe_memory, CONTROLLER_MEMORY, by.memory);
    try_limit(checker, &probe_pids, CONTROLLER_PIDS, by.pids);
    try_limit(checker, &probe_cpu, CONTROLLER_CPU, by.cpu);
}

static void look_for_runtimes(struct self_check *checker)
{
    const struct policy *policy = checker->backend->policy;
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        struct view view = {0};
        struct located_runtime found;
        struct error err;
        view_add_system(checker->pool, &view);
        if (!runtime_locate(checker->pool, runtime, &view, &found, &err))
            check_note_error(checker, runtime->language, GRADE_WEAK, &err);
        else if (found.interpreter && found.warnings.count)
            check_note(checker,
                       (struct check_item){runtime->language, GRADE_WEAK, found.warnings.items[0]});
        else if (found.interpreter)
            check_note(checker,
                       (struct check_item){runtime->language, GRADE_OK, found.interpreter});
    }
}

/* The same probes again, as one finding. What is weak in them has been said already. */
static void try_start(struct self_check *checker, enum start_kind start, const char *promise)
{
    struct self_check again = {checker->pool, checker->backend, checker->policy, .start = start};
    if (start == START_FORKED)
        again.runtime = policy_runtime(checker->backend->policy, "python");
    try_sandbox(&again);
    struct check_item item = {start_kind_names[start], GRADE_OK, promise};
    for (size_t i = again.report.count; i-- > 0;)
        if (again.report.items[i].grade == GRADE_FAILED)
            item = (struct check_item){item.name, GRADE_FAILED, again.report.items[i].detail,
                                       again.report.items[i].fix};
    check_note(checker, item);
}

static void ignore_warning(const char *format, ...)
{
    (void)format;
}

static void try_warm_starts(struct self_check *checker, const char *state_path)
{
    struct state state;
    struct error err;
    if (!state_open(checker->pool, state_path, &state, &err))
        return; /* which is a finding of its own */
    const struct warm_pool_options options = {checker->backend, &state, 1, ignore_warning};
    struct warm_pool *warm = warm_pool_open(checker->pool, &options);
    try_start(checker, START_FORKED, "all that holds for Python forked from a template");
    try_start(checker, START_WARM, "all that holds in a sandbox that was made ahead");
    warm_pool_close(warm);
}

static bool check(struct backend *backend, const char *state_path, bool is_warm, enum format format,
                  struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    struct self_check checker = {&pool, backend};
    if (check_begin(&checker)) {
        try_sandbox(&checker);
        if (is_warm)
            try_warm_starts(&checker, state_path);
    }
    look_for_runtimes(&checker);
    check_policy(&checker, backend->policy);
    check_state(&checker, state_path);
    return check_report(&checker, format, out);
}

bool check_host(struct backend *backend, const char *state_path, enum format format,
                struct buf *out)
{
    return check(backend, state_path, false, format, out);
}

bool check_warm_host(struct backend *backend, const char *state_path, enum format format,
                     struct buf *out)
{
    return check(backend, state_path, true, format, out);
}
