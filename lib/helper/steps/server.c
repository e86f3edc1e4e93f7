#include "helper/steps/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/gvisor.h"
#include "helper/steps/driver.h"
#include "helper/steps/placement.h"
#include "helper/steps/stdio.h"

/* From an interrupt to SIGKILL: for a command's group, and for what an interpreter has started in
 * the step and may be waiting for. */
enum { COMMAND_GRACE_MS = 200, CHILDREN_GRACE_MS = 500 };

/* Node's watchdog drops a signal that comes as it changes over, so that is sent again. */
enum { NODE_REPEAT_MS = 50 };

enum stage { RECEIVING, AWAITING_DRIVER, RUNNING, DRAINING };

struct step {
    enum stage stage;
    struct pool pool;
    struct step_request request;
    struct step_failure failure; /* the first; all frames after it are passed over */
    const char *failure_subject;

    struct driver *driver; /* NULL for a command */
    bool is_interpreter_new;
    pid_t pid;
    struct pids earlier;
    bool has_begun;
    bool has_report[REPORT_COUNT];
    int64_t kill_at_ms;
    int64_t repeat_at_ms;
    struct step_done done;
};

struct server {
    struct link link;
    int child_signals;
    struct shared_stdio streams;
    struct placement placement;
    struct driver drivers[STEP_COMMAND];
    struct step step;
};

static void forget_step(struct server *server)
{
    stdio_clear_input(&server->streams);
    buf_free(&server->step.request.code);
    pool_free(&server->step.pool);
    server->step = (struct step){0};
}

static void answer_done(struct server *server)
{
    step_put(&server->link, STEP_FRAME_DONE, 0, NUMBERS(&server->step.done), (struct bytes){0});
    forget_step(server);
}

static void answer_failed(struct server *server)
{
    step_put(&server->link, STEP_FRAME_FAILED, 0, NUMBERS(&server->step.failure),
             bytes_of(server->step.failure_subject ?: ""));
    forget_step(server);
}

static void note_failure(struct step *step, enum step_action action, const char *subject)
{
    step->failure = (struct step_failure){action, errno};
    step->failure_subject = pool_strdup(&step->pool, subject);
}

static bool start_command(struct server *server)
{
    struct step *step = &server->step;
    const struct launch launch = {&step->request.args, &step->request.env, server->streams.fds, -1};
    step->failure_subject = step->request.args.items[0];
    step->pid = process_start(&launch, &step->failure);
    step->has_begun = true;
    return step->pid > 0;
}

static bool start_in_interpreter(struct server *server)
{
    struct step *step = &server->step;
    struct driver *driver = step->driver;
    step->failure_subject = step->request.interpreter.items[0];
    step->is_interpreter_new = !driver_can_take(driver, &step->request);
    step->done.has_lost_variables = step->is_interpreter_new && driver->has_existed;
    step->earlier = processes_list(&step->pool);
    if (step->is_interpreter_new &&
        !driver_start(driver, &step->request, server->streams.fds, &step->failure))
        return false;
    step->pid = driver->pid;
    driver_send(driver, &step->request);
    (void)link_write(&driver->link);
    return true;
}

static void start_step(struct server *server)
{
    struct step *step = &server->step;
    stdio_begin_step(&server->streams);
    if (!(step->driver ? start_in_interpreter(server) : start_command(server))) {
        answer_failed(server);
        return;
    }
    step->stage = RUNNING;
    step->kill_at_ms = step->repeat_at_ms = INT64_MAX;
    step_put_plain(&server->link, STEP_FRAME_STARTED);
}

static void end_step(struct server *server, int wait_status)
{
    struct step *step = &server->step;
    if (step->driver)
        step->driver->was_interrupted = step->done.was_interrupted;
    else if (step->kill_at_ms < INT64_MAX)
        (void)kill(-step->pid, SIGKILL);
    step->done.wait_status = wait_status;
    step->stage = DRAINING;
    stdio_end_step(&server->streams);
}

