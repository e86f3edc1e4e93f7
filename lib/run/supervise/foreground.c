#include "run/supervise/foreground.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "run/supervise/forwarded_signals.h"

enum { SIGNALS, KEYS };
enum { MODES_CHECK_MS = 100, TERM_GRACE_MS = 10000, SUSPEND_KEY_MS = 2000 };
/* Ctrl-] three times in a second ends a program that takes every other key, as in machinectl. */
enum { ESCAPE_KEY = 0x1d, ESCAPE_KEY_COUNT = 3, ESCAPE_KEY_MS = 1000 };

static bool is_same_terminal(int fd, int terminal)
{
    struct stat first;
    struct stat second;
    return fstat(fd, &first) == 0 && fstat(terminal, &second) == 0 && S_ISCHR(first.st_mode) &&
           first.st_rdev == second.st_rdev;
}

void foreground_plan(struct foreground *foreground, struct relay *relay)
{
    const int output = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                       : isatty(STDERR_FILENO) ? STDERR_FILENO
                                               : -1;
    const bool is_shared = is_same_terminal(STDIN_FILENO, output);
    const bool is_interactive = is_shared && output == STDOUT_FILENO;
    *foreground = (struct foreground){
        .terminal = {is_shared ? STDIN_FILENO : output, output},
        .is_pty = {is_interactive, output == STDOUT_FILENO,
                   is_same_terminal(STDERR_FILENO, output)},
        .has_terminal_input = !is_interactive && isatty(STDIN_FILENO),
        .has_keyboard = is_shared || tcgetpgrp(output) >= 0,
        .signals = -1,
        .nonblocking = -1,
    };
    relay->input = is_interactive ? -1 : STDIN_FILENO;
    relay->foreground = foreground;
    relay->has_terminal = output >= 0;
}

static struct outflow *terminal_outflow(struct streams *streams)
{
    return &streams->outputs[streams->relay.foreground->is_pty[STDOUT_FILENO] ? 0 : 1];
}

