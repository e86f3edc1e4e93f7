/* The back end that a live step's runner sees. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "run/job/ending.h"
#include "run/live/live_link.h"
#include "run/network/proxy.h"
#include "run/supervise/report.h"

enum { INTERRUPT_WAIT_MS = 2000, EXPORT_SILENCE_MS = 60000 };

static struct live_link *link_of(struct sandbox *base)
{
    return (struct live_link *)base;
}

static bool watch(const struct live_link *link, int fd)
{
    return epoll_ctl(link->base.events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0;
}

static bool create(struct sandbox *base, struct error *err)
{
    struct live_link *link = link_of(base);
    link->connection = step_connection_open(base->pool, link->server_pipes[0],
                                            link->server_pipes[1], &link->step_events, err);
    if (!link->connection)
        return false;
    base->events = fd_keep(base->pool, epoll_create1(EPOLL_CLOEXEC));
    return (base->events >= 0 && watch(link, link->step_events) && watch(link, link->holder)) ||
           fail_errno(err, REASON_ISOLATION, "cannot wait for the session's sandbox");
}

static bool is_under_way(const struct live_link *link)
{
    return link->outcome.stage == STEP_SENDING || link->outcome.stage == STEP_RUNNING;
}

/* Returns when to call again. */
static int64_t take_news(struct live_link *link)
{
    int64_t next_ms;
    for (struct holder_message message; live_hear_holder(link, &message);)
        continue;
    link->outcome = *step_connection_advance(link->connection, &next_ms);
    return next_ms;
}

static void await_news(const struct live_link *link, int64_t until_ms)
{
    (void)poll(&(struct pollfd){link->base.events, POLLIN}, 1, poll_timeout_until(until_ms));
}

/* If it fails with no error, `collect` learns why. */
static bool restore(struct live_link *link, struct error *err)
{
    enum { LOOK_MS = 100 }; /* for a cancellation */
    if (link->stored.count > 0) {
        step_connection_restore(link->connection, &link->stored);
        for (int64_t next_ms = take_news(link); is_under_way(link); next_ms = take_news(link)) {
            if (link->has_ended || start_is_called_off(link->job))
                return false;
            await_news(link, MIN(next_ms, steady_ms() + LOOK_MS));
        }
        if (link->outcome.stage == STEP_FAILED)
            *err = link->outcome.failure;
        if (link->outcome.stage != STEP_DONE)
            return false;
    }
    struct holder_message reply;
    return live_ask_holder(link, &(struct holder_message){HOLDER_MARK}, &reply, err);
}

static bool begin(struct live_link *link, struct error *err)
{
    struct holder_message request = live_describe_step(link, HOLDER_BEGIN);
    struct holder_message reply;
    if (proxy_events(link->job) >= 0)
        request.fds = (struct passed_fds){{proxy_events(link->job)}, 1};
    link->has_begun = true;
    if (live_ask_holder(link, &request, &reply, err) && (link->is_kept || restore(link, err)))
        return true;
    link->outcome = (struct step_outcome){STEP_BROKEN};
    return false;
}

static bool start(struct sandbox *base, const struct job *job, int stdio[3], struct error *err)
{
    struct live_link *link = link_of(base);
    job->result->start = link->is_kept ? START_LIVE : START_COLD;
    fd_close(&stdio[0]);
    if ((job->resources.merges_output && dup3(stdio[1], stdio[2], O_CLOEXEC) < 0) ||
        fcntl(stdio[1], F_SETFL, O_NONBLOCK) != 0 || fcntl(stdio[2], F_SETFL, O_NONBLOCK) != 0) {
        error_set_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
    } else if (begin(link, err)) {
        if (link->is_kept) /* what earlier steps left is running, whatever the server says */
            job->result->started_at_ms = unix_ms();
        link->program = live_step_program(link);
        link->outcome = (struct step_outcome){STEP_SENDING};
        step_connection_start(link->connection, &link->program, &stdio[1]);
        return true;
    }
    fd_close(&stdio[1]);
    fd_close(&stdio[2]);
    return false;
}

static void note_start(const struct live_link *link)
{
    struct result *result = link->job->result;
    if (link->outcome.has_started && !result->started_at_ms)
        result->started_at_ms = unix_ms();
}

static struct observation observe(struct sandbox *base)
{
    struct live_link *link = link_of(base);
    const int64_t next_ms = take_news(link);
    note_start(link);
    return (struct observation){link->has_ended || !is_under_way(link), next_ms};
}

static void interrupt(struct live_link *link)
{
    const int64_t deadline_ms = steady_ms() + INTERRUPT_WAIT_MS;
    step_connection_interrupt(link->connection);
    for (int64_t next_ms = take_news(link);
         is_under_way(link) && !link->has_ended && steady_ms() < deadline_ms;
         next_ms = take_news(link))
        await_news(link, MIN(next_ms, deadline_ms));
}