/* An interpreter first, so that it does not go on as if its child had ended by itself. */
static void send_interrupt(struct step *step)
{
    (void)kill(step->driver ? step->pid : -step->pid, SIGINT);
    if (step->driver)
        processes_signal_new(step->pid, &step->earlier, SIGINT);
    if (step->request.run.language == STEP_JAVASCRIPT)
        step->repeat_at_ms = steady_ms() + NODE_REPEAT_MS;
}

static void interrupt(struct step *step)
{
    if (step->stage != RUNNING || step->done.was_interrupted)
        return;
    step->done.was_interrupted = true;
    step->kill_at_ms = steady_ms() + (step->driver ? CHILDREN_GRACE_MS : COMMAND_GRACE_MS);
    if (step->has_begun)
        send_interrupt(step);
}

static void signal_if_due(struct step *step)
{
    if (steady_ms() >= step->repeat_at_ms) {
        step->repeat_at_ms = steady_ms() + NODE_REPEAT_MS;
        (void)kill(step->pid, SIGINT);
    }
    if (steady_ms() < step->kill_at_ms)
        return;
    step->kill_at_ms = INT64_MAX;
    if (step->driver)
        processes_signal_new(step->pid, &step->earlier, SIGKILL);
    else
        (void)kill(-step->pid, SIGKILL);
}

static bool take_field(struct server *server, const struct frame *frame)
{
    struct step *step = &server->step;
    struct step_request *request = &step->request;
    struct strings *const lists[] = {[FIELD_INTERPRETER_WORD] = &request->interpreter,
                                     [FIELD_ARGUMENT] = &request->args,
                                     [FIELD_VARIABLE] = &request->env};
    const struct bytes text = frame->payload;
    if (frame->channel < LEN(lists))
        strings_add(&step->pool, lists[frame->channel],
                    pool_strndup(&step->pool, text.data, text.len));
    else if (frame->channel == FIELD_ENTRYPOINT)
        request->entrypoint = pool_strndup(&step->pool, text.data, text.len);
    else if (frame->channel == FIELD_CODE)
        buf_add(&request->code, text.data, text.len);
    else if (frame->channel != FIELD_STANDARD_INPUT)
        return false;
    else if (!stdio_add_input(&server->streams, text))
        note_failure(step, ACTION_WRITE, "stdin");
    return true;
}

static bool take_run(struct server *server, struct frame *frame)
{
    struct step *step = &server->step;
    struct step_request *request = &step->request;
    if (!frame_take(frame, NUMBERS(&request->run)) || request->run.language > STEP_COMMAND)
        return false;
    if (request->run.language != STEP_COMMAND)
        step->driver = &server->drivers[request->run.language];
    if ((step->driver ? request->interpreter : request->args).count == 0)
        return false;
    if (step->driver && step->driver->source.len == 0) {
        step->stage = AWAITING_DRIVER;
        step_put_plain(&server->link, STEP_FRAME_WANT_DRIVER);
    } else {
        start_step(server);
    }
    return true;
}

static bool take_last(struct server *server, struct frame *frame)
{
    placement_finish(&server->placement);
    if (frame->type == STEP_FRAME_ABANDON)
        server->step.failure = (struct step_failure){ACTION_ABANDON};
    if (server->step.failure.action)
        answer_failed(server);
    else if (frame->type == STEP_FRAME_RESTORE)
        answer_done(server);
    else
        return take_run(server, frame);
    return true;
}

static bool take_part(struct server *server, struct frame *frame)
{
    struct placement *placement = &server->placement;
    switch (frame->type) {
    case STEP_FRAME_REMOVAL:
        if (!placement_remove(placement, frame->payload))
            note_failure(&server->step, ACTION_REMOVE, placement->path);
        return true;
    case STEP_FRAME_FILE:
    case STEP_FRAME_CONTENT:
        if (!(frame->type == STEP_FRAME_FILE ? placement_begin_file(placement, frame)
                                             : placement_add_content(placement, frame->payload)))
            note_failure(&server->step, ACTION_WRITE, placement->path);
        return true;
    case STEP_FRAME_FIELD:
        return take_field(server, frame);
    default:
        return false;
    }
}

