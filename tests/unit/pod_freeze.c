/* Takes a pod through create, start, freeze, thaw and destroy, for tests/pod_freeze.bats.
 * pod_freeze NAMESPACE SCRIPT: after each step, prints whether the program has written anything. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/pod/pod.h"
#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/check/probes.h"
#include "run/job/sandbox.h"

static struct error err;

static void require(bool ok)
{
    if (ok)
        return;
    (void)fprintf(stderr, "%s\n", err.message);
    exit(EXIT_HOST);
}

/* Returns at the first output, or when the time is up. */
static bool has_output(struct sandbox *sandbox, int output, int64_t wait_ms)
{
    for (const int64_t deadline_ms = steady_ms() + wait_ms; steady_ms() < deadline_ms;) {
        (void)sandbox->backend->observe(sandbox);
        if (read(output, (char[4096]){0}, 4096) > 0)
            return true;
        (void)poll(NULL, 0, 10);
    }
    return false;
}

static void report(const char *step, bool has_written)
{
    printf("%s: %s\n", step, has_written ? "output" : "silent");
}

int main(int argc, char *argv[])
{
    enum { QUIET_MS = 1500, WAIT_MS = 60000 };
    static struct pool pool;
    doc_init();
    struct self_check checker = {&pool, .state_id = "test", .risk = RISK_HIGH};
    require(argc == 3 && check_begin(&checker));
    CLEANUP(pod_close) struct pod_backend pods;
    pod_open(&pods, &pool, &checker.policy, &(struct pod_options){.kube.namespace = argv[1]});
    struct backend *backend = checker.backend = &pods.base;
    struct job job;
    require(probe_job(&checker, (struct request){.code = bytes_of(argv[2]), .language = "shell"},
                      &job));
    struct sandbox *sandbox = sandbox_plan(backend, &job);
    err = job.result->ending;
    require(sandbox != NULL);
    sandbox_fit(sandbox, &job);
    require(sandbox_create(sandbox, false, &err));
    for (struct observation seen = {0}; !seen.is_ready; (void)poll(NULL, 0, 10))
        require(steady_ms() < job.began_ms + WAIT_MS && backend->advance(sandbox, &seen, &err));

    int ends[3];
    int stdio[3];
    require(stdio_pipes_open((int *const[]){&ends[0], &ends[1], &ends[2]}, stdio));
    require(backend->freeze(sandbox, &err) && backend->start(sandbox, &job, stdio, &err));
    report("started frozen", has_output(sandbox, ends[1], QUIET_MS));
    require(backend->thaw(sandbox, &err));
    report("thawed", has_output(sandbox, ends[1], WAIT_MS));

    require(backend->freeze(sandbox, &err));
    for (int left = 20; left > 0 && has_output(sandbox, ends[1], QUIET_MS / 3); left--)
        continue; /* what was on its way */
    report("frozen", has_output(sandbox, ends[1], QUIET_MS));
    require(backend->thaw(sandbox, &err));
    report("thawed", has_output(sandbox, ends[1], WAIT_MS));

    require(backend->freeze(sandbox, &err));
    backend->stop(sandbox);
    require(backend->destroy(sandbox, &err));
    return EXIT_WELL;
}