static bool replace(int *fd, int by)
{
    fd_close(fd);
    *fd = fcntl(by, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0;
}

static bool wants_keys(const struct foreground *foreground)
{
    const tcflag_t by_lines = ICANON | ECHO;
    struct termios modes;
    return foreground->is_pty[STDIN_FILENO] ||
           (tcgetattr(foreground->sandbox->pty.master, &modes) == 0 &&
            (modes.c_lflag & by_lines) != by_lines);
}

static bool may_take_keyboard(const struct foreground *foreground)
{
    return foreground->is_pty[STDIN_FILENO] ||
           (foreground->has_keyboard && terminal_is_free(foreground->terminal.input));
}

static bool may_read_keys(const struct foreground *foreground)
{
    return foreground->terminal.is_raw &&
           (foreground->is_pty[STDIN_FILENO] || !terminal_is_taken(&foreground->terminal));
}

/* Before output is passed on, since it may hold a question to the terminal. */
static void follow_modes(struct streams *streams)
{
    struct foreground *foreground = streams->relay.foreground;
    struct terminal *terminal = &foreground->terminal;
    if (terminal->output < 0 || wants_keys(foreground) == terminal->is_raw)
        return;
    if (terminal->is_raw) {
        if (streams_push(streams, terminal_outflow(streams)))
            terminal_restore(terminal);
    } else if (may_take_keyboard(foreground) && terminal_enter_raw(terminal)) {
        terminal_copy_size(terminal, foreground->sandbox->pty.master);
    }
}

/* poll(2) promises a terminal's room for one byte, and its input to whoever reads first. A runner
 * that waited in write(2) or read(2) would keep no limit meanwhile. */
static void stop_blocking(struct streams *streams)
{
    struct foreground *foreground = streams->relay.foreground;
    struct terminal *terminal = &foreground->terminal;
    const int fd = foreground->nonblocking = terminal_reopen(terminal->output);
    if (fd < 0)
        return;
    if (streams->input.from == terminal->input)
        streams->input.from = fd;
    if (terminal_outflow(streams)->to == terminal->output)
        terminal_outflow(streams)->to = fd;
    terminal->input = fd;
}

static bool connect_pty(struct streams *streams, int stdio[3])
{
    struct foreground *foreground = streams->relay.foreground;
    const struct pty *pty = &foreground->sandbox->pty;
    for (size_t i = 0; i < LEN(foreground->is_pty); i++)
        if (foreground->is_pty[i] && !replace(&stdio[i], pty->slave))
            return false;
    if (isatty(STDERR_FILENO))
        streams->outputs[1].escape_filter = &foreground->other_filter;
    struct outflow *output = terminal_outflow(streams);
    output->escape_filter = &foreground->terminal.filter;
    output->is_pty = true;
    if (!replace(&output->from, pty->master))
        return false;
    stop_blocking(streams);
    /* In a pipeline the modes may be a pager's. */
    (foreground->is_pty[STDIN_FILENO] ? terminal_copy_modes
                                      : terminal_copy_size)(&foreground->terminal, pty->master);
    follow_modes(streams);
    return true;
}

bool foreground_open(struct streams *streams, struct sandbox *sandbox, int stdio[3],
                     struct error *err)
{
    struct foreground *foreground = streams->relay.foreground;
    if (!foreground)
        return true;
    foreground->sandbox = sandbox;
    if (streams->input.from >= 0)
        streams->input.peek = peek_start(streams->input.from, streams->input.to);
    foreground->signals = forwarded_signals_open();
    if (foreground->signals >= 0 &&
        (foreground->terminal.output < 0 || connect_pty(streams, stdio)))
        return true;
    error_set_errno(err, REASON_ISOLATION, "cannot connect the program to its caller");
    forwarded_signals_close();
    for (size_t i = 0; i < 3; i++)
        fd_close(&stdio[i]);
    return false;
}

/* A pager's keys, or the password that another command of the pipeline asks for, are its own. */
static bool may_read_input(const struct foreground *foreground)
{
    return !foreground->has_terminal_input || terminal_is_free(STDIN_FILENO);
}

int64_t foreground_want(const struct streams *streams, struct pollfd *input,
                        struct pollfd fds[FOREGROUND_POLL_COUNT])
{
    const struct foreground *foreground = streams->relay.foreground;
    if (!foreground)
        return INT64_MAX;
    const struct terminal *terminal = &foreground->terminal;
    if (input->events == POLLIN && !may_read_input(foreground))
        input->fd = -1;
    fds[SIGNALS] = (struct pollfd){foreground->signals, POLLIN};
    fds[KEYS] = (struct pollfd){may_read_keys(foreground) ? terminal->input : -1, POLLIN};
    const bool is_settled = foreground->is_pty[STDIN_FILENO]
                                ? terminal->is_raw && foreground->keys.len == 0
                                : terminal->output < 0 && !foreground->has_terminal_input;
    const int64_t check_ms = foreground->keys.len > 0 ? 1 : MODES_CHECK_MS;
    return MIN(is_settled ? INT64_MAX : steady_ms() + check_ms,
               foreground->cancel_at_ms ?: INT64_MAX);
}

static void watch_key(struct foreground *foreground, char key, int64_t now)
{
    if ((cc_t)key == foreground->terminal.saved.c_cc[VSUSP])
        foreground->suspend_key_ms = now;
    if (key != ESCAPE_KEY || now - foreground->escape_key_ms > ESCAPE_KEY_MS)
        foreground->escape_keys = 0;
    if (key == ESCAPE_KEY && foreground->escape_keys++ == 0)
        foreground->escape_key_ms = now;
    if (foreground->escape_keys == ESCAPE_KEY_COUNT)
        cancel_raise(SIGINT);
}

/* They are read although the program takes none, or it could keep the user from ending it. */
static void take_keys(struct foreground *foreground)
{
    enum { WAITING_MAX = 16 * MIB };
    char keys[4096];
    const ssize_t count = terminal_read(&foreground->terminal, keys, sizeof keys);
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN))
        cancel_raise(SIGHUP);
    const int64_t now = steady_ms();
    for (ssize_t i = 0; i < count; i++)
        watch_key(foreground, keys[i], now);
    if (count > 0 && foreground->keys.len < WAITING_MAX)
        buf_add(&foreground->keys, keys, (size_t)count);
}

