/* The steps of a live pod: each has its own limits, usage and network, and between them the program
 * is stopped by SIGSTOP. A timer's SIGCONT undoes that, so its CPU time is watched as well. */
#include <errno.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "helper/agent/server.h"
#include "sandbox/wire/layout.h"

enum { FREEZE_MS = 3000, FREEZE_POLL_MS = 1, IDLE_CHECK_MS = 250 };

bool agent_live_open(struct server *server)
{
    struct live *live = &server->live;
    *live = (struct live){LIVE_AWAKE, server->deadline_ms, server->limits.pids};
    server->exporter.tracker = change_tracker_open(server->delivery.disk_fd);
    return server->exporter.tracker && padding_open(&live->padding, server->delivery.disk_fd);
}

static void set_pace(struct link *link, bool is_idle)
{
    link->heartbeat_ms = is_idle ? WIRE_IDLE_HEARTBEAT_MS : WIRE_HEARTBEAT_MS;
    link->silence_ms = is_idle ? WIRE_IDLE_SILENCE_MS : WIRE_SILENCE_MS;
}

/* Why a frozen program must end, if it must. One that has only just woken is stopped again. */
static enum wire_cause check_idle(struct server *server)
{
    struct live *live = &server->live;
    const int64_t cpu_us = meter_cpu_us(&server->meter, server->child.relay.pid);
    if (cpu_us <= live->seen_cpu_us)
        return CAUSE_NONE;
    live->seen_cpu_us = cpu_us;
    /* Until one of the frozen has run, the time is another's, such as that of a kubectl exec. */
    const int64_t frozen_cpu_ns = meter_cpu_ns_of(buf_bytes(&live->frozen_pids));
    live->has_woken |= frozen_cpu_ns < 0 || frozen_cpu_ns != live->frozen_cpu_ns;
    if (live->has_woken)
        child_pause(&server->child, true);
    else
        live->idle_cpu_us = cpu_us;
    const bool has_gained = cpu_us - live->idle_cpu_us > INT64_C(1000) * WIRE_IDLE_CPU_MS;
    return has_gained ? CAUSE_NOT_FROZEN : CAUSE_NONE;
}

static void set_limits(struct server *server, const struct wire_step *step)
{
    struct live *live = &server->live;
    /* After a step with a lower limit, processes may have any. */
    if (step->pids < live->most_pids || server->limits.pids < live->most_pids)
        child_limit_tasks(&server->child, step->pids + 1);
    server->limits.cpu_ms = step->cpu_ms;
    server->limits.pids = step->pids;
    server->limits.workspace_files = step->workspace_files;
    server->deadline_ms = MIN(steady_ms() + step->run_ms, live->last_ms);
    live->cpu_millis = step->cpu_millis;
    live->throttle = (struct throttle){0};
    live->is_throttled = false;
    live->samples_over_pids = 0;
}

static void restart_meters(struct server *server, const struct wire_step *step)
{
    struct agent_child *child = &server->child;
    struct meter *meter = &server->meter;
    const int64_t oom_kills = meter->oom_kills; /* one for the new padding ends this step */
    meter_start(meter, child->proc_fd, server->delivery.disk_fd,
                step->padding.other_bytes + server->surplus_bytes +
                    (server->reserve < 0 ? 0 : LAYOUT_RESERVE_BYTES));
    meter->oom_kills = oom_kills;
    meter->given_bytes += step->incoming_bytes;
    meter->given_files += step->incoming_files;
    child->monitor =
        monitor_start(child->proc_fd, server->limits.open_files, child->monitor.notifications);
    child->monitor.allows_ip_sockets = step->has_ip_sockets != 0;
}

static void refuse_step(struct server *server, const char *what)
{
    server_send_failure(server, what, "", errno);
    server_end(server, CAUSE_NOT_BEGUN);
}

static void begin_step(struct server *server, const struct wire_step *step)
{
    const enum wire_cause cause = check_idle(server);
    if (cause != CAUSE_NONE) {
        server_end(server, cause);
    } else if (!network_open(&server->network, server->epoll)) {
        refuse_step(server, "listen for the proxy");
    } else if (!padding_resize(&server->live.padding, step->padding)) {
        refuse_step(server, "fill the extra room");
    } else {
        server->reserve = padding_reserve();
        set_limits(server, step);
        restart_meters(server, step);
        server->live.phase = LIVE_AWAKE;
        server->sample_ms = steady_ms() + SAMPLE_MS;
        set_pace(&server->link, false);
        child_pause(&server->child, false);
        link_put_plain(&server->link, FRAME_DONE);
    }
}

static void end_step(struct server *server)
{
    child_pause(&server->child, true);
    network_close(&server->network);
    server->live.phase = LIVE_FREEZING;
    server->live.frozen_by_ms = steady_ms() + FREEZE_MS;
}

