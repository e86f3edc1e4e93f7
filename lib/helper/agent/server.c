/* The pod's first process: it takes one program, runs it once, and reports. */
#include "helper/agent/server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "helper/agent/agent.h"
#include "sandbox/jail/stdout_buffer.h"
#include "sandbox/wire/layout.h"
#include "sandbox/workspace/summary.h"

#define STEP_DISCARD "end the waiting Python"
enum { REPORT_MS = 250, SWEEP_MS = 2, LAST_WORDS_MS = 1000 };

void server_send_failure(struct server *server, const char *step, const char *subject, int error)
{
    char text[FILES_PATH_MAX + 64];
    (void)snprintf(text, sizeof text, "%s%s%s", step, *subject ? " " : "", subject);
    const struct wire_failure failure = {error, strcmp(step, JAIL_STEP_EXECUTE) == 0};
    link_put(&server->link, FRAME_FAILED, 0, NUMBERS(&failure), bytes_of(text));
}

static void report_failure(struct server *server, const char *step, const char *subject, int error)
{
    server_send_failure(server, step, subject, error);
    server->stage = DONE;
}

/* The relay is in /proc, and a main process that has just ended is not. */
enum wire_cause server_read_meter(struct server *server)
{
    const int unseen_tasks = server->child.has_ended - 1 - (server->live.phase != LIVE_NOT);
    server->meter.sampler.skips_attached = server->attach.was_used;
    const enum wire_cause cause = meter_read(&server->meter, &server->limits, unseen_tasks);
    server->meter.usage.denials |=
        server->child.monitor.denials | (server->child.lacks_monitor ? LACKS_MONITOR : 0);
    const bool has_too_many =
        !server->child.other_tasks && server->meter.usage.pids_peak > server->limits.pids;
    return cause == CAUSE_NONE && has_too_many ? CAUSE_PIDS : cause;
}

static bool start_program(struct server *server, int *const ends[3], struct jail_report *failure)
{
    struct agent_child *child = &server->child;
    struct interpreter *interpreter = &server->interpreter;
    struct jail_run run = {server->delivery.argv, server->delivery.env};
    if (!child_open_stdio(child, &server->limits, ends, run.stdio)) {
        *failure = (struct jail_report){JAIL_FAILED, "make pipes", .error = errno};
        return false;
    }
    const bool is_preloaded = interpreter_offer(interpreter, child, &run, &server->limits);
    if (!is_preloaded && !interpreter_discard(interpreter, child)) {
        *failure = (struct jail_report){JAIL_FAILED, STEP_DISCARD, .error = errno};
        return false;
    }
    meter_start(&server->meter, child->proc_fd, server->delivery.disk_fd,
                server->claimed_padding.other_bytes + server->surplus_bytes +
                    (server->reserve < 0 ? 0 : LAYOUT_RESERVE_BYTES));
    child->guards_inputs = child->inputs->count > 0 && !server->limits.is_live;
    if (!is_preloaded)
        return child_start(child, &run, &server->limits, server->epoll, failure);
    /* The imports' memory counts, and a short program would be gone by the first sample. */
    (void)meter_read(&server->meter, &server->limits, -1);
    interpreter_release(interpreter, child, &run);
    return true;
}

static bool start(struct server *server)
{
    int *const ends[] = {&server->input.to, &server->outputs[0].from, &server->outputs[1].from};
    struct jail_report failure;
    if (!network_open(&server->network, server->epoll)) {
        report_failure(server, "listen for the proxy", "", errno);
        return true;
    }
    server->deadline_ms = steady_ms() + server->limits.run_ms;
    if (server->limits.is_live && !agent_live_open(server)) {
        report_failure(server, "prepare for steps", "", errno);
        return true;
    }
    server->reserve = padding_reserve();
    if (!start_program(server, ends, &failure)) {
        report_failure(server, failure.step, failure.subject, failure.error);
        return true;
    }
    server->stage = RUNNING;
    server->sample_ms = steady_ms() + SAMPLE_MS;
    link_put_plain(&server->link, FRAME_STARTED);
    return wake_on_change(server->epoll, *ends[0]) && wake_on_change(server->epoll, *ends[1]) &&
           wake_on_change(server->epoll, *ends[2]);
}

