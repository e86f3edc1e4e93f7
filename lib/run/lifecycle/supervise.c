#include "run/lifecycle/supervise.h"

#include <signal.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/lifecycle/artifacts.h"
#include "run/lifecycle/audit_critical.h"
#include "run/lifecycle/denials.h"
#include "run/lifecycle/proxy.h"
#include "run/lifecycle/step.h"

struct watch {
    const struct job *job;
    int64_t began_ms;
    int64_t running_ms; /* 0 until the program starts */
    int64_t sample_ms;
};

struct deadline {
    enum limit limit;
    int64_t from_ms;
    int64_t at_ms;
};

/* The wall clock covers the start too, unless that has a budget of its own. */
static struct deadline current_deadline(const struct watch *watch)
{
    const struct limits *limits = &watch->job->contract->request.limits;
    struct deadline deadline = {LIMIT_WALL_CLOCK, watch->began_ms};
    if (limits->of[LIMIT_START_TIMEOUT] && watch->running_ms)
        deadline.from_ms = watch->running_ms;
    else if (limits->of[LIMIT_START_TIMEOUT])
        deadline.limit = LIMIT_START_TIMEOUT;
    deadline.at_ms = deadline.from_ms + limits->of[deadline.limit];
    return deadline;
}

int64_t job_began_ms(const struct job *job)
{
    return job->provisions.began_ms ? job->provisions.began_ms : steady_ms();
}

int64_t start_deadline_ms(const struct job *job)
{
    return current_deadline(&(struct watch){job, job->provisions.began_ms}).at_ms;
}

bool start_is_called_off(const struct job *job)
{
    const struct deadline deadline =
        current_deadline(&(struct watch){job, job->provisions.began_ms});
    const int64_t now = steady_ms();
    if (now >= deadline.at_ms)
        ending_by_limit(job, deadline.limit, now - deadline.from_ms);
    else if (cancel_cause())
        ending_by_cancellation(job->result, "as it started");
    return now >= deadline.at_ms || cancel_cause();
}

void ending_by_cancellation(struct result *result, const char *when)
{
    int cause = cancel_cause();
    if (cause == CANCEL_OUTPUT_CLOSED)
        error_set(&result->ending, REASON_CANCELLED,
                  "the run was cancelled %s, because the runner's output was closed", when);
    else if (cause == CANCEL_MARKED)
        error_set(&result->ending, REASON_CANCELLED, "the run was cancelled %s, by sbx-reap", when);
    else
        error_set(&result->ending, REASON_CANCELLED, "the run was cancelled %s, by SIG%s", when,
                  sigabbrev_np(cause));
}

static void ending_by_data_loss(struct result *result, const char *kind)
{
    error_set(&result->ending, REASON_DATA_LOSS,
              "the output was cut and the program killed, because it wrote sensitive data (%s) and "
              "the policy's data_loss.output is block",
              kind);
}

static bool must_stop(const struct watch *watch, const struct streams *streams)
{
    const struct job *job = watch->job;
    const int64_t cpu_limit_ms = job->contract->request.limits.of[LIMIT_CPU_TIME];
    const struct deadline deadline = current_deadline(watch);
    const int64_t now = steady_ms();
    if (streams_overflowed(streams))
        ending_by_limit(job, LIMIT_OUTPUT, streams->total);
    else if (streams_blocked_kind(streams))
        ending_by_data_loss(job->result, streams_blocked_kind(streams));
    else if (cpu_limit_ms && job->result->usage.cpu_ms >= cpu_limit_ms)
        ending_by_limit(job, LIMIT_CPU_TIME, job->result->usage.cpu_ms);
    else if (now >= deadline.at_ms)
        ending_by_limit(job, deadline.limit, now - deadline.from_ms);
    else if (cancel_cause())
        ending_by_cancellation(job->result, watch->running_ms ? "while it ran" : "as it started");
    return job->result->ending.reason != REASON_NONE;
}

