#include "helper/common/lockdown.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/os/landlock.h"
#include "core/os/privilege.h"

bool lockdown_begin(int last_fd, struct error *err)
{
    closefrom(last_fd + 1);
    /* A terminal signals the whole group, and the runner decides when this process ends. */
    static const int ignored[] = {SIGPIPE, SIGINT, SIGHUP};
    for (size_t i = 0; i < LEN(ignored); i++)
        signal(ignored[i], SIG_IGN);
    return (prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0 && chdir("/") == 0) ||
           fail_errno(err, REASON_ISOLATION, "cannot hide its memory");
}

static bool restrict_calls(const struct allowed_call calls[], size_t count)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int outcome = filter ? 0 : -ENOMEM;
    for (const struct allowed_call *call = calls; outcome == 0 && call < calls + count; call++)
        outcome =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, call->number, call->mask ? 1 : 0,
                             SCMP_CMP(call->argument, SCMP_CMP_MASKED_EQ, call->mask, call->value));
    if (outcome == 0)
        outcome = seccomp_load(filter);
    seccomp_release(filter);
    errno = -outcome;
    return outcome == 0;
}

bool lockdown_apply(const struct lockdown *lockdown, struct error *err)
{
    for (size_t i = 0; i < lockdown->limit_count; i++)
        if (!privilege_lower_limit(lockdown->limits[i].resource, lockdown->limits[i].most))
            return fail_errno(err, REASON_ISOLATION, "cannot set its limits");
    if (!privilege_leave_root())
        return fail_errno(err, REASON_ISOLATION,
                          "cannot leave root for uid 65534, which takes CAP_SETUID and CAP_SETGID");
    if (!privilege_drop()) /* Landlock and seccomp need no_new_privs */
        return fail_errno(err, REASON_ISOLATION, "cannot drop its privileges");
    /* Only now, since a change of user clears the signal. */
    if (lockdown->dies_with_parent &&
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot tie its life to its runner's");
    const struct landlock_rule rule = {lockdown->readable, ALLOW_READING_FILES,
                                       .is_optional = true};
    if (!landlock_restrict(landlock_abi(), &rule, 1))
        return fail_errno(err, REASON_ISOLATION, "cannot apply Landlock");
    return restrict_calls(lockdown->calls, lockdown->call_count) ||
           fail_errno(err, REASON_ISOLATION, "cannot apply seccomp");
}
