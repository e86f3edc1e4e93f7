/* The back end's calls. All happens in the caller's thread: one epoll descriptor stands for the
 * stream, the watch and the pipes. A request to the API server blocks, but none is made while a
 * program runs. */
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>

#include "backend/pod/agent_sandbox.h"
#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"

static struct sandbox *plan(struct backend *base, struct pool *pool,
                            const struct sandbox_spec *spec, struct error *err)
{
    struct pod_backend *backend = (struct pod_backend *)base;
    struct pod_sandbox *sandbox = pool_alloc(pool, 1, sizeof *sandbox);
    *sandbox = (struct pod_sandbox){
        .base = {base, pool, *spec, .events = -1},
        .backend = backend,
        .connection = connection_new((const int[]){-1, -1, -1}),
    };
    struct pod_spec *pod = &sandbox->spec;
    if (!pod_spec_plan(pool, &backend->terms, spec, pod, err))
        return NULL;
    sandbox->base.name = pool_printf(pool, "%s/%s", pod->namespace, pod->name);
    /* A live session is tied to one name, whichever language starts its pod. */
    const struct runtime *python =
        spec->is_live ? policy_runtime(spec->authority.policy, "python") : NULL;
    sandbox->base.runtime = python && python->image ? python->image : pod->image;
    sandbox->base.arch = pod->arch;
    sandbox->base.kind = pod->kind;
    sandbox->base.search_path = delivery_search_path(pool, pod->runtime);
    sandbox->live.has_had_ip_sockets = spec->is_live && needs_boundary(&spec->authority);
    sandbox->base.quota = pod->namespace;
    sandbox->base.enforcement =
        pod_enforcement(sandbox, &(struct wire_hello){.has_task_limit = true});
    return backend->options.is_dry_run || objects_plan(sandbox, err) ? &sandbox->base : NULL;
}

static json_t *describe(struct sandbox *base, struct error *err)
{
    struct pod_spec *pod = &pod_sandbox_of(base)->spec;
    if (!pod_spec_fill(base->pool, pod, &base->spec, &base->owner, err))
        return NULL;
    json_t *last = pod->is_controlled
                       ? agent_sandbox_around(base->pool, pod->pod, unix_ms() + pod->seconds * 1000)
                       : pod->pod;
    return doc_keep(base->pool,
                    json_pack("{sssss[OOO]}", "apiVersion", "v1", "kind", "List", "items",
                              pod_spec_whole_agent(pod), pod->network_policy, last));
}

/* launch_advance does the rest. */
static bool create(struct sandbox *base, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    sandbox->created_ms = steady_ms();
    base->events = epoll_create1(EPOLL_CLOEXEC);
    if (base->events < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot wait for the pod");
    sandbox->starts_python = preload_is_wanted(sandbox);
    const struct sandbox_spec spec = preload_enlarge(sandbox);
    return pod_spec_fill(base->pool, &sandbox->spec, &spec, &base->owner, err);
}

static bool keep_connected(struct pod_sandbox *sandbox, struct error *err)
{
    const struct agent_connection *connection = &sandbox->connection;
    sandbox->retry_ms = connection_advance(&sandbox->connection);
    const bool has_failed = connection->stream_end == STREAM_FAILED;
    if (connection->stage == STAGE_GREETED)
        return !status_is_fatal(sandbox->seen.object, sandbox->seen.is_gone, err);
    if (has_failed || connection->preload == PRELOAD_ASKED)
        preload_note_failure(sandbox);
    if (has_failed && !connection->preload_failure.fault)
        outcome_explain_failure(sandbox, err);
    else if (has_failed || connection->preload == PRELOAD_ASKED)
        preload_explain_failure(sandbox, err);
    else if (!status_is_fatal(sandbox->seen.object, sandbox->seen.is_gone, err))
        error_set(err, REASON_CLUSTER_UNREACHABLE, "the stream from the pod broke");
    return false;
}

static bool advance(struct sandbox *base, struct observation *out, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    bool is_ready = false;
    objects_follow_pod(sandbox);
    const bool is_well =
        sandbox->phase == PHASE_READY ? keep_connected(sandbox, err) : launch_advance(sandbox, err);
    if (!is_well || (sandbox->phase == PHASE_READY && !preload_advance(sandbox, &is_ready, err)))
        return false;
    *out = (struct observation){.next_ms = sandbox->retry_ms, .is_ready = is_ready};
    return true;
}

static bool start(struct sandbox *base, const struct job *job, int stdio[3], struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct agent_connection *connection = &sandbox->connection;
    sandbox->job = job;
    connection->input.from = stdio[0];
    for (size_t i = 0; i < LEN(connection->outputs); i++) {
        connection->outputs[i].to = stdio[1 + i];
        base->unsent[i] = &connection->outputs[i].held;
    }
    for (size_t i = 0; i < 3; i++)
        if (fcntl(stdio[i], F_SETFL, O_NONBLOCK) != 0 || !wake_on_change(base->events, stdio[i]))
            return fail_errno(err, REASON_ISOLATION, "cannot wait for the program's pipes");
    if (sandbox->phase == PHASE_READY)
        launch_note_claim(sandbox);
    return true;
}

/* The first thing that a new user meets is a namespace that is not there. */
static struct error with_fix(const struct pod_sandbox *sandbox, const struct error *err)
{
    struct error fixed = *err;
    if (err->reason == REASON_ADMISSION && !strstr(err->message, FIX_MARK))
        error_set(&fixed, err->reason,
                  "%.700s" FIX_MARK "see that the cluster has what the policy names, and its "
                  "set-up: sbx-pod --manifests --namespace %s | kubectl apply -f -",
                  err->message, sandbox->backend->terms.namespace);
    return fixed;
}

static struct observation observe(struct sandbox *base)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    if (sandbox->is_kept)
        return pod_observe_kept(sandbox);
    objects_follow_pod(sandbox);
    if (sandbox->phase == PHASE_TALKING) {
        const int64_t next_ms = connection_advance(&sandbox->connection);
        outcome_note_progress(sandbox);
        return (struct observation){sandbox->connection.stage == STAGE_OVER, next_ms};
    }
    struct error err;
    const bool is_well = launch_advance(sandbox, &err) &&
                         (sandbox->phase != PHASE_READY || delivery_advance(sandbox, &err));
    /* The lifecycle has its own words for a cancellation. */
    const bool has_failed = !is_well && err.reason != REASON_CANCELLED;
    if (has_failed)
        sandbox->job->result->ending = with_fix(sandbox, &err);
    return (struct observation){has_failed, sandbox->retry_ms, launch_shortage(sandbox)};
}

