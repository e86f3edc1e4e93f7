#include "core/os/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"

static bool is_terminal_withheld;

void command_withhold_terminal(void)
{
    is_terminal_withheld = true;
}

/* Returns the end to write to, or -1. The pool keeps both, so no read meets the end of file. */
static int open_pipe(struct pool *pool, int *read_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    *read_fd = fd_keep(pool, ends[0]);
    (void)fcntl(*read_fd, F_SETFL, O_NONBLOCK);
    return fd_keep(pool, ends[1]);
}

/* Takes what is in the pipe now. False if that makes more than `max` bytes. */
static bool take_output(int fd, size_t max, struct buf *text)
{
    return fd < 0 || fd_read_all(fd, max - text->len, text) || errno != EFBIG;
}

/* This process's environment, with `own` laid over it. */
static struct strings environment(struct pool *pool, const struct pairs *own)
{
    struct pairs all = {0};
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals)
            pairs_set(pool, &all, pool_strndup(pool, *entry, (size_t)(equals - *entry)),
                      equals + 1);
    }
    pairs_set_all(pool, &all, own);
    return pairs_as_variables(pool, &all);
}

struct child {
    pid_t pid;
    int output_fd; /* these two are -1 if that is dropped */
    int errors_fd;
};

static bool start(struct pool *pool, const struct command *command, pid_t group, bool has_output,
                  struct child *child)
{
    const struct strings env = environment(pool, &command->env);
    int stdio[] = {STDIN_FILENO, -1, -1};
    const bool shares_terminal = command->shares_terminal && !is_terminal_withheld;
    const bool reads_stdin = command->reads_stdin && !is_terminal_withheld;
    if (!reads_stdin && (stdio[0] = fd_keep(pool, spawn_input(command->input))) < 0)
        return false;
    if (has_output && (stdio[1] = open_pipe(pool, &child->output_fd)) < 0)
        return false;
    if (shares_terminal && isatty(STDERR_FILENO))
        stdio[2] = STDERR_FILENO;
    else if (command->errors && (stdio[2] = open_pipe(pool, &child->errors_fd)) < 0)
        return false;
    child->pid = spawn_in_group(shares_terminal ? getpgrp() : group, &command->argv, &env, stdio,
                                LEN(stdio));
    return child->pid > 0;
}

/* Waits for the process, not for its pipes, which a daemon that it leaves behind may hold open. */
static bool await_exit(const struct command *command, const struct child *child, struct buf *output,
                       struct error *err)
{
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (process < 0)
        return fail_errno(err, command->failure, "cannot be watched");
    const size_t max = command->output_max ? command->output_max : COMMAND_BYTES_MAX;
    struct pollfd fds[] = {{process, POLLIN},
                           {command->stop_fd ? *command->stop_fd : -1, POLLIN},
                           {child->output_fd, POLLIN},
                           {child->errors_fd, POLLIN}};
    while (!fds[0].revents) {
        const int timeout_ms = poll_timeout_until(command->deadline_ms);
        if (fds[1].revents || (command->is_cancellable && cancel_cause()))
            return fail(err, REASON_CANCELLED, "was cancelled");
        if (timeout_ms == 0)
            return fail(err, command->failure, "did not finish in time");
        if (command->is_cancellable)
            cancel_poll(fds, LEN(fds), timeout_ms);
        else
            (void)poll(fds, LEN(fds), timeout_ms);
        if (!take_output(child->output_fd, max, output) ||
            !take_output(child->errors_fd, max, command->errors))
            return fail(err, command->failure, "wrote more than %s",
                        quantity_format((int64_t)max, UNIT_BYTES).text);
    }
    return true;
}

bool command_ask(const struct command *command, struct buf *output, int *exit_code,
                 struct error *err)
{
    AUTO_WATCHDOG const pid_t group = command->dies_with_caller ? process_group_start() : 0;
    AUTO_POOL struct pool pool = {0};
    struct child child = {-1, -1, -1};
    *exit_code = COMMAND_NOT_STARTED;
    if (group < 0 || !start(&pool, command, group, output != NULL, &child))
        return fail_errno(err, command->failure, "cannot be started");

    const bool has_exited = await_exit(command, &child, output, err);
    if (!has_exited) {
        (void)kill(-child.pid, SIGKILL); /* its group, if it leads one */
        (void)kill(child.pid, SIGKILL);
    }
    int status = 0;
    const bool is_reaped = TEMP_FAILURE_RETRY(waitpid(child.pid, &status, 0)) == child.pid;
    *exit_code = WEXITSTATUS(status);
    if (has_exited && !is_reaped)
        return fail_errno(err, command->failure, "cannot be waited for");
    return has_exited && (WIFEXITED(status) ||
                          fail(err, command->failure, "was ended by signal %d", WTERMSIG(status)));
}

bool command_run(const struct command *command, struct buf *output, struct error *err)
{
    int exit_code;
    return command_ask(command, output, &exit_code, err) &&
           (exit_code == 0 || fail(err, command->failure, "exited with code %d", exit_code));
}
