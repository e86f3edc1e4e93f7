#include "local/check.h"

#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/text.h"
#include "exec/supervise.h"
#include "local/cure.h"
#include "local/runtime.h"
#include "state/state.h"

enum grade { GRADE_OK, GRADE_WEAK, GRADE_FAILED };
static const char *const grade_names[] = {"ok", "weak", "failed"};

struct finding {
    const char *name;
    enum grade grade;
    const char *detail;
    const char *cure;
};

struct checker {
    struct pool *pool;
    const struct backend *backend;
    struct policy policy; /* the built-in one: the operator's may have no tenant to run probes as */
    struct {
        struct finding *items;
        size_t count;
    } findings;
};

struct probe {
    const char *name;
    const char *script; /* bounded, so that it does no harm where the limit fails */
    struct limits limits;
    bool (*held)(const struct result *result);
    const char *promise;
};

static void note(struct checker *checker, struct finding finding)
{
    POOL_PUSH(checker->pool, &checker->findings, finding);
}

static void note_error(struct checker *checker, const char *name, enum grade grade,
                       const struct error *err)
{
    char *detail = pool_strdup(checker->pool, err->message);
    char *mark = strstr(detail, CURE_MARK);
    if (mark)
        *mark = '\0';
    note(checker, (struct finding){name, grade, detail, mark ? mark + strlen(CURE_MARK) : NULL});
}

/* Probes are not contracts that anyone sealed, so they leave no record. */
static struct result run_probe(const struct checker *checker, const struct probe *probe)
{
    struct pool *pool = checker->pool;
    const struct backend *backend = checker->backend;
    struct result result = result_new((struct identity){0});
    struct contract contract = {.request = {.limits = probe->limits}};
    struct authority authority;
    const struct job job = {pool, &contract, &authority, &result};
    strings_add(pool, &contract.request.command, "/bin/sh");
    strings_add(pool, &contract.request.command, "-c");
    strings_add(pool, &contract.request.command, probe->script);
    if (!request_complete(pool, &checker->policy, &contract.request, &result.ending) ||
        !authority_derive(pool, &checker->policy, &contract.request, &authority, &result.ending))
        return result;

    struct sandbox *sandbox =
        backend->prepare(backend->site, &job, &(struct pairs){0}, &result.ending);
    if (!sandbox)
        return result;
    struct streams streams;
    struct error cleanup_err;
    supervise(backend, sandbox, &job, &RELAY_NONE, &streams, &cleanup_err);
    (void)!streams_close(&streams, &job);
    if (result.is_cleanup_pending)
        result.ending = cleanup_err;
    return result;
}

static bool succeeded(const struct result *result)
{
    return result_status(result) == STATUS_SUCCEEDED;
}

static bool ran_out_of_memory(const struct result *result)
{
    return result->ending.reason == REASON_MEMORY;
}

static bool was_denied(const struct result *result)
{
    return result->denials.count > 0;
}

static bool was_slowed(const struct result *result)
{
    return result->ending.reason == REASON_WALL_CLOCK &&
           result->usage.cpu_ms < result->timings.run_ms / 2;
}

/* Returns whether the probe ran at all. */
static bool try_promise(struct checker *checker, const struct probe *probe, const char *mechanism,
                        const char *weakness, const char *cure)
{
    struct result result = run_probe(checker, probe);
    if (!probe->held(&result)) {
        if (result.started_at_ms)
            error_prefix(&result.ending, "it is not so that %s", probe->promise);
        note_error(checker, probe->name, GRADE_FAILED, &result.ending);
        return result.started_at_ms != 0;
    }
    const char *detail = pool_printf(checker->pool, "%s (%s)%s%s", probe->promise, mechanism,
                                     weakness ? ", but " : "", weakness ? weakness : "");
    note(checker, (struct finding){probe->name, weakness ? GRADE_WEAK : GRADE_OK, detail,
                                   weakness ? cure : NULL});
    return true;
}

static void try_limit(struct checker *checker, const struct probe *probe,
                      enum controller controller, const char *mechanism)
{
    const struct cgroup_host *cgroups = &checker->backend->site->cgroups;
    const char *weakness = cgroups->of[controller]
                               ? NULL
                               : pool_printf(checker->pool, "by no cgroup: %s", cgroups->why_not);
    try_promise(checker, probe, mechanism, weakness, CURE_CGROUPS);
}

