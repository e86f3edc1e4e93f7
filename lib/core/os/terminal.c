#include "core/os/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/sink.h"

int terminal_reopen(int fd)
{
    char path[32] = "/dev/tty"; /* which also opens after su(1) */
    if (tcgetsid(fd) < 0)
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    unsigned pty_number;
    const bool is_master = ioctl(fd, TIOCGPTN, &pty_number) == 0; /* its path makes a new pty */
    return is_master ? -1 : open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* Job control does not apply to a terminal that is not the controlling one. */
bool terminal_is_in_foreground(int fd)
{
    const pid_t group = tcgetpgrp(fd);
    return group < 0 || group == getpgrp();
}

bool terminal_is_free(int fd)
{
    const tcflag_t by_lines = ICANON | ECHO;
    struct termios modes;
    return terminal_is_in_foreground(fd) && tcgetattr(fd, &modes) == 0 &&
           (modes.c_lflag & by_lines) == by_lines;
}

/* ECHONL does nothing in raw mode. sudo, ssh and less clear it, and might change nothing else. */
bool terminal_is_taken(const struct terminal *terminal)
{
    struct termios modes;
    return tcgetattr(terminal->input, &modes) == 0 && (modes.c_lflag & (ICANON | ECHONL)) != ECHONL;
}

bool terminal_enter_raw(struct terminal *terminal)
{
    if (terminal->is_raw || !terminal_is_in_foreground(terminal->input) ||
        tcgetattr(terminal->input, &terminal->saved) != 0)
        return terminal->is_raw;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    raw.c_lflag |= ECHONL; /* for terminal_is_taken */
    terminal->is_raw = tcsetattr(terminal->input, TCSANOW, &raw) == 0;
    terminal->filter.allows_input = terminal->is_raw;
    return terminal->is_raw;
}

ssize_t terminal_read(struct terminal *terminal, char *data, size_t size)
{
    static const char reply[] = ESCAPE_STATUS_REPLY;
    const ssize_t count = read(terminal->input, data, size);
    size_t *matched = &terminal->reply_matched;
    for (ssize_t i = 0; i < count; i++) {
        *matched = data[i] == reply[*matched] ? *matched + 1 : data[i] == *reply;
        if (*matched == strlen(reply)) {
            terminal->status_replies++;
            *matched = 0;
        }
    }
    return count;
}

/* A terminal answers in order, so the reply to one more request comes after all the others. */
static void discard_replies(struct terminal *terminal)
{
    enum { REPLY_WAIT_MS = 2000 };
    if (!sink_write_all(terminal->output, bytes_of(ESCAPE_STATUS_REQUEST)))
        return;
    const int64_t deadline_ms = steady_ms() + REPLY_WAIT_MS;
    struct pollfd input = {terminal->input, POLLIN};
    char discarded[256];
    while (terminal->status_replies <= terminal->filter.status_requests &&
           steady_ms() < deadline_ms)
        if (poll(&input, 1, poll_timeout_until(deadline_ms)) > 0 &&
            terminal_read(terminal, discarded, sizeof discarded) <= 0 && input.revents != POLLIN)
            break;
    (void)tcflush(terminal->input, TCIFLUSH);
}

void terminal_restore(struct terminal *terminal)
{
    if (!terminal->is_raw)
        return;
    if (terminal->filter.has_set_modes)
        (void)!sink_write_all(terminal->output, bytes_of(ESCAPE_RESET_MODES));
    if (terminal->filter.has_caused_input)
        discard_replies(terminal);
    (void)tcsetattr(terminal->input, TCSANOW, &terminal->saved);
    struct escape_filter *filter = &terminal->filter; /* it may be within a sequence */
    filter->allows_input = filter->has_set_modes = filter->has_caused_input = false;
    filter->status_requests = terminal->status_replies = 0;
    terminal->reply_matched = 0;
    terminal->is_raw = false;
}

void terminal_copy_size(const struct terminal *terminal, int pty)
{
    struct winsize size;
    if (ioctl(terminal->output, TIOCGWINSZ, &size) == 0)
        (void)ioctl(pty, TIOCSWINSZ, &size);
}

/* In the background they are those of whichever program has the terminal. */
void terminal_copy_modes(const struct terminal *terminal, int pty)
{
    struct termios modes = terminal->saved;
    if (terminal->is_raw ||
        (terminal_is_in_foreground(terminal->input) && tcgetattr(terminal->input, &modes) == 0))
        (void)tcsetattr(pty, TCSANOW, &modes);
    terminal_copy_size(terminal, pty);
}