static void give_keys(struct foreground *foreground)
{
    struct buf *keys = &foreground->keys;
    const ssize_t count = write(foreground->sandbox->pty.master, keys->data, keys->len);
    buf_drop_front(keys, (size_t)MAX(count, 0));
}

static void send_signal(const struct foreground *foreground, int number, enum signal_target target)
{
    foreground->sandbox->backend->signal(foreground->sandbox, number, target);
}

/* A stopped runner keeps no limit, so all of the sandbox waits with it. */
static void suspend(struct streams *streams, bool is_for_group)
{
    struct foreground *foreground = streams->relay.foreground;
    send_signal(foreground, SIGSTOP, TO_ALL);
    if (foreground->terminal.output >= 0)
        streams_flush(streams, terminal_outflow(streams));
    terminal_restore(&foreground->terminal);
    forwarded_signals_suspend(is_for_group);
    follow_modes(streams);
    send_signal(foreground, SIGCONT, TO_ALL);
}

/* Only on the user's word may it hand the keyboard back, or stop the rest of the pipeline. */
void foreground_follow_stop(struct streams *streams)
{
    struct foreground *foreground = streams->relay.foreground;
    const int64_t key_ms = foreground->suspend_key_ms;
    foreground->suspend_key_ms = 0;
    if (key_ms && steady_ms() - key_ms <= SUSPEND_KEY_MS)
        suspend(streams, true);
    else
        send_signal(foreground, SIGCONT, TO_GROUP);
}

static void take_signal(struct streams *streams, struct forwarded_signal signal)
{
    struct foreground *foreground = streams->relay.foreground;
    if (signal.number == SIGTSTP)
        suspend(streams, false);
    else if (signal.number != SIGWINCH)
        send_signal(foreground, signal.number, signal.is_from_terminal ? TO_GROUP : TO_PROGRAM);
    else if (foreground->terminal.output >= 0)
        terminal_copy_size(&foreground->terminal, foreground->sandbox->pty.master);
    if (signal.number == SIGTERM && !foreground->cancel_at_ms)
        foreground->cancel_at_ms = steady_ms() + TERM_GRACE_MS;
}

void foreground_move(struct streams *streams, struct pollfd *input,
                     const struct pollfd fds[FOREGROUND_POLL_COUNT])
{
    struct foreground *foreground = streams->relay.foreground;
    if (!foreground)
        return;
    if (fds[KEYS].revents && may_read_keys(foreground))
        take_keys(foreground);
    if (foreground->keys.len > 0)
        give_keys(foreground);
    struct forwarded_signal signal;
    while (fds[SIGNALS].revents && forwarded_signals_next(&signal))
        take_signal(streams, signal);
    if (foreground->cancel_at_ms && steady_ms() >= foreground->cancel_at_ms)
        cancel_raise(SIGTERM);
    follow_modes(streams);
    if (input->revents == POLLIN && !may_read_input(foreground))
        input->revents = 0;
}

void foreground_close(struct streams *streams, const struct job *job)
{
    struct foreground *foreground = streams->relay.foreground;
    if (!foreground)
        return;
    forwarded_signals_close();
    /* What it has not read of a file is for the next command. */
    const off_t size = (off_t)job->resources.stdin_file.len;
    if (size > 0)
        (void)lseek(STDIN_FILENO, MIN(foreground->sandbox->stdin_offset, size) - size, SEEK_CUR);
    /* What sbx says next, such as which edits a host tool would run, must be legible. */
    for (struct outflow *output = streams->outputs; output < streams->outputs + 2; output++)
        if (output->escape_filter && output->to >= 0)
            escape_filter_undo_drawing(output->escape_filter, &output->pending);
    if (foreground->terminal.is_raw)
        streams_flush(streams, terminal_outflow(streams));
    terminal_restore(&foreground->terminal);
    if (foreground->nonblocking >= 0 && terminal_outflow(streams)->to == foreground->nonblocking)
        terminal_outflow(streams)->to = foreground->terminal.output;
    fd_close(&foreground->nonblocking);
    buf_free(&foreground->keys);
}
