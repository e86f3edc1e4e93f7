#include "cli/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/sink.h"

void tool_start(const char *name)
{
    tool_set_name(name);
    /* Opened the wrong way round, so that using a descriptor that was closed still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd)
            _exit(EXIT_HOST);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGTTIN, SIG_IGN); /* a stopped runner would keep no limit */
    (void)signal(SIGCHLD, SIG_DFL); /* if ignored, exit statuses are lost */
}

void tool_say(const char *format, ...)
{
    char message[2048] = "";
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%s: ", tool_name());
    text_add_escaped(&line, bytes_of(message), ESCAPE_LINE_BREAKS);
    buf_add_char(&line, '\n');
    (void)!sink_write_all(STDERR_FILENO, buf_bytes(&line));
}

enum format tool_format(enum format asked)
{
    if (asked != FORMAT_AUTO)
        return asked;
    return isatty(STDOUT_FILENO) ? FORMAT_TEXT : FORMAT_JSON;
}

bool tool_print(struct bytes text)
{
    if (sink_write_all(STDOUT_FILENO, text))
        return true;
    if (errno != EPIPE) /* the reader left, and knows it */
        tool_say("cannot write to standard output: %s", strerror(errno));
    return false;
}