/* What a dead sandbox wrote may still be on its way. */
static void take_last_output(struct live_link *link)
{
    enum { ROUNDS_MAX = 256 };
    for (int i = 0; i < ROUNDS_MAX && is_under_way(link); i++)
        (void)take_news(link);
}

static void stop(struct sandbox *base)
{
    struct live_link *link = link_of(base);
    if (!link->has_begun)
        return;
    if (is_under_way(link))
        interrupt(link);
    const bool is_final = is_under_way(link) || link->outcome.stage == STEP_BROKEN;
    struct error why;
    const struct holder_message request = {HOLDER_END_STEP, .is_final = is_final};
    if (!live_ask_holder(link, &request, &link->report, &why))
        link->report = (struct holder_message){.reply = {.ending = why, link->job->result->usage}};
    link->has_ended |= link->report.reply.ending.reason != REASON_NONE;
    take_last_output(link);
    note_start(link);
    step_connection_close(link->connection, base->unsent);
}

/* A limit or a cancellation comes first, then what the holder saw, and last the server's word. */
static void settle_ending(const struct live_link *link)
{
    struct result *result = link->job->result;
    const struct error *seen = &link->report.reply.ending;
    const bool is_servers_end = reason_status(seen->reason) == STATUS_FAILED;
    if (result->ending.reason != REASON_NONE) {
        if (link->outcome.stage == STEP_DONE && !link->has_ended)
            result->signal = SIGINT;
    } else if (link->has_ended && !is_servers_end) {
        result->ending = *seen;
    } else if (link->outcome.stage == STEP_DONE) {
        ending_by_status(result, link->outcome.wait_status);
    } else if (link->outcome.stage == STEP_FAILED) {
        result->ending = link->outcome.failure;
    } else {
        result->signal = SIGKILL;
        error_set(&result->ending, REASON_SIGNAL, "the sandbox was killed, because %.900s",
                  *link->outcome.failure.message ? link->outcome.failure.message
                                                 : "its step server has ended");
    }
}

static void collect(struct sandbox *base)
{
    struct live_link *link = link_of(base);
    const struct job *job = link->job;
    const struct step_outcome *outcome = &link->outcome;
    if (!link->has_begun)
        return;
    job->result->usage = link->report.reply.usage;
    base->has_changes = link->report.reply.has_changes;
    job->result->is_attached |= link->report.reply.is_attached;
    holder_take_findings(job, &link->report);
    settle_ending(link);
    report_take(job, outcome->value, outcome->exception_name, outcome->exception_message,
                outcome->exception_traceback);
}

static bool read_archive(int pipe, struct archive_reader *reader, struct error *err)
{
    enum { PIECE_BYTES = 256 * 1024 };
    AUTO_BUF struct buf piece = {0};
    char *data = buf_reserve(&piece, PIECE_BYTES);
    while (!reader->is_done) {
        const bool is_readable =
            TEMP_FAILURE_RETRY(poll(&(struct pollfd){pipe, POLLIN}, 1, EXPORT_SILENCE_MS)) == 1;
        const ssize_t len = is_readable ? read(pipe, data, PIECE_BYTES) : 0;
        if (len <= 0) /* the holder says why */
            return true;
        if (!archive_reader_feed(reader, (struct bytes){data, (size_t)len}, err))
            return false;
    }
    return true;
}

static bool export(struct sandbox *base, struct archive_reader *reader, struct error *err)
{
    struct live_link *link = link_of(base);
    const struct export_request *wanted = reader->request;
    struct holder_message request = {HOLDER_EXPORT, .export = *wanted};
    AUTO_BUF struct buf baseline = {0};
    baseline_encode(&wanted->baseline, 0, wanted->baseline.count, &baseline);
    holder_add_bytes(base->pool, &request, TEXT_BASELINE, buf_bytes(&baseline));
    holder_add_texts(base->pool, &request, TEXT_GLOB, &wanted->paths);
    holder_add_texts(base->pool, &request, TEXT_EXCEPTION, &wanted->except);

    int ends[2];
    if (link->holder < 0)
        return fail(err, REASON_RUNNER_LOST, "the session's holder has gone");
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a pipe");
    request.fds = (struct passed_fds){{ends[1]}, 1};
    const bool is_asked = holder_send(link->holder, &request);
    fd_close(&ends[1]);
    const bool is_read = is_asked ? read_archive(ends[0], reader, err)
                                  : fail_errno(err, REASON_RUNNER_LOST, "cannot ask the holder");
    fd_close(&ends[0]);
    struct holder_message reply;
    struct error later;
    return is_asked && live_ask_holder(link, NULL, &reply, is_read ? err : &later) && is_read &&
           (reader->is_done || fail(err, REASON_RUNNER_LOST, "the holder did not send all of it"));
}

