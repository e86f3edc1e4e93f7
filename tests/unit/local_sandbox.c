/* local_sandbox [--can-freeze] STEP...: takes one local sandbox through those steps, and then
 * destroys it. The first step that fails is named on stderr, with the cause.
 *
 *   create, freeze, thaw   the back end's calls
 *   ready                  waits until a run could start at once
 *   list                   prints what the workspace holds
 *   start=SCRIPT           makes a job, with the file given.txt and the variable GIVEN
 *   runs                   the program writes something within 20 s
 *   rests                  it writes nothing more for half a second
 *   finish                 waits for its end, and prints its output and its exit code
 *   hold                   prints "holding", and waits up to a minute for SIGUSR1
 *
 * Each cgroup is printed before it is made. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/local/sandbox.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/check/probes.h"
#include "run/job/sandbox.h"

enum { LONG_MS = 20000, REST_MS = 500, LOOK_MS = 10 };

static struct pool pool;
static struct local_backend backend;
static struct self_check checker = {&pool, &backend.base};
static struct sandbox *sandbox;
static struct job job;
static int pipes[3];
static const char *script;

static bool make_job(const char *text, struct error *err)
{
    struct request request = {.limits.of[LIMIT_WALL_CLOCK] = 60000};
    strings_add(&pool, &request.command, "/bin/sh");
    strings_add(&pool, &request.command, "-c");
    strings_add(&pool, &request.command, text);
    return probe_job(&checker, request, &job) ||
           fail(err, REASON_ISOLATION, "%s", job.result->ending.message);
}

static bool plan(bool can_freeze, struct error *err)
{
    if (!make_job("not the program", err))
        return false;
    struct sandbox_spec spec = sandbox_spec_for(&job.request, job.authority);
    spec.can_freeze = can_freeze;
    sandbox = backend.base.plan(&backend.base, &pool, &spec, err);
    for (size_t i = 0; sandbox && i < sandbox->resources.count; i++)
        printf("cgroup %s\n", sandbox->resources.items[i].value);
    return sandbox != NULL;
}

static bool create(struct error *err)
{
    return backend.base.create(sandbox, err);
}

static bool freeze(struct error *err)
{
    return backend.base.freeze(sandbox, err);
}

static bool thaw(struct error *err)
{
    return backend.base.thaw(sandbox, err);
}

static bool ready(struct error *err)
{
    struct observation seen;
    while (backend.base.advance(sandbox, &seen, err)) {
        if (seen.is_ready)
            return true;
        if (poll(&(struct pollfd){sandbox->events, POLLIN}, 1, LONG_MS) != 1)
            return fail(err, REASON_ISOLATION, "there is no news");
    }
    return false;
}

static bool list(struct error *err)
{
    AUTO_DIR DIR *dir = dir_open_at(local_sandbox_of(sandbox)->jail.disk_fd, ".");
    if (!dir)
        return fail_errno(err, REASON_ISOLATION, "cannot open the workspace");
    struct strings names = {0};
    for (const char *name; (name = dir_next(dir));)
        strings_add(&pool, &names, pool_strdup(&pool, name));
    strings_sort(&names);
    printf("workspace:");
    for (size_t i = 0; i < names.count; i++)
        printf(" %s", names.items[i]);
    printf("\n");
    return true;
}

static bool start(struct error *err)
{
    int stdio[3];
    if (!make_job(script, err))
        return false;
    if (!stdio_pipes_open((int *const[]){&pipes[0], &pipes[1], &pipes[2]}, stdio))
        return fail_errno(err, REASON_ISOLATION, "cannot make pipes");
    POOL_PUSH(&pool, &job.request.files, (struct file){"given.txt", bytes_of("a file\n")});
    pairs_set(&pool, &job.resources.env, "GIVEN", "a variable");
    return backend.base.start(sandbox, &job, stdio, err);
}

static size_t read_output(struct buf *out)
{
    const size_t before = out->len;
    (void)!fd_read_all(pipes[1], MIB, out); /* until it would block */
    return out->len - before;
}

static bool writes_within(int64_t time_ms)
{
    AUTO_BUF struct buf output = {0};
    read_output(&output);
    for (const int64_t deadline_ms = steady_ms() + time_ms; steady_ms() < deadline_ms;) {
        (void)poll(NULL, 0, LOOK_MS);
        backend.base.observe(sandbox);
        if (read_output(&output) > 0)
            return true;
    }
    return false;
}

static bool runs(struct error *err)
{
    return writes_within(LONG_MS) || fail(err, REASON_ISOLATION, "the program wrote nothing");
}

static bool rests(struct error *err)
{
    return !writes_within(REST_MS) || fail(err, REASON_ISOLATION, "the program wrote");
}

static bool finish(struct error *err)
{
    while (!backend.base.observe(sandbox).has_ended)
        (void)poll(NULL, 0, LOOK_MS);
    backend.base.stop(sandbox);
    backend.base.collect(sandbox);
    AUTO_BUF struct buf output = {0};
    read_output(&output);
    printf("%sexit code %d\n", buf_text(&output), (int)job.result->exit_code);
    return job.result->exit_code >= 0 ||
           fail(err, REASON_ISOLATION, "%s", job.result->ending.message);
}

static bool hold(struct error *err)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    printf("holding\n");
    return sigtimedwait(&awaited, NULL, &(struct timespec){60}) == SIGUSR1 ||
           fail_errno(err, REASON_ISOLATION, "no signal came");
}

static bool take_step(const char *word, struct error *err)
{
    static const struct {
        const char *name;
        bool (*take)(struct error *err);
    } steps[] = {
        {"create", create}, {"freeze", freeze}, {"thaw", thaw}, {"ready", ready},
        {"list", list},     {"start=", start},  {"runs", runs}, {"rests", rests},
        {"finish", finish}, {"hold", hold},
    };
    for (size_t i = 0; i < LEN(steps); i++) {
        if (!starts_with(word, steps[i].name))
            continue;
        script = word + strlen(steps[i].name);
        return steps[i].take(err) || fail_in(err, "%s", steps[i].name);
    }
    return fail(err, REASON_ISOLATION, "%s is no step", word);
}

int main(int argc, char *argv[])
{
    const bool can_freeze = argc > 1 && strcmp(argv[1], "--can-freeze") == 0;
    struct error err = {0};
    doc_init();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    bool ok = policy_parse(&pool, (struct bytes){0}, "/", &checker.policy, &err);
    local_open(&backend, &pool, &checker.policy, NULL);
    ok = ok && plan(can_freeze, &err);
    for (int i = 1 + can_freeze; ok && i < argc; i++)
        ok = take_step(argv[i], &err);
    if (sandbox && !backend.base.destroy(sandbox, &err))
        ok = fail_in(&err, "destroy");
    local_close(&backend);
    pool_free(&pool);
    if (!ok)
        (void)fprintf(stderr, "%s\n", err.message);
    return ok ? EXIT_WELL : EXIT_HOST;
}