static void stop(struct sandbox *base)
{
    enum { DEATH_WAIT_MS = 5000 };
    struct agent_connection *connection = &pod_sandbox_of(base)->connection;
    if (!connection->may_have_run || connection->stage == STAGE_OVER)
        return;
    link_put_plain(&connection->link, FRAME_STOP);
    const int64_t deadline_ms = steady_ms() + DEATH_WAIT_MS;
    while (connection->stage != STAGE_OVER && steady_ms() < deadline_ms) {
        const int64_t next_ms = connection_advance(connection);
        await_change(base->events, MIN(next_ms, deadline_ms));
    }
}

/* Before an agent has answered and after a program has ended, nothing runs that could stop. */
static bool set_frozen(struct sandbox *base, bool is_frozen, struct error *err)
{
    struct agent_connection *connection = &pod_sandbox_of(base)->connection;
    connection->is_frozen = is_frozen;
    if (connection->stage == STAGE_GREETING || connection->stream_end == STREAM_ENDED)
        return true;
    connection_ask(connection, is_frozen ? FRAME_FREEZE : FRAME_THAW, NULL, 0);
    return connection_await_answer(connection, base->events, err);
}

static bool freeze(struct sandbox *base, struct error *err)
{
    return set_frozen(base, true, err);
}

static bool thaw(struct sandbox *base, struct error *err)
{
    return set_frozen(base, false, err);
}

static bool destroy(struct sandbox *base, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    pod_forget_step(sandbox);
    kube_exec_close(&sandbox->exec);
    kube_watch_close(&sandbox->watch);
    const bool is_complete = objects_delete(sandbox, err);
    launch_withdraw(sandbox);
    json_decref(sandbox->seen.object);
    json_decref(sandbox->events);
    connection_free(&sandbox->connection);
    objects_record_events(sandbox);
    fd_close(&base->events);
    return is_complete;
}

static struct bytes load_agent(struct pool *pool, enum arch arch)
{
    const char *path = path_of_helper(pool, pool_printf(pool, "sbx-agent-%s", arch_names[arch]));
    AUTO_BUF struct buf agent = {0};
    return path && file_read(AT_FDCWD, path, MIB, &agent) ? buf_keep(&agent, pool)
                                                          : (struct bytes){0};
}

void pod_open(struct pod_backend *backend, struct pool *pool, const struct policy *policy,
              const struct pod_options *options)
{
    *backend = (struct pod_backend){
        .base = {TIER_POD, policy, "pod", plan, create, freeze, thaw, destroy, start, observe, stop,
                 outcome_settle, pod_export, advance, pod_assign},
        .options = *options,
        .terms.policy = policy,
        .queue_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    backend->base.check_step = pod_check_step;
    backend->base.begin_step = pod_begin_step;
    backend->base.end_step = pod_end_step;
    backend->base.mark_stored = pod_mark_stored;
    backend->base.attach = pod_attach;
    backend->base.keep = pod_keep;
    backend->base.describe = options->is_dry_run ? describe : NULL;
    backend->kube = kube_open(&options->kube, &backend->kube_err);
    backend->kube_err.reason = backend->kube ? REASON_NONE : REASON_CLUSTER_UNREACHABLE;
    struct pod_terms *terms = &backend->terms;
    terms->flag_namespace = options->kube.namespace;
    terms->context_namespace = backend->kube ? kube_namespace(backend->kube) : NULL;
    terms->namespace =
        pod_default_namespace(policy, terms->flag_namespace, terms->context_namespace);
    for (enum arch arch = ARCH_AMD64; arch < ARCH_END; arch++)
        backend->terms.agents[arch] = load_agent(pool, arch);
}

void pod_close(struct pod_backend *backend)
{
    kube_close(&backend->kube);
}