static int attach(struct sandbox *base, struct error *err)
{
    struct holder_message reply;
    if (!live_ask_holder(link_of(base), &(struct holder_message){HOLDER_ATTACH}, &reply, err))
        return -1;
    /* The pool closes the one that came. */
    const int fd = reply.fds.count == 1 ? fcntl(reply.fds.items[0], F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        error_set(err, REASON_ISOLATION, "the runner has too few descriptors");
    return fd;
}

/* The sandbox is the holder's, and so is the record of anything that is left of it. */
static bool destroy(struct sandbox *base, struct error *err)
{
    (void)base, (void)err;
    return true;
}

static void close_link(void *link)
{
    fd_close(&((struct live_link *)link)->holder);
}

struct sandbox *live_plan(struct sandbox *planned, struct job *job,
                          const struct strings *holder_options)
{
    const struct backend *real = planned->backend;
    struct live_link *link = pool_alloc(job->pool, 1, sizeof *link);
    *link = (struct live_link){
        .base = {&link->backend, job->pool, planned->spec, .arch = planned->arch,
                 .search_path = planned->search_path, .events = -1},
        .backend = {real->highest_tier, real->policy, real->noun, .create = create,
                    .destroy = destroy, start, observe, stop, collect, export, .attach = attach},
        .planned = planned,
        .holder_options = holder_options,
        .job = job,
        .holder = -1,
    };
    job->live = pool_adopt(job->pool, link, close_link);
    return &link->base;
}

bool live_survives(const struct job *job)
{
    const struct live_link *link = job->live;
    return link && link->holder >= 0 && !link->has_ended && (link->is_kept || link->has_begun);
}

bool live_may_store(const struct job *job)
{
    return live_survives(job) && job->live->outcome.has_started;
}

void live_release(const struct job *job, bool may_stay, const char *last_stored)
{
    struct live_link *link = job->live;
    if (!link || link->holder < 0)
        return;
    struct holder_message message = {
        HOLDER_RELEASE, .release = {link->base.has_changes && job->result->session.is_saved,
                                    job->policy->sessions.idle_timeout_ms}};
    holder_add_text(job->pool, &message, TEXT_STORED, last_stored);
    struct error farewell;
    link->has_ended = !may_stay || !holder_send(link->holder, &message);
    if (link->has_ended)
        (void)!live_ask_holder(link, &(struct holder_message){HOLDER_DESTROY}, &message, &farewell);
}

void live_close(const struct job *job)
{
    if (job->live)
        close_link(job->live);
}

static void tell_of_new_variables(const struct live_link *link)
{
    const struct job *job = link->job;
    const char *why = link->is_kept ? "this language's interpreter had ended" : link->why_new;
    const char *clause =
        pool_printf(job->pool, "session %s had its files, but its variables are new, because %s",
                    job->request.session, why);
    ending_add_clause(job->result, clause);
    job_warn(job, clause);
}

void live_complete_result(const struct job *job)
{
    static const char killed[] = "the program was killed";
    struct live_link *link = job->live;
    struct result *result = job->result;
    if (!link)
        return;
    const bool is_new = !link->is_kept || link->outcome.has_lost_variables;
    const bool was_interrupted = result->signal == SIGINT && result->ending.reason != REASON_SIGNAL;
    result->session.variables = is_new ? VARIABLES_NEW : VARIABLES_KEPT;
    const struct error plain = result->ending;
    if (was_interrupted && starts_with(plain.message, killed))
        error_set(&result->ending, plain.reason, "the step was interrupted%s",
                  plain.message + strlen(killed));
    if (link->has_ended && !result->session.is_saved &&
        (plain.reason == REASON_EXITED || plain.reason == REASON_SESSION_LOST))
        error_set(&result->ending, REASON_SESSION_LOST,
                  "the program exited with code %d, but its sandbox ended before its workspace was "
                  "stored",
                  result->exit_code);
    if (is_new && result->started_at_ms && (link->is_kept || link->session.step_number > 1))
        tell_of_new_variables(link);
    if (link->has_ended && link->has_begun)
        ending_add_clause(
            result,
            result->session.is_saved
                ? "the next step will have new variables"
                : "the next step will have the files from before this one, and new variables");
    else if (link->outcome.has_ended_interpreter)
        ending_add_clause(result,
                          "its interpreter has ended, so this language's variables are lost");
    else if (was_interrupted)
        ending_add_clause(result, "its variables are kept");
}
