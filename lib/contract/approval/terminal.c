#include "contract/approval/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "core/base/wrap.h"
#include "core/os/fd.h"

struct reply {
    char text[400];
};

/* What was typed before the question appeared is no answer to it. */
static bool ask(int tty, const char *question, struct reply *reply)
{
    if (tcdrain(tty) != 0 || tcflush(tty, TCIFLUSH) != 0 ||
        !fd_write_all(tty, question, strlen(question)))
        return false;
    *reply = (struct reply){0};
    char c;
    for (size_t len = 0; TEMP_FAILURE_RETRY(read(tty, &c, 1)) == 1;) {
        if (c == '\n' || c == '\r')
            return true;
        if (len + 1 < sizeof reply->text)
            reply->text[len++] = c;
    }
    return false;
}

static bool decline(int tty, struct error *err)
{
    struct reply reason;
    const bool has_reason = ask(tty, "Why not? ", &reason) && *reason.text;
    return fail(err, REASON_APPROVAL, "the approver said no: %s",
                has_reason ? reason.text : "no reason was given");
}

static bool show(int tty, struct bytes review)
{
    AUTO_BUF struct buf rows = {0};
    text_add_wrapped(&rows, review, terminal_columns(tty));
    return fd_write_all(tty, rows.data, rows.len);
}

bool terminal_ask(struct bytes review, struct error *err)
{
    AUTO_FD int tty = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (tty < 0 || !show(tty, review))
        return fail(err, REASON_APPROVAL,
                    "there is no terminal to ask on (%s); a service that has decided gives --yes",
                    strerror(errno));
    for (struct reply reply; ask(tty, "Approve? Type yes or no: ", &reply);) {
        if (strcasecmp(reply.text, "yes") == 0)
            return true;
        if (strcasecmp(reply.text, "no") == 0 || strcasecmp(reply.text, "n") == 0)
            return decline(tty, err);
    }
    return fail(err, REASON_APPROVAL, "the terminal gave no answer");
}