static void mark_stored(struct server *server)
{
    change_tracker_mark(server->exporter.tracker);
    server->link.heard_ms = steady_ms(); /* that can take long, and nothing was read meanwhile */
    link_put_plain(&server->link, FRAME_DONE);
}

bool is_for_live(const struct frame *frame)
{
    return frame->type == FRAME_BEGIN_STEP || frame->type == FRAME_END_STEP ||
           frame->type == FRAME_MARK || frame->type == FRAME_LISTEN || frame->type == FRAME_PROBE;
}

bool agent_live_take(struct server *server, struct frame *frame)
{
    const enum live_phase phase = server->live.phase;
    struct wire_step step;
    if (server->stage != RUNNING) /* sbx-pod has yet to learn of that */
        return true;
    if (server->exporter.is_walking || phase == LIVE_FREEZING)
        return false;
    if (frame->type == FRAME_MARK) {
        mark_stored(server);
        return true;
    }
    if (frame->type == FRAME_END_STEP) {
        end_step(server);
        return phase == LIVE_AWAKE;
    }
    if (phase != LIVE_IDLE)
        return false;
    if (frame->type == FRAME_LISTEN)
        return network_take_endpoint(&server->network, frame);
    if (frame->type == FRAME_PROBE)
        return network_probe(frame, &server->link);
    if (!frame_take(frame, NUMBERS(&step)) || step.pids > server->live.most_pids)
        return false;
    begin_step(server, &step);
    return true;
}

/* The relay and the step server are in /proc too. */
static int64_t count_tasks(const struct server *server)
{
    return MAX(server->meter.sampler.tasks - 2, 0);
}

enum wire_cause agent_live_hold_limits(struct server *server)
{
    struct live *live = &server->live;
    const bool was_throttled = live->is_throttled;
    live->is_throttled =
        live->cpu_millis &&
        throttle_should_pause(&live->throttle, server->meter.usage.cpu_ms * 1000, live->cpu_millis);
    if (live->is_throttled || was_throttled)
        child_pause(&server->child, live->is_throttled);

    /* A process can raise its soft limit. One walk of /proc can count too many, so it takes two. */
    const bool has_too_many =
        server->limits.pids < live->most_pids && count_tasks(server) > server->limits.pids;
    live->samples_over_pids = has_too_many ? live->samples_over_pids + 1 : 0;
    return live->samples_over_pids > 1 ? CAUSE_PIDS : CAUSE_NONE;
}

static void report_idle(struct server *server)
{
    struct live *live = &server->live;
    fd_close(&server->reserve);
    child_list(&server->child, &live->frozen_pids);
    live->frozen_cpu_ns = meter_cpu_ns_of(buf_bytes(&live->frozen_pids));
    live->has_woken = !child_is_stopped(&server->child); /* it could have forked past the list */
    live->seen_cpu_us = live->idle_cpu_us = meter_cpu_us(&server->meter, server->child.relay.pid);
    struct wire_padding padding = live->padding.sizes;
    padding.other_bytes += server->surplus_bytes;
    struct wire_idle idle = meter_count_held(&server->meter, padding);
    idle.tasks = count_tasks(server);
    idle.has_monitor = server->child.monitor.notifications >= 0;
    idle.has_changes = change_tracker_has_changes(server->exporter.tracker);
    server_report_usage(server);
    link_put(&server->link, FRAME_IDLE, 0, NUMBERS(&idle), (struct bytes){0});
    live->phase = LIVE_IDLE;
    server->sample_ms = steady_ms() + IDLE_CHECK_MS;
    set_pace(&server->link, true);
}

static enum wire_cause await_stop(struct server *server)
{
    if (!child_is_stopped(&server->child)) {
        child_pause(&server->child, true);
        return steady_ms() < server->live.frozen_by_ms ? CAUSE_NONE : CAUSE_NOT_FROZEN;
    }
    const enum wire_cause cause = server_read_meter(server);
    if (cause == CAUSE_NONE)
        report_idle(server);
    return cause;
}

int64_t agent_live_keep_frozen(struct server *server)
{
    struct live *live = &server->live;
    const bool has_more = child_reap(&server->child);
    enum wire_cause cause = CAUSE_NONE;
    if (server->child.has_ended) {
        cause = CAUSE_EXITED;
    } else if (live->phase == LIVE_FREEZING) {
        cause = await_stop(server);
    } else if (steady_ms() >= server->sample_ms) {
        cause = steady_ms() < live->last_ms ? check_idle(server) : CAUSE_WALL_CLOCK;
        server->sample_ms = steady_ms() + IDLE_CHECK_MS;
    }
    if (cause != CAUSE_NONE)
        server_end(server, cause);
    if (has_more || cause != CAUSE_NONE)
        return 0;
    return live->phase == LIVE_IDLE ? server->sample_ms : steady_ms() + FREEZE_POLL_MS;
}