static bool preload(struct server *server, struct frame *frame)
{
    struct wire_start limits;
    struct jail_report failure;
    if (server->has_preloaded || server->is_frozen || !frame_take(frame, NUMBERS(&limits)) ||
        !delivery_is_whole(&server->delivery))
        return false;
    server->has_preloaded = true;
    if (!interpreter_start(&server->interpreter, &server->child, &server->delivery, &limits,
                           server->epoll, &failure))
        report_failure(server, failure.step, failure.subject, failure.error);
    delivery_restart(&server->delivery);
    return true;
}

/* Takes up what a warm pod has beyond its contract's limits. Both files stay open for good. */
static bool take_padding(struct server *server, struct frame *frame)
{
    if (!frame_take(frame, NUMBERS(&server->claimed_padding)))
        return false;
    server->is_claimed = true;
    struct padding padding;
    if (padding_open(&padding, server->delivery.disk_fd) &&
        padding_resize(&padding, server->claimed_padding))
        link_put_plain(&server->link, FRAME_DONE);
    else
        report_failure(server, "fill the extra room", "", errno);
    return true;
}

static bool take_surplus(struct server *server, struct frame *frame)
{
    struct wire_surplus surplus;
    if (server->surplus_bytes || !frame_take(frame, NUMBERS(&surplus)))
        return false;
    server->surplus_bytes = surplus.memory_bytes;
    server->live.cpu_millis = surplus.cpu_millis;
    if (padding_hold(surplus.memory_bytes))
        link_put_plain(&server->link, FRAME_DONE);
    else
        report_failure(server, "fill the memory that admission added", "", errno);
    server->link.heard_ms = steady_ms(); /* that can take long, and nothing was read meanwhile */
    return true;
}

static bool receive(struct server *server, struct frame *frame)
{
    struct delivery *delivery = &server->delivery;
    if (frame->type == FRAME_START)
        return !server->is_frozen && frame_take(frame, NUMBERS(&server->limits)) &&
               delivery_finish(delivery) && start(server);
    if (frame->type == FRAME_KEY)
        return link_take_key(&server->link, frame);
    if (frame->type == FRAME_PRELOAD)
        return preload(server, frame);
    if (frame->type == FRAME_PROBE)
        return network_probe(frame, &server->link);
    if (frame->type == FRAME_LISTEN)
        return network_take_endpoint(&server->network, frame);
    if (frame->type == FRAME_PADDING)
        return take_padding(server, frame);
    if (frame->type == FRAME_SURPLUS)
        return take_surplus(server, frame);
    if (delivery_take(delivery, frame))
        return true;
    if (errno == EPROTO)
        return false;
    report_failure(server, "write", delivery->path, errno);
    return true;
}

void server_end(struct server *server, enum wire_cause cause)
{
    if (server->stage == RUNNING) {
        (void)server_read_meter(server);
        server->end = (struct wire_end){cause, server->child.wait_status};
        server->stage = KILLING;
    }
}

/* False for a frame that breaks the rules, as a second FRAME_START does. */
static bool take(struct server *server, struct frame *frame)
{
    const bool has_ended = server->stage == DONE && server->end.cause != CAUSE_NONE;
    if (is_for_attached(frame) || frame->type == FRAME_KEEP)
        return agent_attach_take(server, frame);
    if ((has_ended || server->live.phase == LIVE_IDLE) && frame->channel == CHANNEL_ARCHIVE)
        return exporter_take(&server->exporter, frame, &server->link);
    if (frame->type == FRAME_HEARTBEAT || server->stage == DONE)
        return true;
    if (server->live.phase != LIVE_NOT && is_for_live(frame))
        return agent_live_take(server, frame);
    if (frame->type == FRAME_FREEZE || frame->type == FRAME_THAW) {
        server->is_frozen = frame->type == FRAME_FREEZE;
        child_pause(&server->child, server->is_frozen);
        link_put_plain(&server->link, FRAME_DONE);
        return true;
    }
    if (server->stage == RECEIVING)
        return receive(server, frame);
    if (is_for_tunnel(frame))
        return tunnel_take(&server->network.tunnel, frame);
    switch (frame->type) {
    case FRAME_DATA:
    case FRAME_CLOSE:
        return receiver_take(&server->input, frame);
    case FRAME_ACK:
        return sender_take(&server->outputs[frame->channel == CHANNEL_STDERR], frame);
    case FRAME_STOP:
        server_end(server, CAUSE_STOPPED);
        return true;
    default:
        return false;
    }
}

