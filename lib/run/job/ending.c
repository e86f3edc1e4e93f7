#include "run/job/ending.h"

#include <string.h>
#include <sys/wait.h>

#include "core/os/cancel.h"
#include "core/os/drain.h"

void ending_by_status(struct result *result, int wait_status)
{
    if (WIFEXITED(wait_status)) {
        result->exit_code = WEXITSTATUS(wait_status);
        error_set(&result->ending, REASON_EXITED, "the program exited with code %d",
                  result->exit_code);
        return;
    }
    result->signal = WTERMSIG(wait_status);
    const char *name = sigabbrev_np(result->signal);
    error_set(&result->ending, REASON_SIGNAL,
              "the program was ended by signal %d (SIG%s), which no limit sent", result->signal,
              name ? name : "RT");
}

void ending_by_limit(const struct job *job, enum limit limit, int64_t seen)
{
    static const struct {
        enum reason reason;
        const char *verb;
    } endings[LIMIT_COUNT] = {
        [LIMIT_WALL_CLOCK] = {REASON_WALL_CLOCK, "it had taken"},
        [LIMIT_START_TIMEOUT] = {REASON_WALL_CLOCK, "it had not started after"},
        [LIMIT_CPU_TIME] = {REASON_CPU_TIME, "it had used"},
        [LIMIT_MEMORY] = {REASON_MEMORY, "it needed more than"},
        [LIMIT_PIDS] = {REASON_PIDS, "it had"},
        [LIMIT_WORKSPACE_FILES] = {REASON_WORKSPACE, "it had made"},
        [LIMIT_OUTPUT] = {REASON_OUTPUT, "it had written at least"},
    };
    const struct limit_spec *spec = &limit_specs[limit];
    struct quantity_text amount =
        limit == LIMIT_MEMORY ? size_format_rounded(seen) : quantity_format(seen, spec->range.unit);
    error_set(&job->result->ending, endings[limit].reason,
              "the program was killed at its limit of %s (%s, --%s): %s %s",
              limit_format(&job->request.limits, limit).text, spec->field, spec->flag,
              endings[limit].verb, amount.text);
}

void ending_by_out_of_memory(const struct job *job, int64_t peak_bytes)
{
    const int64_t limit = job->request.limits.of[LIMIT_MEMORY];
    if (peak_bytes >= 0 && peak_bytes < limit / 2)
        error_set(&job->result->ending, REASON_MEMORY,
                  "the host ran out of memory and killed the program, which had used %s of its %s",
                  size_format_rounded(peak_bytes).text, quantity_format(limit, UNIT_BYTES).text);
    else
        ending_by_limit(job, LIMIT_MEMORY, limit);
}

void ending_by_cancellation(struct result *result, const char *when)
{
    int cause = cancel_cause();
    if (cause == CANCEL_OUTPUT_CLOSED)
        error_set(&result->ending, REASON_CANCELLED,
                  "the run was cancelled %s, because the runner's output was closed", when);
    else if (!cause && drain_has_begun())
        error_set(&result->ending, REASON_CANCELLED,
                  "the run was cancelled %s, because the runner is stopping; the contract is not "
                  "used up, so send it again",
                  when);
    else if (cause == CANCEL_MARKED)
        error_set(&result->ending, REASON_CANCELLED, "the run was cancelled %s, by sbx-reap", when);
    else
        error_set(&result->ending, REASON_CANCELLED, "the run was cancelled %s, by SIG%s", when,
                  sigabbrev_np(cause));
}

void ending_add_clause(struct result *result, const char *clause)
{
    const struct error ending = result->ending;
    error_set(&result->ending, ending.reason, "%s; %s", ending.message, clause);
}
