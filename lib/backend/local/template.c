#include "backend/local/template.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "run/job/preload_command.h"
#include "sandbox/jail/template.h"

enum { START_SECONDS = 60, OUTPUT_BYTES_MAX = 1024 * 1024 };

static const char library[] =
#include "template_library.inc"
    ;

/* What the imports take is charged here, and not to any run. */
static struct limits own_limits(const struct local_backend *backend)
{
    return (struct limits){{[LIMIT_MEMORY] = 4096 * MIB,
                            [LIMIT_PIDS] = 64 + 4 * backend->cpu_count,
                            [LIMIT_CPU_RATE] = 1000 * backend->cpu_count}};
}

static bool watch(const struct local_sandbox *template, int fd)
{
    return epoll_ctl(template->base.events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0;
}

static struct jail_run interpreter_run(const struct local_sandbox *template)
{
    struct pool *pool = template->base.pool;
    struct preload_host host = {.library = {library, sizeof library - 1},
                                .path = template->runtime.path,
                                .cpu_count = local_cpu_count(template)};
    strings_add_all(pool, &host.command, &template->base.spec.authority.runtime->command);
    host.command.items[0] = template->runtime.interpreter;
    const struct preload_command command = preload_command_for(&template->base, &host);
    struct jail_run run = {command.argv, command.env};
    local_add_home_files(pool, &run.root_files, &command.home_files);
    return run;
}

static bool start_interpreter(struct local_sandbox *template, struct error *err)
{
    struct pool *pool = template->base.pool;
    struct template_state *state = &template->as_template;
    AUTO_FD int far_socket = -1;
    int output[2];
    if (!packet_pair_open(&state->interpreter, &far_socket) || pipe2(output, O_CLOEXEC) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a template's pipes");
    AUTO_FD int far_output = output[1];
    fd_keep(pool, state->interpreter);
    state->output = fd_keep(pool, output[0]);
    if (fcntl(state->output, F_SETFL, O_NONBLOCK) != 0 || !watch(template, state->output) ||
        !watch(template, state->interpreter))
        return fail_errno(err, REASON_ISOLATION, "cannot watch a template");

    struct jail_run run = interpreter_run(template);
    memcpy(run.stdio, (const int[]){far_socket, far_output, far_output}, sizeof run.stdio);
    struct jail_report failure;
    return jail_start(&template->jail, &run, state->deadline_ms, &failure) ||
           failure_explain(&failure, err);
}

bool template_create(struct local_sandbox *template, struct error *err)
{
    struct sandbox *base = &template->base;
    const bool is_python = runtime_is_python(base->spec.authority.runtime);
    template->as_template = (struct template_state){
        -1, -1, -1, .deadline_ms = steady_ms() + INT64_C(1000) * START_SECONDS};
    const char *path = path_of_helper(base->pool, "sbx-launcher");
    if (!path)
        return fail(err, REASON_ISOLATION, "sbx-launcher is not in libexec beside sbx-run");
    AUTO_FD int launcher = open(path, O_RDONLY | O_CLOEXEC);
    if (launcher < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot open %s", path);
    template->jail_spec.kind = is_python ? JAIL_PYTHON_TEMPLATE : JAIL_TEMPLATE;
    template->jail_spec.launcher = launcher;
    template->jail_spec.workspace_bytes = 64 * MIB;
    template->jail_spec.workspace_files = 10000;

    struct jail_report failure;
    if (!jail_create(&template->jail_spec, &template->jail, &failure))
        return failure_explain(&failure, err);
    const struct limits limits = own_limits(template->backend);
    if (!cgroups_limit(&template->cgroups, &limits, err) ||
        ((base->events = fd_keep(base->pool, epoll_create1(EPOLL_CLOEXEC))) >= 0 && is_python &&
         !start_interpreter(template, err)))
        return false;
    /* A launcher that is stopped must hold up no run. */
    return (base->events >= 0 && watch(template, template->jail.control) &&
            fcntl(template->jail.control, F_SETFL, O_NONBLOCK) == 0) ||
           fail_errno(err, REASON_ISOLATION, "cannot watch a template");
}

/* Only the end is kept, where the interpreter says why it stopped. */
static void read_output(struct local_sandbox *template)
{
    enum { BATCH = 256 };
    struct template_state *state = &template->as_template;
    const size_t half = sizeof state->last_output / 2;
    for (int i = 0; i < BATCH && state->output >= 0; i++) {
        size_t len = strlen(state->last_output);
        if (len > half) {
            memmove(state->last_output, state->last_output + len - half, half + 1);
            len = half;
        }
        const ssize_t got = read(state->output, state->last_output + len, half - 1);
        if (got == 0)
            (void)epoll_ctl(template->base.events, EPOLL_CTL_DEL, state->output, NULL);
        if (got <= 0)
            return;
        state->last_output[len + (size_t)got] = '\0';
        state->output_bytes += got;
    }
}

static bool explain_end(struct local_sandbox *template, int wait_status, struct error *err)
{
    struct template_state *state = &template->as_template;
    if (template->phase == PHASE_CREATED)
        return fail(err, REASON_EXPIRED, "its interpreter has ended");
    if (cgroups_measure(&template->cgroups, CGROUP_OOM_KILLS) > 0)
        return fail(err, REASON_RUNTIME_MISSING, "the modules to preload ran out of memory");
    if (WIFSIGNALED(wait_status))
        return fail(err, REASON_RUNTIME_MISSING, "%s died of signal %d as it imported modules",
                    template->runtime.interpreter, WTERMSIG(wait_status));
    read_output(template);
    char *end = strchr(state->last_output, '\0');
    if (end > state->last_output && end[-1] == '\n')
        end[-1] = '\0';
    char *line = strrchr(state->last_output, '\n');
    line = line ? line + 1 : state->last_output;
    packet_tame_text(line, strlen(line) + 1);
    return fail(err, REASON_RUNTIME_MISSING, "%s: %s", template->runtime.interpreter,
                *line ? line : "it ended before it could be forked");
}

static bool take_reports(struct local_sandbox *template, struct error *err)
{
    for (struct jail_report report; jail_receive(&template->jail, &report);) {
        template->as_template.is_serving |= report.event == JAIL_SERVING;
        if (report.event == JAIL_FAILED)
            return failure_explain(&report, err);
        if (report.event == JAIL_ENDED)
            return explain_end(template, report.wait_status, err);
        if (report.event == JAIL_GONE)
            return fail(err, REASON_ISOLATION, "something outside killed its template");
    }
    return true;
}

/* The interpreter's only message says that it is ready. If it ends instead, a report follows. */
static bool hear_interpreter(struct local_sandbox *template)
{
    struct template_state *state = &template->as_template;
    struct passed_fds passed = {0};
    if (state->changes < 0)
        (void)fds_receive(state->interpreter, (struct iovec){&(char){0}, 1}, MSG_DONTWAIT, &passed);
    for (size_t i = 0; i < passed.count; i++)
        state->changes = fd_keep(template->base.pool, passed.items[i]);
    return state->changes >= 0 && (passed.count == 0 || watch(template, state->changes));
}

bool template_advance(struct local_sandbox *template, struct observation *out, struct error *err)
{
    struct template_state *state = &template->as_template;
    *out = (struct observation){.next_ms = INT64_MAX, .is_ready = true};
    read_output(template);
    if (!take_reports(template, err))
        return false;
    if (template->phase == PHASE_CREATED)
        return template_check(&template->base, err);
    if ((state->interpreter < 0 || hear_interpreter(template)) && state->is_serving) {
        template->phase = PHASE_CREATED;
        return true;
    }
    *out = (struct observation){.next_ms = state->deadline_ms};
    if (state->output_bytes > OUTPUT_BYTES_MAX)
        return fail(err, REASON_RUNTIME_MISSING, "the modules to preload printed more than 1 MiB");
    return steady_ms() < state->deadline_ms ||
           fail(err, REASON_RUNTIME_MISSING, "the modules to preload took more than %d s",
                START_SECONDS);
}

bool template_check(const struct sandbox *base, struct error *err)
{
    const struct local_sandbox *template = (const struct local_sandbox *)base;
    const struct template_state *state = &template->as_template;
    struct pollfd fds[] = {
        {template->jail.control}, {state->interpreter, POLLIN}, {state->changes, POLLIN}};
    (void)poll(fds, LEN(fds), 0);
    if (fds[2].revents)
        return fail(err, REASON_EXPIRED, "the runtime's files have changed");
    if (fds[0].revents || fds[1].revents)
        return fail(err, REASON_EXPIRED, "the template has ended");
    return !state->is_unfit || fail(err, REASON_EXPIRED, "the template is no longer in use");
}

void template_retire(struct sandbox *base)
{
    struct local_sandbox *template = local_sandbox_of(base);
    template->as_template.is_unfit = true;
    jail_end_interpreter(&template->jail);
}