/* False if it is out of place. */
static bool take_from_runner(struct server *server, struct frame *frame)
{
    struct step *step = &server->step;
    switch (frame->type) {
    case STEP_FRAME_INTERRUPT:
        interrupt(step);
        return true;
    case STEP_FRAME_DRIVER:
        if (step->stage != AWAITING_DRIVER)
            return false;
        buf_add(&step->driver->source, frame->payload.data, frame->payload.len);
        start_step(server);
        return true;
    case STEP_FRAME_ABANDON:
        return step->stage <= AWAITING_DRIVER && take_last(server, frame);
    case STEP_FRAME_RUN:
    case STEP_FRAME_RESTORE:
        return step->stage == RECEIVING && take_last(server, frame);
    default:
        return step->stage == RECEIVING && (step->failure.action || take_part(server, frame));
    }
}

static bool take_from_driver(struct server *server, const struct frame *frame)
{
    struct step *step = &server->step;
    if (step->has_begun == (frame->type == DRIVER_BEGUN))
        return false;
    switch (frame->type) {
    case DRIVER_BEGUN:
        step->has_begun = true;
        if (step->done.was_interrupted)
            send_interrupt(step);
        return true;
    case DRIVER_REPORT:
        if (frame->channel >= REPORT_COUNT || step->has_report[frame->channel] ||
            frame->payload.len > STEP_REPORT_BYTES_MAX)
            return false;
        step->has_report[frame->channel] = true;
        step_put_text(&server->link, STEP_FRAME_REPORT, frame->channel, frame->payload);
        return true;
    case DRIVER_ENDED: {
        const char *code = pool_strndup(&step->pool, frame->payload.data, frame->payload.len);
        end_step(server, W_EXITCODE((int)(strtol(code, NULL, 10) & 0xff), 0));
        return true;
    }
    default:
        return false;
    }
}

/* Returns whether there may be more. An interpreter whose socket a step has written to is killed,
 * since the end of that step could not be told. */
static bool hear_driver(struct server *server)
{
    struct link *link = &server->step.driver->link;
    const bool has_read = link_read(link);
    struct frame frame;
    while (server->step.stage == RUNNING && !link->is_garbled && link_next(link, &frame))
        link->is_garbled = !take_from_driver(server, &frame);
    if (link->is_garbled)
        (void)kill(server->step.pid, SIGKILL);
    return has_read && server->step.stage == RUNNING;
}

static void note_death(struct server *server, pid_t pid, int wait_status)
{
    struct step *step = &server->step;
    const bool is_the_steps = step->stage == RUNNING && pid == step->pid;
    while (is_the_steps && step->driver && hear_driver(server))
        continue;
    /* It was dying when the step came, so the step has not run. */
    const bool may_retry = is_the_steps && step->driver && !step->has_begun &&
                           !step->is_interpreter_new && !step->driver->link.is_garbled;
    if (pid == server->drivers[STEP_PYTHON].pid)
        stdio_recover(&server->streams, server->placement.tops[PLACE_HOME]);
    for (size_t i = 0; i < LEN(server->drivers); i++)
        if (pid == server->drivers[i].pid)
            driver_forget(&server->drivers[i]);
    if (!is_the_steps || (may_retry && start_in_interpreter(server)))
        return;
    step->done.has_ended_interpreter = step->driver != NULL;
    if (step->stage == RUNNING)
        end_step(server, wait_status);
}

static void reap(struct server *server)
{
    struct signalfd_siginfo signal;
    if (read(server->child_signals, &signal, sizeof signal) < 0)
        return;
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG | __WALL)) > 0;)
        note_death(server, pid, wait_status);
}

