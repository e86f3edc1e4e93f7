/* What more than one of the three processes does. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/jail/inside.h"

struct jail_report failure_report(const char *step, const char *subject, int error)
{
    struct jail_report report = {.event = JAIL_FAILED, .error = error};
    memcpy(report.step, step, strnlen(step, sizeof report.step - 1));
    if (subject)
        memcpy(report.subject, subject, strnlen(subject, sizeof report.subject - 1));
    return report;
}

bool report_send(const struct inside *inside, struct jail_report report, const int fds[],
                 size_t count)
{
    return fds_send(inside->control, (struct iovec){&report, sizeof report}, fds, count);
}

void steps_apply(struct inside *inside, const struct step steps[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        inside->subject = NULL;
        if (steps[i].apply ? steps[i].apply(inside) : steps[i].call())
            continue;
        report_send(inside, failure_report(steps[i].name, inside->subject, errno), NULL, 0);
        return;
    }
}

/* Not through libc, which would signal threads that exist only in the runner. */
bool become_user(struct inside *inside)
{
    if (inside->user_order == ORDER_CHANGE_USER && syscall(SYS_setgroups, 0, NULL) != 0)
        return false;
    return syscall(SYS_setresgid, JAIL_ID, JAIL_ID, JAIL_ID) == 0 &&
           syscall(SYS_setresuid, JAIL_ID, JAIL_ID, JAIL_ID) == 0;
}

bool freezer_set(const struct jail_cgroups *cgroups, bool is_frozen)
{
    static const char *const v1_states[] = {"THAWED", "FROZEN"};
    static const char *const v2_states[] = {"0", "1"};
    const char *state = cgroups->is_freezer_v2 ? v2_states[is_frozen] : v1_states[is_frozen];
    return fd_write_all(cgroups->freezer, state, strlen(state));
}
