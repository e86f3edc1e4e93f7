#include "backend/local/diagnosis.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/os/fd.h"

static bool setting_is(const char *path, const char *value)
{
    char text[32];
    return file_read_text(AT_FDCWD, path, text, sizeof text) && strcmp(text, value) == 0;
}

static bool is_step(const struct jail_report *failure, const char *step)
{
    return strcmp(failure->step, step) == 0;
}

static const char *fix_for_denial(const struct jail_report *failure)
{
    if (is_step(failure, JAIL_STEP_PROC))
        return "uncover the parts of /proc that this container hides: docker run --security-opt "
               "systempaths=unconfined, or podman run --security-opt unmask=ALL" FIX_RECIPE(
                   "CONTAINERS");
    /* AppArmor lets the namespace be made and denies whichever step comes next, or says EACCES. */
    if (geteuid() != 0 && !(is_step(failure, JAIL_STEP_NAMESPACES) && failure->error == EPERM) &&
        setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return "give sbx-run an AppArmor profile that allows userns, or set the "
               "sysctl kernel.apparmor_restrict_unprivileged_userns=0" FIX_RECIPE("APPARMOR");
    if (is_step(failure, JAIL_STEP_MAP))
        return "give root CAP_SETUID and CAP_SETGID, or run sbx-run as an ordinary user";
    if (is_step(failure, JAIL_STEP_NAMESPACES) &&
        setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "set the sysctl kernel.unprivileged_userns_clone=1";
    return "allow user namespaces and mounts in them: outside any chroot, and in a container with "
           "--security-opt seccomp=unconfined --security-opt apparmor=unconfined" FIX_RECIPE(
               "CONTAINERS");
}

static const char *fix_for_namespace_limit(void)
{
#define LIMIT_ON(kind)                                                                            \
    {                                                                                             \
        "/proc/sys/user/max_" kind "_namespaces", "raise the sysctl user.max_" kind "_namespaces" \
    }
    static const struct pair limits[] = {
        LIMIT_ON("user"), LIMIT_ON("mnt"), LIMIT_ON("pid"),    LIMIT_ON("net"),
        LIMIT_ON("ipc"),  LIMIT_ON("uts"), LIMIT_ON("cgroup"),
    };
    for (size_t i = 0; i < LEN(limits); i++)
        if (setting_is(limits[i].name, "0\n"))
            return limits[i].value;
    return "run fewer at once, or raise whichever sysctl user.max_*_namespaces is used up";
}

static const char *fix_for(const struct jail_report *failure)
{
    const int error = failure->error;
    bool makes_namespace = is_step(failure, JAIL_STEP_NAMESPACES) ||
                           is_step(failure, JAIL_STEP_NETWORK) ||
                           is_step(failure, JAIL_STEP_CGROUP);
    if (makes_namespace && (error == ENOSPC || error == EUSERS))
        return fix_for_namespace_limit();
    if (error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE)
        return "run fewer at once, or raise sbx-run's own limits on processes, memory and files";
    if (is_step(failure, JAIL_STEP_XATTR))
        return "use Linux 6.6 or later, or copy the files in with --dir instead";
    if (is_step(failure, JAIL_STEP_OVERLAY))
        return error == ENODEV ? "load the kernel's overlay module, or copy the files in with --dir"
                               : "move it to a file system that can be a lower layer of overlayfs, "
                                 "or copy its files in with --dir instead";
    if (is_step(failure, JAIL_STEP_ALONE))
        return "preload no module that starts a thread or a process after each fork";
    if (error == EPROTO)
        return "install it and sbx-run from one build, and start the runner again";
    if (error == EFBIG)
        return "raise sbx-run's own limit on the size of a file, ulimit -f";
    if (is_step(failure, JAIL_STEP_CGROUP))
        return "start sbx-run inside the cgroup tree that was delegated to it" FIX_RECIPE(
            "CGROUPS");
    if (is_step(failure, JAIL_STEP_EXPOSE) && (error == EACCES || error == ENOENT) &&
        *failure->subject)
        return geteuid() == 0 && error == EACCES
                   ? "make it readable by all, since under root the program is nobody in particular"
                   : "correct the policy's path, or its permissions";
    if (error == EPERM || error == EACCES)
        return fix_for_denial(failure);
    if (is_step(failure, JAIL_STEP_ENTER))
        return "run from a mounted file system, not from an initramfs";
    return error == ENOSYS || error == EINVAL
               ? "use Linux 5.14 or later, with all namespaces and seccomp"
               : NULL;
}

bool failure_explain(const struct jail_report *failure, struct error *err)
{
    const char *cause = strerror(failure->error);
    if (is_step(failure, JAIL_STEP_EXECUTE))
        return fail(err, REASON_RUNTIME_MISSING, "cannot execute %s in the sandbox: %s; %s",
                    failure->subject, cause,
                    failure->error == ENOENT
                        ? "it sees only the workspace, the system's programs and the runtime's"
                        : "is it an executable file?");
    const char *fix = fix_for(failure);
    return fail(err, REASON_ISOLATION, "cannot %s%s%s: %s%s%s", failure->step,
                *failure->subject ? " " : "", failure->subject, cause, fix ? FIX_MARK : "",
                fix ?: "");
}
