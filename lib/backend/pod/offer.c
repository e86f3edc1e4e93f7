#include "backend/pod/offer.h"

#include <string.h>

#include "backend/pod/sandbox.h"
#include "core/base/clock.h"
#include "run/lifecycle/process.h"
#include "run/lifecycle/proxy.h"
#include "run/lifecycle/proxy_endpoints.h"
#include "sandbox/jail/jail.h"

static const char *search_path(struct pool *pool, const struct runtime *runtime)
{
    const char *interpreter = runtime->image_command.count ? runtime->image_command.items[0] : "";
    if (*interpreter != '/' || strchr(interpreter, ':'))
        return SYSTEM_PATH;
    const int len = (int)(strrchr(interpreter, '/') - interpreter);
    return pool_printf(pool, "%.*s:" SYSTEM_PATH, MAX(len, 1), interpreter);
}

const struct files *offer_files(const struct job *job)
{
    const struct files *own = &job->contract->request.files;
    const struct files *home = &job->provisions.home_files;
    struct files *all = pool_alloc(job->pool, 1, sizeof *all);
    for (size_t i = 0; i < own->count; i++)
        POOL_PUSH(job->pool, all, own->items[i]);
    for (size_t i = 0; i < home->count; i++)
        POOL_PUSH(job->pool, all,
                  (struct file){pool_printf(job->pool, JAIL_HOME "/%s", home->items[i].path),
                                home->items[i].content});
    if (job->provisions.stdin_file.len > 0)
        POOL_PUSH(job->pool, all, (struct file){WIRE_STDIN_PATH, job->provisions.stdin_file});
    return all;
}

static void serve_connection(const void *job, int fd)
{
    proxy_give_connection(job, fd);
}

static void open_tunnel(struct sandbox *sandbox)
{
    struct agent_connection *connection = &sandbox->connection;
    const struct listening_rights rights = {.may_use_low_ports =
                                                connection->hello.may_use_low_ports};
    const struct endpoints *endpoints = proxy_endpoints(sandbox->job, rights);
    for (size_t i = 0; endpoints && i < endpoints->count; i++)
        link_put(&connection->link, FRAME_LISTEN, 0, NUMBERS(&endpoints->items[i]),
                 (struct bytes){0});
    connection->tunnel =
        (struct tunnel){endpoints != NULL, sandbox->epoll, serve_connection, sandbox->job};
}

void offer_program(struct sandbox *sandbox)
{
    enum { BACKSTOP_GRACE_MS = 200 };
    const struct job *job = sandbox->job;
    const struct request *request = &job->contract->request;
    const int64_t *limits = request->limits.of;
    const int64_t spent_ms = limits[LIMIT_START_TIMEOUT] ? 0 : steady_ms() - sandbox->began_ms;
    const struct program program = {
        offer_files(job),
        &request->inputs,
        process_image_arguments(job),
        process_environment(job, search_path(job->pool, job->authority->runtime), JAIL_HOME,
                            process_cpu_count(job, sandbox->connection.hello.cpu_count)),
        {MAX(limits[LIMIT_WALL_CLOCK] - spent_ms, 0) + BACKSTOP_GRACE_MS, limits[LIMIT_CPU_TIME],
         limits[LIMIT_PIDS], limits[LIMIT_OPEN_FILES], limits[LIMIT_WORKSPACE_FILES],
         needs_boundary(job->authority), job->provisions.stdin_file.len > 0,
         job->provisions.merges_output},
    };
    open_tunnel(sandbox);
    connection_offer(&sandbox->connection, &program);
    job->result->enforcement = pod_enforcement(sandbox, &sandbox->connection.hello);
}