enum watched { FROM_RUNNER, TO_RUNNER, CHILDREN, STDOUT, STDERR, DRIVER, WATCHED_COUNT };

static void await_news(const struct server *server, struct pollfd fds[WATCHED_COUNT])
{
    const struct step *step = &server->step;
    const bool is_running = step->stage == RUNNING;
    const bool takes_output = is_running && !link_is_busy(&server->link);
    const bool has_more = server->link.outbox.len > 0 || step->stage == DRAINING;
    const struct link *driver = is_running && step->driver ? &step->driver->link : NULL;
    fds[FROM_RUNNER] = (struct pollfd){server->link.from, POLLIN};
    fds[TO_RUNNER] = (struct pollfd){server->link.to, has_more ? POLLOUT : 0};
    fds[CHILDREN] = (struct pollfd){server->child_signals, POLLIN};
    fds[STDOUT] = (struct pollfd){takes_output ? server->streams.readers[0] : -1, POLLIN};
    fds[STDERR] = (struct pollfd){takes_output ? server->streams.readers[1] : -1, POLLIN};
    fds[DRIVER] = (struct pollfd){-1};
    if (driver && !driver->is_closed && !driver->is_garbled)
        fds[DRIVER] = (struct pollfd){driver->from, driver->outbox.len ? POLLIN | POLLOUT : POLLIN};
    const int64_t due_ms = is_running ? MIN(step->kill_at_ms, step->repeat_at_ms) : INT64_MAX;
    (void)poll(fds, WATCHED_COUNT, due_ms < INT64_MAX ? poll_timeout_until(due_ms) : -1);
}

static void advance_step(struct server *server, const struct pollfd fds[WATCHED_COUNT])
{
    for (unsigned i = 0; i < 2; i++)
        if (fds[STDOUT + i].revents)
            stdio_forward(&server->streams, i, &server->link);
    if (fds[DRIVER].revents) {
        (void)link_write(&server->step.driver->link);
        (void)hear_driver(server);
    }
    if (fds[CHILDREN].revents)
        reap(server);
    if (server->step.stage == RUNNING)
        signal_if_due(&server->step);
    if (server->step.stage == DRAINING && stdio_drain(&server->streams, &server->link))
        answer_done(server);
}

static bool hear_runner(struct server *server)
{
    struct frame frame;
    (void)link_read(&server->link);
    while (link_next(&server->link, &frame))
        if (!take_from_runner(server, &frame))
            return false;
    return !server->link.is_garbled;
}

/* With every signal blocked, only SIGKILL from a step ends the server. gVisor may have no
 * subreapers, and there the agent reaps the orphans. */
static bool set_up(struct server *server)
{
    sigset_t all, child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    server->link = link_new(STDIN_FILENO, STDOUT_FILENO);
    server->child_signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    return server->child_signals >= 0 && sigprocmask(SIG_SETMASK, &all, NULL) == 0 &&
           prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0 &&
           (kernel_is_gvisor() || prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) == 0) &&
           fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) == 0 && placement_open(&server->placement) &&
           stdio_open(&server->streams, server->placement.tops[PLACE_HOME]);
}

bool steps_serve(struct error *err)
{
    static struct server server;
    if (!set_up(&server))
        return fail_errno(err, REASON_ISOLATION, "cannot start the step server");
    while (!server.link.is_closed) {
        struct pollfd fds[WATCHED_COUNT];
        await_news(&server, fds);
        if (fds[TO_RUNNER].revents & (POLLERR | POLLHUP))
            break;
        advance_step(&server, fds);
        if (fds[FROM_RUNNER].revents && !hear_runner(&server))
            return fail(err, REASON_ISOLATION, "the step server got a frame that is out of place");
        (void)link_write(&server.link);
    }
    return true;
}
