#include "run/check/probes.h"

#include "core/base/clock.h"
#include "run/job/runtime_hooks.h"
#include "run/job/sandbox.h"
#include "run/pool/warm_pool.h"
#include "run/supervise/supervise.h"

bool probe_succeeded(const struct result *result)
{
    return result_status(result) == STATUS_SUCCEEDED;
}

bool probe_ran_out_of_memory(const struct result *result)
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

const struct probe probe_syscalls = {"syscalls", "grep -q 'Seccomp:.2' /proc/self/status",
                                     .held = probe_succeeded,
                                     .promise = "system calls are filtered"};

const struct probe probe_workspace = {"workspace",
                                      "head -c 2000000 /dev/zero >a",
                                      {{[LIMIT_WORKSPACE_BYTES] = MIB}},
                                      was_denied,
                                      "writable space is limited"};

const struct probe probe_memory = {
    "memory",
    "dd if=/dev/zero bs=40M count=1 iflag=fullblock | { head -c 1 && sleep 1; }",
    {{[LIMIT_MEMORY] = 16 * MIB}},
    probe_ran_out_of_memory,
    "memory is limited"};

const struct probe probe_pids = {"pids",
                                 "for i in 1 2 3 4 5 6; do sleep 1 & done",
                                 {{[LIMIT_PIDS] = 4}},
                                 was_denied,
                                 "processes are limited"};

const struct probe probe_cpu = {"cpu",
                                "while :; do :; done",
                                {{[LIMIT_WALL_CLOCK] = 1000, [LIMIT_CPU_RATE] = 100}},
                                was_slowed,
                                "time and the CPU rate are limited"};

bool probe_job(const struct self_check *checker, struct request request, struct job *out)
{
    struct pool *pool = checker->pool;
    static const struct contract no_contract;
    struct authority *authority = pool_alloc(pool, 1, sizeof *authority);
    struct result *result = pool_alloc(pool, 1, sizeof *result);
    *result = result_new((struct identity){0});
    *out = (struct job){pool,
                        &checker->policy,
                        checker->state_id,
                        &no_contract,
                        authority,
                        result,
                        .cleanup_err = &result->ending,
                        .request = request,
                        .began_ms = steady_ms()};
    out->request.risk = checker->risk;
    if (!request_complete(pool, &checker->policy, &out->request, &result->ending) ||
        !authority_derive(pool, &checker->policy, &out->request, authority, &result->ending))
        return false;
    if (checker->runtime)
        authority->runtime = checker->runtime;
    authority->tenant = checker->tenant;
    authority->policy = checker->tenant
                            ? policy_for_tenant(checker->backend->policy, checker->tenant->id)
                            : checker->backend->policy;
    return true;
}

static bool await_warm(const struct self_check *checker, struct job *job)
{
    struct sandbox *wanted = sandbox_plan(checker->backend, job);
    if (!wanted || !warm_pool_await(checker->backend->warm_pool, wanted, &job->result->ending))
        return false;
    runtime_hooks_provide(job, wanted->arch);
    job->began_ms = steady_ms();
    return true;
}

const struct result *probe_request(const struct self_check *checker, struct request request)
{
    struct job job;
    if (probe_job(checker, request, &job) && (!checker->start || await_warm(checker, &job)))
        supervise_alone(checker->backend, &job);
    return job.result;
}

/* A forked interpreter passes its lockdown on to the shell. */
static struct request request_for(const struct self_check *checker, const struct probe *probe)
{
    struct request request = {.limits = probe->limits};
    struct strings *words = checker->start == START_FORKED ? &request.args : &request.command;
    if (checker->start == START_FORKED)
        request.code = bytes_of("import os, sys\nos.execv(sys.argv[1], sys.argv[1:])\n");
    strings_add(checker->pool, words, "/bin/sh");
    strings_add(checker->pool, words, "-c");
    strings_add(checker->pool, words, probe->script);
    return request;
}

bool check_promise(struct self_check *checker, const struct probe *probe, const char *mechanism,
                   const char *weakness, const char *fix)
{
    struct result result = *probe_request(checker, request_for(checker, probe));
    if (checker->start && result.started_at_ms && result.start != checker->start) {
        check_note(checker,
                   (struct check_item){probe->name, GRADE_FAILED, "the probe started cold"});
        return false;
    }
    if (!probe->held(&result)) {
        if (result.started_at_ms)
            error_prefix(&result.ending, "it is not so that %s", probe->promise);
        check_note_error(checker, probe->name, GRADE_FAILED, &result.ending);
        return result.started_at_ms != 0;
    }
    const char *detail = pool_printf(checker->pool, "%s (%s)%s%s", probe->promise, mechanism,
                                     weakness ? ", but " : "", weakness ? weakness : "");
    check_note(checker, (struct check_item){probe->name, weakness ? GRADE_WEAK : GRADE_OK, detail,
                                            weakness ? fix : NULL});
    return true;
}