static void try_sandbox(struct checker *checker)
{
    static const struct probe namespaces = {
        "namespaces", "test $$ = 2 && test ! -e /proc/1 && grep -q 'CapEff:.0*$' /proc/self/status",
        .held = succeeded, .promise = "the program is alone and has no privileges"};
    static const struct probe filesystem = {
        "filesystem", "echo >out/a && test ! -e /root && test ! -e /etc/shadow && ! mkdir /a",
        .held = succeeded, .promise = "only the workspace can be written"};
    static const struct probe network = {
        "network", "grep -q lo: /proc/net/dev && ! grep -q '^[^I]' /proc/net/route",
        .held = succeeded, .promise = "there is no route out"};
    static const struct probe syscalls = {"syscalls", "grep -q 'Seccomp:.2' /proc/self/status",
                                          .held = succeeded,
                                          .promise = "system calls are filtered"};
    static const struct probe workspace = {"workspace",
                                           "head -c 2000000 /dev/zero >a",
                                           {{[LIMIT_WORKSPACE_BYTES] = MIB}},
                                           was_denied,
                                           "writable space is limited"};
    static const struct probe memory = {
        "memory",
        "a=$(head -c 40000000 /dev/zero | tr '\\0' a); sleep 1; echo ${#a}",
        {{[LIMIT_MEMORY] = 16 * MIB}},
        ran_out_of_memory,
        "memory is limited"};
    static const struct probe pids = {"pids",
                                      "for i in 1 2 3 4 5 6; do sleep 1 & done",
                                      {{[LIMIT_PIDS] = 4}},
                                      was_denied,
                                      "processes are limited"};
    static const struct probe cpu = {"cpu",
                                     "while :; do :; done",
                                     {{[LIMIT_WALL_CLOCK] = 400, [LIMIT_CPU_RATE] = 100}},
                                     was_slowed,
                                     "time and the CPU rate are limited"};

    const struct site *site = checker->backend->site;
    const struct enforcement by = local_enforcement(site);
    if (!try_promise(checker, &namespaces, "namespace", NULL, NULL))
        return; /* the others would fail for the same cause */
    try_promise(checker, &filesystem, by.filesystem,
                site->landlock_abi ? NULL : "the kernel has no Landlock to back that up",
                "use Linux 5.19 or later, with landlock in its lsm= list");
    try_promise(checker, &network, by.network, NULL, NULL);
    try_promise(checker, &syscalls, by.syscalls, NULL, NULL);
    try_promise(checker, &workspace, "tmpfs", NULL, NULL);
    try_limit(checker, &memory, CONTROLLER_MEMORY, by.memory);
    try_limit(checker, &pids, CONTROLLER_PIDS, by.pids);
    try_limit(checker, &cpu, CONTROLLER_CPU, by.cpu);
}

static void look_for_runtimes(struct checker *checker)
{
    const struct policy *policy = checker->backend->site->policy;
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        struct view view = {0};
        struct located_runtime found;
        struct error err;
        view_add_system(checker->pool, &view);
        if (!runtime_locate(checker->pool, runtime, &view, &found, &err))
            note_error(checker, runtime->language, GRADE_WEAK, &err);
        else if (found.interpreter)
            note(checker, (struct finding){runtime->language, GRADE_OK, found.interpreter});
    }
}

static void try_state(struct checker *checker, const char *path)
{
    struct state state;
    struct error err;
    if (state_open(checker->pool, path, &state, &err) &&
        (faccessat(state.fd, ".", W_OK, 0) == 0 ||
         fail_errno(&err, REASON_STATE, "cannot write to %s", state.path)))
        note(checker, (struct finding){"state", GRADE_OK, state.path});
    else
        note_error(checker, "state", GRADE_FAILED, &err);
}

static void add_text(struct buf *out, const struct checker *checker)
{
    for (size_t i = 0; i < checker->findings.count; i++) {
        const struct finding *finding = &checker->findings.items[i];
        buf_printf(out, "%-7s%-12s", grade_names[finding->grade], finding->name);
        text_add_escaped(out, bytes_of(finding->detail), ESCAPE_LINE_BREAKS);
        if (finding->cure)
            buf_printf(out, "\n%19scure: %s", "", finding->cure);
        buf_add_char(out, '\n');
    }
}

static void add_json(struct buf *out, const struct checker *checker, bool ok)
{
    json_auto_t *doc = doc_new("check");
    put(doc, "ok", json_boolean(ok));
    json_t *checks = put_array(doc, "checks");
    for (size_t i = 0; i < checker->findings.count; i++) {
        const struct finding *finding = &checker->findings.items[i];
        json_t *check = append_object(checks);
        put_text(check, "name", finding->name);
        put_text(check, "status", grade_names[finding->grade]);
        put_text(check, "detail", finding->detail);
        put_text(check, "cure", finding->cure);
    }
    doc_add_line(out, doc);
}

bool check_host(const struct backend *backend, const char *state_path, enum format format,
                struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    struct checker checker = {&pool, backend};
    struct error err;
    if (cancel_install(-1, &err) &&
        policy_parse(&pool, (struct bytes){0}, "/", &checker.policy, &err))
        try_sandbox(&checker);
    else
        note_error(&checker, "namespaces", GRADE_FAILED, &err);
    look_for_runtimes(&checker);
    try_state(&checker, state_path);

    bool ok = true;
    for (size_t i = 0; i < checker.findings.count; i++)
        ok &= checker.findings.items[i].grade != GRADE_FAILED;
    if (format == FORMAT_JSON)
        add_json(out, &checker, ok);
    else
        add_text(out, &checker);
    return ok;
}