void server_report_usage(struct server *server)
{
    link_put(&server->link, FRAME_USAGE, 0, NUMBERS(&server->meter.usage), (struct bytes){0});
    server->report_ms = steady_ms() + REPORT_MS;
}

/* Each stage's function returns when it wants to be called again. */
static int64_t watch_interpreter(struct server *server)
{
    struct interpreter *interpreter = &server->interpreter;
    const enum interpreter_state before = interpreter->state;
    int64_t next_ms = INT64_MAX;
    if (before == INTERPRETER_NONE)
        return next_ms;
    const enum preload_fault fault =
        interpreter_watch(interpreter, &server->child, server->delivery.disk_fd, &next_ms);
    if (!fault && interpreter->state != before)
        link_put_plain(&server->link, FRAME_DONE);
    if (!fault)
        return next_ms;

    const struct wire_preload_failure failure = {fault, server->child.wait_status};
    if (!interpreter_discard(interpreter, &server->child)) {
        report_failure(server, STEP_DISCARD, "", errno);
    } else if (!server->is_claimed) { /* or else the run goes on, with a new Python */
        link_put(&server->link, FRAME_PRELOAD_FAILED, 0, NUMBERS(&failure),
                 (struct bytes){interpreter->last_line, interpreter->line_len});
        server->stage = DONE;
    }
    return INT64_MAX;
}

static int64_t watch(struct server *server)
{
    if (server->is_frozen) /* again each time, since a timer can send SIGCONT */
        child_pause(&server->child, true);
    const int64_t child_ms = child_watch(&server->child);
    const bool has_more = child_reap(&server->child);
    const bool is_late = steady_ms() >= server->deadline_ms;
    /* Under gVisor the program can have kept the agent stopped until it was done. */
    if (server->child.has_ended && !(is_late && kernel_is_gvisor())) {
        server_end(server, CAUSE_EXITED);
    } else if (is_late) {
        server_end(server, CAUSE_WALL_CLOCK);
    } else if (steady_ms() >= server->sample_ms) {
        /* Sampling is paid from the program's CPU rate, so a large tree is looked at less often. */
        enum wire_cause cause = server_read_meter(server);
        const bool is_held = server->live.phase != LIVE_NOT || server->live.cpu_millis;
        if (cause == CAUSE_NONE && is_held && !server->is_frozen)
            cause = agent_live_hold_limits(server);
        server->sample_ms = steady_ms() + SAMPLE_MS + MIN(server->meter.sampler.tasks, 200);
        if (cause != CAUSE_NONE)
            server_end(server, cause);
        else if (steady_ms() >= server->report_ms && !link_is_busy(&server->link))
            server_report_usage(server);
    }
    const int64_t next_ms = MIN(child_ms, MIN(server->sample_ms, server->deadline_ms));
    return has_more || server->stage != RUNNING ? 0 : next_ms;
}

static void drain_outputs(struct server *server)
{
    AUTO_FD int home = open(JAIL_HOME, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < LEN(server->outputs); i++) {
        struct sender *output = &server->outputs[i];
        struct buf unflushed = {0};
        stdout_buffer_recover(home, server->child.output_pipes[i], &unflushed);
        output->last = buf_keep(&unflushed, &server->delivery.pool);
        output->is_draining = true;
    }
}

static int64_t kill_all(struct server *server)
{
    if (agent_attach_needs_time(server) || !child_sweep(&server->child))
        return steady_ms() + SWEEP_MS;
    relay_finish(&server->child.relay);
    /* A process killed for memory ends the run, whatever the others went on to do. */
    const enum wire_cause cause = server_read_meter(server);
    if (server->end.cause == CAUSE_EXITED && (cause == CAUSE_MEMORY || cause == CAUSE_FILES))
        server->end.cause = cause;
    fd_close(&server->reserve);
    drain_outputs(server);
    server->stage = DRAINING;
    return 0;
}

static int64_t report_end(struct server *server)
{
    if (server->outputs[0].from >= 0 || server->outputs[1].from >= 0)
        return INT64_MAX;
    if (server->live.phase == LIVE_NOT) {
        const struct workspace_summary summary = workspace_summarize(server->delivery.disk_fd);
        server->end.summary_key = (int64_t)summary.key;
        server->end.summary = (int64_t)summary.hash;
        if (inputs_have_changed(&server->delivery.inputs, server->delivery.disk_fd))
            server->meter.usage.denials |= CHANGED_INPUTS;
    }
    server->exporter.is_tracker_behind = true;
    server_report_usage(server);
    link_put(&server->link, FRAME_END, 0, NUMBERS(&server->end), (struct bytes){0});
    server->stage = DONE;
    return 0;
}

