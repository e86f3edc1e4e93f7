#include "core/os/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/process_group.h"
#include "core/os/spawn.h"

/* Takes what is there now. At the end of the pipe, it stops watching. */
static void take_output(struct pollfd *pipe, size_t max, struct buf *output)
{
    while (pipe->fd >= 0 && output->len <= max) {
        ssize_t count = read(pipe->fd, buf_reserve(output, COMMAND_BYTES_MAX), COMMAND_BYTES_MAX);
        if (count == 0)
            pipe->fd = -1;
        if (count <= 0)
            return;
        buf_resize(output, output->len + (size_t)count);
    }
}

/* Waits for the process, not for the pipe, which a helper that it leaves behind may hold open. */
static bool await_exit(const struct command *command, pid_t pid, int from, struct buf *output,
                       struct error *err)
{
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return fail_errno(err, command->failure, "cannot be watched");
    const size_t max = command->output_max ? command->output_max : COMMAND_BYTES_MAX;
    struct pollfd fds[] = {{process, POLLIN}, {from, POLLIN}};
    while (!fds[0].revents) {
        const int timeout_ms = poll_timeout_until(command->deadline_ms);
        if (command->is_cancellable && cancel_cause())
            return fail(err, REASON_CANCELLED, "was cancelled");
        if (timeout_ms == 0)
            return fail(err, command->failure, "did not finish in time");
        if (command->is_cancellable)
            cancel_poll(fds, LEN(fds), timeout_ms);
        else
            (void)poll(fds, LEN(fds), timeout_ms);
        take_output(&fds[1], max, output);
        if (output->len > max)
            return fail(err, command->failure, "wrote more than %zu bytes", max);
    }
    return true;
}

bool command_ask(const struct command *command, struct buf *output, int *exit_code,
                 struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct strings env = spawn_environment(&pool, &command->env);
    AUTO_WATCHDOG const pid_t group = command->dies_with_caller ? process_group_start() : 0;
    int ends[2] = {-1, -1};
    AUTO_FD int input = spawn_input(command->input);
    bool is_ready =
        group >= 0 && input >= 0 &&
        (!output || (pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0));
    AUTO_FD int from = ends[0];
    const int stdio[] = {input, ends[1], -1};
    const pid_t pid =
        is_ready ? spawn_in_group(group, &command->argv, &env, stdio, LEN(stdio)) : -1;
    fd_close(&ends[1]);
    if (pid < 0)
        return fail_errno(err, command->failure, "cannot be started");

    const bool has_exited = await_exit(command, pid, from, output ? output : &(struct buf){0}, err);
    if (!has_exited) {
        (void)kill(-pid, SIGKILL); /* its group, if it leads one */
        (void)kill(pid, SIGKILL);
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid && has_exited)
        return fail_errno(err, command->failure, "cannot be waited for");
    *exit_code = WEXITSTATUS(status);
    return has_exited && (WIFEXITED(status) ||
                          fail(err, command->failure, "was ended by signal %d", WTERMSIG(status)));
}

bool command_run(const struct command *command, struct buf *output, struct error *err)
{
    int exit_code;
    return command_ask(command, output, &exit_code, err) &&
           (exit_code == 0 || fail(err, command->failure, "exited with code %d", exit_code));
}