static void watch_until_end(struct watch *watch, const struct backend *backend,
                            struct sandbox *sandbox, int events, struct streams *streams)
{
    struct result *result = watch->job->result;
    struct observation seen = {0};
    enum { SANDBOX = STREAMS_POLL_COUNT, PROXY };
    struct pollfd fds[] = {
        [SANDBOX] = {events, POLLIN}, [PROXY] = {proxy_events(watch->job), POLLIN}};
    for (;;) {
        /* News first: a program that ended in time is not late because its runner was. */
        if (fds[SANDBOX].revents || steady_ms() >= seen.next_ms)
            seen = backend->observe(sandbox);
        if (result->started_at_ms && !watch->running_ms)
            watch->running_ms = steady_ms();
        if (fds[PROXY].revents)
            proxy_observe(watch->job);
        if (seen.has_ended || result->ending.reason != REASON_NONE || must_stop(watch, streams))
            return;
        seen.next_ms = MIN(seen.next_ms, current_deadline(watch).at_ms);
        watch->sample_ms = audit_critical_sample(watch->job, watch->sample_ms);
        seen.next_ms = MIN(seen.next_ms, watch->sample_ms);
        streams_want(streams, fds);
        cancel_poll(fds, LEN(fds), poll_timeout_until(MIN(seen.next_ms, streams->hurry_ms)));
        streams_move(streams, fds);
    }
}

/* A program can write too much and exit before anyone looks. Its output is cut all the same. */
static void settle_ending(const struct job *job, const struct streams *streams)
{
    struct result *result = job->result;
    result->is_truncated =
        streams_overflowed(streams) || (streams->keeps_copy && streams->total > streams->limit);
    if (streams_overflowed(streams) && reason_status(result->ending.reason) == STATUS_FAILED)
        ending_by_limit(job, LIMIT_OUTPUT, streams->total);
    result->is_truncated |= streams_blocked_kind(streams) != NULL;
    if (streams_blocked_kind(streams) && reason_status(result->ending.reason) == STATUS_FAILED)
        ending_by_data_loss(result, streams_blocked_kind(streams));

    /* sbx-reap stops the program itself if the runner is slow to, and that is all this saw. */
    if (result->ending.reason != REASON_EXITED && result->ending.reason != REASON_CANCELLED &&
        cancel_cause() == CANCEL_MARKED)
        ending_by_cancellation(result, result->started_at_ms ? "while it ran" : "as it started");

    enum status status = result_status(result);
    bool was_stopped = status == STATUS_KILLED || status == STATUS_CANCELLED;
    if (was_stopped && result->started_at_ms && result->exit_code < 0 && result->signal < 0)
        result->signal = SIGKILL;
    if (status == STATUS_FAILED && result->denials.count > 0) {
        const struct error plain = result->ending;
        const struct denial *first = &result->denials.items[0];
        error_set(&result->ending, plain.reason, "%.500s; %s (%s)", plain.message, first->detail,
                  first->field);
    }
    for (size_t i = 0; i < LEN(streams->outputs); i++)
        ending_add_hints(job, buf_bytes(&streams->outputs[i].kept));
}

void supervise(const struct backend *backend, struct sandbox *sandbox, const struct job *job,
               const struct relay *relay, struct streams *streams, struct error *cleanup_err)
{
    struct result *result = job->result;
    struct watch watch = {job, job_began_ms(job)};
    struct channels channels = {-1, -1, -1, -1};
    bool has_started = backend->start(sandbox, &channels, &result->ending);
    streams_open(streams, job, &channels, relay);
    if (has_started)
        watch_until_end(&watch, backend, sandbox, channels.events, streams);
    const int64_t ended_ms = steady_ms();
    result->ended_at_ms = unix_ms();

    backend->stop(sandbox);
    proxy_finish(job);
    streams_drain(streams, job);
    backend->collect(sandbox);
    settle_ending(job, streams);
    if (job->exports && result->started_at_ms)
        artifacts_gather(backend, sandbox, job);
    step_save(backend, sandbox, job);
    result->is_cleanup_pending |= !backend->clean_up(sandbox, cleanup_err);

    const int64_t running_ms =
        result->started_at_ms && watch.running_ms ? watch.running_ms : ended_ms;
    result->timings.start_ms = running_ms - watch.began_ms;
    result->timings.run_ms = result->started_at_ms ? ended_ms - running_ms : UNMEASURED;
    result->timings.collect_ms = steady_ms() - ended_ms;
}
