#include "run/supervise/watch.h"

#include <signal.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/job/audit_critical.h"
#include "run/job/denials.h"
#include "run/job/ending.h"
#include "run/network/proxy.h"
#include "run/pool/warm_pool.h"
#include "run/supervise/foreground.h"
#include "run/supervise/report.h"
#include "run/supervise/tap.h"

static void ending_by_data_loss(struct result *result, const char *kind)
{
    error_set(&result->ending, REASON_DATA_LOSS,
              "the output was cut and the program killed, because it wrote sensitive data (%s) and "
              "the policy's data_loss.output is block",
              kind);
}

static bool must_stop(const struct job *job, const struct streams *streams, int64_t running_ms,
                      int64_t now)
{
    const int64_t cpu_limit_ms = job->request.limits.of[LIMIT_CPU_TIME];
    const struct deadline deadline = job_deadline(job, running_ms);
    if (streams_overflowed(streams))
        ending_by_limit(job, LIMIT_OUTPUT, streams->total);
    else if (streams_blocked_kind(streams))
        ending_by_data_loss(job->result, streams_blocked_kind(streams));
    else if (cpu_limit_ms && job->result->usage.cpu_ms >= cpu_limit_ms)
        ending_by_limit(job, LIMIT_CPU_TIME, job->result->usage.cpu_ms);
    else if (now >= deadline.at_ms)
        ending_by_limit(job, deadline.limit, now - deadline.from_ms);
    else if (cancel_cause())
        ending_by_cancellation(job->result, running_ms ? "while it ran" : "as it started");
    return job->result->ending.reason != REASON_NONE;
}

/* Returns when to call again. The tap may call on the back end, and so take news of the sandbox. */
static int64_t serve_tap(struct tap *tap, struct sandbox *sandbox, struct pollfd *events,
                         struct observation *seen)
{
    if (!tap)
        return INT64_MAX;
    if (events->revents || steady_ms() >= tap->next_ms) {
        tap->serve(tap, sandbox);
        seen->next_ms = tap->events >= 0 ? 0 : seen->next_ms;
    }
    *events = (struct pollfd){tap->events, POLLIN};
    return tap->next_ms;
}

int64_t watch_until_end(struct sandbox *sandbox, const struct job *job, struct streams *streams)
{
    const struct result *result = job->result;
    struct warm_pool *warm_pool = sandbox->backend->warm_pool;
    struct observation seen = {0};
    int64_t running_ms = 0;
    int64_t sample_ms = 0;
    enum { SANDBOX = STREAMS_POLL_COUNT, PROXY, TAP, FOREGROUND };
    struct pollfd fds[FOREGROUND + FOREGROUND_POLL_COUNT] = {
        [SANDBOX] = {sandbox->events, POLLIN}, {proxy_events(job), POLLIN}, {-1}, {-1}, {-1}};
    for (;;) {
        /* The clock, then news: a program that ended in time is not late because its runner was. */
        const int64_t now = steady_ms();
        if (fds[SANDBOX].revents || now >= seen.next_ms)
            seen = sandbox->backend->observe(sandbox);
        if (result->started_at_ms && !running_ms)
            running_ms = steady_ms();
        if (fds[PROXY].revents)
            proxy_observe(job);
        if (seen.has_ended || result->ending.reason != REASON_NONE ||
            must_stop(job, streams, running_ms, now))
            return running_ms;
        if (seen.has_stopped)
            foreground_follow_stop(streams);
        seen.has_stopped = false;
        if (seen.shortage && warm_pool)
            sandbox->is_room_coming = warm_pool_give_way(warm_pool, sandbox, seen.shortage);
        sample_ms = audit_critical_sample(job, sample_ms);
        seen.next_ms = MIN(seen.next_ms, MIN(sample_ms, job_deadline(job, running_ms).at_ms));
        const int64_t tap_ms = serve_tap(job->tap, sandbox, &fds[TAP], &seen);
        streams_want(streams, fds);
        const int64_t check_ms =
            running_ms ? foreground_want(streams, &fds[0], &fds[FOREGROUND]) : INT64_MAX;
        cancel_poll(
            fds, LEN(fds),
            poll_timeout_until(MIN(MIN(seen.next_ms, check_ms), MIN(tap_ms, streams->hurry_ms))));
        foreground_move(streams, &fds[0], &fds[FOREGROUND]);
        streams_move(streams, fds);
    }
}

/* A program can write too much and exit before anyone looks. Its output is cut all the same. */
void watch_settle_ending(const struct job *job, const struct streams *streams)
{
    struct result *result = job->result;
    result->is_truncated |= streams_are_cut(streams);
    if (streams_overflowed(streams) && reason_status(result->ending.reason) == STATUS_FAILED)
        ending_by_limit(job, LIMIT_OUTPUT, streams->total);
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
    AUTO_BUF struct buf errors = {0};
    if (status == STATUS_FAILED)
        streams_recent_errors(streams, &errors);
    report_take_errors(job, buf_bytes(&errors));
}
