/* local_sandbox [--can-freeze | --live] STEP...: takes one local sandbox through those steps, and
 * then destroys it. The first step that fails is named on stderr, with the cause.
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
 * With --live, a shell stands for the step server:
 *
 *   serve                  creates the sandbox and starts that shell
 *   limit=FIELD:NUMBER     for the steps that follow
 *   begin, end             the back end's calls; the second prints the step's usage and denials
 *   say=SCRIPT             has the shell run it, and prints its output
 *   step=SCRIPT            begin, say and end
 *   mark                   the workspace is stored
 *   time                   prints how many microseconds an empty step takes
 *
 * Each cgroup is printed before it is made. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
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
static struct job step;
static struct limits step_limits;

static bool make_job(const char *text, struct error *err)
{
    struct request request = {.limits.of[LIMIT_WALL_CLOCK] = 60000};
    strings_add(&pool, &request.command, "/bin/sh");
    strings_add(&pool, &request.command, "-c");
    strings_add(&pool, &request.command, text);
    return probe_job(&checker, request, &job) ||
           fail(err, REASON_ISOLATION, "%s", job.result->ending.message);
}

static bool plan(bool can_freeze, bool is_live, struct error *err)
{
    if (!make_job("not the program", err))
        return false;
    struct sandbox_spec spec = sandbox_spec_for(&job.request, job.authority);
    spec.can_freeze = can_freeze;
    spec.is_live = is_live;
    step_limits = spec.limits;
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

static bool serve(struct error *err)
{
    script = "exec /bin/sh 2>&1";
    if (!create(err) || !start(err))
        return false;
    while (!backend.base.observe(sandbox).has_ended && !job.result->started_at_ms)
        (void)poll(&(struct pollfd){sandbox->events, POLLIN}, 1, LONG_MS);
    printf("freeze: %s\n", sandbox->enforcement.freeze);
    return job.result->started_at_ms ||
           fail(err, REASON_ISOLATION, "%s", job.result->ending.message);
}

static bool limit(struct error *err)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (starts_with(script, pool_printf(&pool, "%s:", limit_specs[i].field))) {
            step_limits.of[i] = strtoll(strchr(script, ':') + 1, NULL, 10);
            return true;
        }
    return fail(err, REASON_ISOLATION, "there is no such limit");
}

static bool begin(struct error *err)
{
    step = job;
    step.request.limits = step_limits;
    step.result = pool_alloc(&pool, 1, sizeof *step.result);
    return backend.base.check_step(sandbox, &step, (struct sandbox_room){0}, err) &&
           backend.base.begin_step(sandbox, &step, (struct sandbox_room){0}, err);
}

static bool say(struct error *err)
{
    static const char done[] = "is done\n";
    const char *line = pool_printf(&pool, "%s\nprintf '%s'\n", script, done);
    if (!fd_write_all(pipes[0], line, strlen(line)))
        return fail_errno(err, REASON_ISOLATION, "cannot write");
    AUTO_BUF struct buf output = {0};
    for (const int64_t deadline_ms = steady_ms() + LONG_MS; steady_ms() < deadline_ms;) {
        (void)poll(&(struct pollfd){pipes[1], POLLIN}, 1, LOOK_MS);
        if (backend.base.observe(sandbox).has_ended) {
            backend.base.stop(sandbox);
            backend.base.collect(sandbox);
            return fail(err, REASON_ISOLATION, "%s", step.result->ending.message);
        }
        read_output(&output);
        const char *end = strstr(buf_text(&output), done);
        if (end) {
            printf("%.*s", (int)(end - output.data), output.data);
            return true;
        }
    }
    return fail(err, REASON_ISOLATION, "the shell did not answer");
}

static bool end(struct error *err)
{
    const bool ok = backend.base.end_step(sandbox, err);
    backend.base.collect(sandbox);
    const struct result *result = step.result;
    printf("usage: %" PRId64 " ms %" PRId64 " MiB %" PRId64 " tasks, %s, denials:",
           result->usage.cpu_ms, result->usage.memory_peak_bytes / MIB, result->usage.pids_peak,
           sandbox->has_changes ? "changed" : "unchanged");
    for (size_t i = 0; i < result->denials.count; i++)
        printf(" %s", result->denials.items[i].field);
    printf("\n");
    return !result->ending.reason ? ok : fail(err, REASON_ISOLATION, "%s", result->ending.message);
}

static bool whole_step(struct error *err)
{
    return begin(err) && say(err) && end(err);
}

static bool mark(struct error *err)
{
    return backend.base.mark_stored(sandbox, err);
}

static bool time_steps(struct error *err)
{
    enum { COUNT = 1000 };
    const int64_t began_us = steady_us();
    for (int i = 0; i < COUNT; i++) {
        if (!begin(err) || !backend.base.end_step(sandbox, err))
            return false;
        backend.base.collect(sandbox);
    }
    printf("%" PRId64 " us\n", (steady_us() - began_us) / COUNT);
    return true;
}

static bool take_step(const char *word, struct error *err)
{
    static const struct {
        const char *name;
        bool (*take)(struct error *err);
    } steps[] = {
        {"create", create}, {"freeze", freeze},   {"thaw", thaw},   {"ready", ready},
        {"list", list},     {"start=", start},    {"runs", runs},   {"rests", rests},
        {"finish", finish}, {"hold", hold},       {"serve", serve}, {"limit=", limit},
        {"begin", begin},   {"say=", say},        {"end", end},     {"step=", whole_step},
        {"mark", mark},     {"time", time_steps},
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
    const bool is_live = argc > 1 && strcmp(argv[1], "--live") == 0;
    struct error err = {0};
    doc_init();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    bool ok = policy_parse(&pool, (struct bytes){0}, "/", &checker.policy, &err);
    local_open(&backend, &pool, &checker.policy, NULL);
    ok = ok && plan(can_freeze, is_live, &err);
    for (int i = 1 + (can_freeze || is_live); ok && i < argc; i++)
        ok = take_step(argv[i], &err);
    if (sandbox && !backend.base.destroy(sandbox, &err))
        ok = fail_in(&err, "destroy");
    local_close(&backend);
    pool_free(&pool);
    if (!ok)
        (void)fprintf(stderr, "%s\n", err.message);
    return ok ? EXIT_WELL : EXIT_HOST;
}
