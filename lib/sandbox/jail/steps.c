/* What more than one of the three processes does. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/privilege.h"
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

bool steps_apply(struct inside *inside, const struct step steps[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        inside->subject = NULL;
        if (steps[i].only && !(steps[i].only & inside->spec->kind))
            continue;
        if (steps[i].apply ? steps[i].apply(inside) : steps[i].call())
            continue;
        report_send(inside, failure_report(steps[i].name, inside->subject, errno), NULL, 0);
        return false;
    }
    return true;
}

bool write_id_map(int process, const char *file, unsigned outer_id, const char *more)
{
    char lines[96];
    (void)snprintf(lines, sizeof lines, "%d %u 1\n%s", JAIL_ID, outer_id, more);
    return file_write_text(process, file, lines);
}

bool close_all_but(const int keep[], size_t count)
{
    for (unsigned from = 0;;) {
        unsigned next = INT_MAX; /* gVisor takes none higher */
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= 0 && (unsigned)keep[i] >= from)
                next = MIN(next, (unsigned)keep[i]);
        if (next > from && syscall(SYS_close_range, from, next - 1, 0) != 0)
            return false;
        if (next == INT_MAX)
            return true;
        from = next + 1;
    }
}

/* At 1, unlike 0, RLIMIT_CORE keeps the kernel from starting the host's handler of core dumps.
 * The other two are counted with those of the runner's user, who must keep some. */
bool spare_host(void)
{
    return privilege_lower_limit(RLIMIT_CORE, 1) &&
           privilege_lower_limit(RLIMIT_SIGPENDING, 1024) &&
           privilege_lower_limit(RLIMIT_MSGQUEUE, 128 * KIB);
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