static int64_t advance(struct server *server)
{
    switch (server->stage) {
    case RECEIVING:
        return watch_interpreter(server);
    case RUNNING:
        return server->live.phase >= LIVE_FREEZING ? agent_live_keep_frozen(server) : watch(server);
    case KILLING:
        return kill_all(server);
    case DRAINING:
        return report_end(server);
    default:
        return INT64_MAX;
    }
}

static void leave_soon(struct server *server, enum wire_cause cause)
{
    server_end(server, cause);
    const int64_t wait_ms = server->stage == RECEIVING ? 0 : LAST_WORDS_MS;
    server->exit_ms = MIN(server->exit_ms, steady_ms() + wait_ms);
}

static bool converse(struct server *server, struct error *err)
{
    struct link *link = &server->link;
    while (steady_ms() < server->exit_ms && !link->is_closed) {
        bool has_moved = link_read(link);
        for (struct frame frame; link_next(link, &frame);)
            if (!take(server, &frame))
                return fail(err, REASON_BAD_INPUT, "frame %#x is out of place", frame.type);
        if (link->is_garbled)
            return fail(err, REASON_BAD_INPUT, "what arrived is no frame");
        if (is_told_to_terminate(server->signals))
            leave_soon(server, CAUSE_TERMINATED);
        if (link_is_silent(link))
            leave_soon(server, CAUSE_ABANDONED);

        const int64_t stage_ms = advance(server);
        const int64_t heartbeat_ms = link_keep_alive(link);
        has_moved |= server->stage != DONE && receiver_move(&server->input, link);
        for (size_t i = 0; i < LEN(server->outputs) && server->stage != DONE; i++)
            has_moved |= sender_move(&server->outputs[i], link);
        has_moved |= server->stage == RUNNING && network_move(&server->network, link);
        has_moved |= agent_attach_move(server);
        has_moved |= exporter_move(&server->exporter, link);
        has_moved |= link_write(link);
        await_change(server->epoll,
                     has_moved ? 0 : MIN(MIN(stage_ms, heartbeat_ms), server->exit_ms));
    }
    return true;
}

static bool set_up(struct server *server)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    server->signals = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC);
    server->epoll = epoll_create1(EPOLL_CLOEXEC);
    server->child.proc_fd = open("/proc", O_PATH | O_CLOEXEC);
    return server->child.proc_fd >= 0 && prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0 &&
           signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGCHLD, SIG_DFL) != SIG_ERR &&
           sigprocmask(SIG_SETMASK, &heard, NULL) == 0 &&
           wake_on_change(server->epoll, server->signals) && delivery_open(&server->delivery);
}

bool agent_serve(struct error *err)
{
    static struct server server = {
        .input = {CHANNEL_STDIN, -1},
        .outputs = {{CHANNEL_STDOUT, -1, .awaits_draining = true},
                    {CHANNEL_STDERR, -1, .awaits_draining = true}},
        .exporter.archive = {CHANNEL_ARCHIVE, -1},
        .exit_ms = INT64_MAX,
    };
    if (getpid() != 1)
        return fail(err, REASON_ISOLATION, "it must be the first process of its container");
    if (!set_up(&server))
        return fail_errno(err, REASON_ISOLATION, "cannot set up in " JAIL_WORKSPACE);
    if (!relay_await(server.signals, &server.child.relay, &server.link, err))
        return false;
    server.exporter.disk_fd = server.delivery.disk_fd;
    server.child.inputs = &server.delivery.inputs;
    agent_attach_open(&server);
    if (kernel_is_gvisor() && !link_send_key(&server.link))
        return fail_errno(err, REASON_ISOLATION, "cannot make a key for the stream");
    if (!wake_on_change(server.epoll, server.link.from) ||
        !wake_on_change(server.epoll, server.link.to))
        return fail_errno(err, REASON_ISOLATION, "cannot wait for the stream");

    struct wire_hello hello = meter_describe_pod();
    server.child.other_tasks = child_count_others();
    hello.has_task_limit = server.child.other_tasks > 0;
    hello.may_use_low_ports = network_may_use_low_ports();
    link_put(&server.link, FRAME_HELLO, 0, NUMBERS(&hello), (struct bytes){0});
    return converse(&server, err);
}
