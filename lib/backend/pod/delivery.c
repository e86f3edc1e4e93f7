/* From a job to the program that a ready agent is sent: files, arguments, environment, limits. */
#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "run/job/process.h"
#include "run/network/proxy.h"
#include "run/network/proxy_clients.h"
#include "sandbox/jail/jail.h"

const char *delivery_search_path(struct pool *pool, const struct runtime *runtime)
{
    const char *interpreter = runtime->image_command.count ? runtime->image_command.items[0] : "";
    if (*interpreter != '/' || strchr(interpreter, ':'))
        return SYSTEM_PATH;
    const int len = (int)(strrchr(interpreter, '/') - interpreter);
    return pool_printf(pool, "%.*s:" SYSTEM_PATH, MAX(len, 1), interpreter);
}

static bool holds(const struct files *files, const struct file *file)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, file->path) == 0)
            return bytes_equal(files->items[i].content, file->content);
    return false;
}

void delivery_add_home_files(const struct pod_sandbox *sandbox, const struct files *home,
                             struct files *all)
{
    struct pool *pool = sandbox->base.pool;
    for (size_t i = 0; i < home->count; i++) {
        const struct file file = {pool_printf(pool, JAIL_HOME "/%s", home->items[i].path),
                                  home->items[i].content};
        if (!holds(&sandbox->preloaded_files, &file))
            POOL_PUSH(pool, all, file);
    }
}

/* All that is written to the pod's disk before the program starts, but for the inputs. */
static const struct files *files_of(const struct pod_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    struct pool *pool = sandbox->base.pool;
    struct files *all = pool_alloc(pool, 1, sizeof *all);
    *all = files_concat(pool, &job->request.files, &(struct files){0});
    delivery_add_home_files(sandbox, &job->resources.home_files, all);
    if (job->resources.stdin_file.len > 0)
        POOL_PUSH(pool, all, (struct file){WIRE_STDIN_PATH, job->resources.stdin_file});
    return all;
}

static void serve_connection(const void *job, int fd)
{
    proxy_give_connection(job, fd);
}

void delivery_open_tunnel(struct pod_sandbox *sandbox)
{
    struct agent_connection *connection = &sandbox->connection;
    const struct listening_rights rights = {.may_use_low_ports =
                                                connection->hello.may_use_low_ports};
    const struct endpoints *endpoints = proxy_endpoints(sandbox->job, rights);
    for (size_t i = 0; endpoints && i < endpoints->count; i++)
        link_put(&connection->link, FRAME_LISTEN, 0, NUMBERS(&endpoints->items[i]),
                 (struct bytes){0});
    connection->tunnel =
        (struct tunnel){endpoints != NULL, sandbox->base.events, serve_connection, sandbox->job};
}

static void send_program(struct pod_sandbox *sandbox)
{
    enum { BACKSTOP_GRACE_MS = 200 };
    const struct job *job = sandbox->job;
    const struct request *request = &job->request;
    const int64_t *limits = request->limits.of;
    const int64_t spent_ms = limits[LIMIT_START_TIMEOUT] ? 0 : steady_ms() - job->began_ms;
    const struct sandbox_spec *spec = &sandbox->base.spec;
    const int64_t *lasting = spec->is_live ? spec->limits.of : limits;
    const struct pod_program program = {
        files_of(sandbox),
        &request->inputs,
        process_image_arguments(job),
        process_environment(
            job, delivery_search_path(job->pool, job->authority->runtime), JAIL_HOME,
            process_cpu_count(&request->limits, sandbox->connection.hello.cpu_count)),
        {MAX(limits[LIMIT_WALL_CLOCK] - spent_ms, 0) + BACKSTOP_GRACE_MS,
         spec->is_live ? 0 : limits[LIMIT_CPU_TIME], lasting[LIMIT_PIDS], lasting[LIMIT_OPEN_FILES],
         lasting[LIMIT_WORKSPACE_FILES], needs_boundary(&spec->authority),
         job->resources.stdin_file.len > 0, job->resources.merges_output, spec->is_live},
    };
    delivery_open_tunnel(sandbox);
    sandbox->connection.program = program;
    sandbox->connection.stage = STAGE_SENDING;
    sandbox->base.host_cpus = sandbox->connection.hello.cpu_count;
    job->result->enforcement = pod_enforcement(sandbox, &sandbox->connection.hello);
    surplus_describe(sandbox, &job->result->enforcement);
    job->result->admission = sandbox->admission.changes;
}

static bool has_required_runtime(const struct pod_sandbox *sandbox, struct error *err)
{
    const struct job *job = sandbox->job;
    return !job->required_runtime || strcmp(job->required_runtime, outcome_runtime(sandbox)) == 0 ||
           fail(err, REASON_SESSION,
                "session %s was made in the runtime %.300s, and cannot resume in %.300s; use that "
                "runtime, or another session",
                request_source_session(&job->request), job->required_runtime,
                outcome_runtime(sandbox));
}

bool delivery_advance(struct pod_sandbox *sandbox, struct error *err)
{
    const struct job *job = sandbox->job;
    const struct sandbox_spec *spec = &sandbox->base.spec;
    const bool must_prove = needs_proof(spec->authority.policy, &spec->authority);
    if ((job->required_runtime || spec->is_live) && !status_image_id(sandbox->seen.object))
        return true;
    if (!has_required_runtime(sandbox, err) || (must_prove && !boundary_advance(sandbox, err)))
        return false;
    if (must_prove && !sandbox->boundary.is_proven)
        return true;
    /* The pod may have waited long for quota, a node or its image. */
    if ((job->gate && job->gate->issuer && !gate_check(job->gate, err)) ||
        !job_check_tenant(job, err))
        return false;
    send_program(sandbox);
    if (spec->is_live) { /* a watch asks again every few seconds, and is needed only after a loss */
        sandbox->base.runtime = outcome_runtime(sandbox);
        kube_watch_close(&sandbox->watch);
    }
    sandbox->phase = PHASE_TALKING;
    sandbox->obstacle.reason = REASON_NONE;
    sandbox->retry_ms = 0;
    return true;
}
