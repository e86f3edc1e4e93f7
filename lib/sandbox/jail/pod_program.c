/* The program's process in a pod, from the agent's fork until it executes the command. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "core/os/privilege.h"
#include "sandbox/jail/inside.h"

/* The kernel then kills the program for memory before it kills the agent, which can say so. */
static bool offer_to_oom_killer(void)
{
    return file_write_text(AT_FDCWD, "/proc/self/oom_score_adj", "1000") || errno == ENOENT;
}

/* gVisor's statvfs(3) gives no flags of the mount. */
static bool is_root_read_only(void)
{
    struct statvfs root;
    if (kernel_is_gvisor())
        return mkdir("/.sbx-trial", 0) != 0 && errno == EROFS;
    return statvfs("/", &root) == 0 && (root.f_flag & ST_RDONLY);
}

/* What the pod's object asked for, seen from inside. */
static bool verify_pod(void)
{
    const bool is_read_only = is_root_read_only();
    errno = EPERM;
    return is_read_only && getuid() != 0 && geteuid() != 0 && chdir(JAIL_WORKSPACE) == 0;
}

/* gVisor can be set up to put a tmpfs of its own in the volume's place, which counts no files. */
static bool verify_disk(void)
{
    struct statvfs disk;
    errno = ENOTSUP;
    return !kernel_is_gvisor() || (statvfs(JAIL_WORKSPACE, &disk) == 0 && disk.f_files > 0);
}

/* The agent is not dumpable, which makes its child's /proc/self root's until the execve. */
static bool own_proc_dir(void)
{
    return prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL) == 0;
}

/* The agent answers once it has closed its copies of the program's pipes. */
static bool await_agent(struct inside *inside)
{
    char byte = 0;
    return fds_send(inside->gate, (struct iovec){&byte, 1}, &inside->notifications,
                    inside->notifications >= 0) &&
           read(inside->gate, &byte, 1) == 1;
}

void jail_exec_in_pod(const struct jail_spec *spec, const struct jail_run *run, int control)
{
    static const struct step steps[] = {
        {"seal the descriptors", seal_descriptors},
        {"leave the agent's process group", .call = leave_group},
        {"reset the signals", .call = reset_signals},
        {"own /proc/self", .call = own_proc_dir},
        {"raise the OOM score", .call = offer_to_oom_killer},
        {"forbid new privileges", .call = privilege_drop},
        {"confirm a read-only root and a user other than root", .call = verify_pod},
        {"confirm the limits of the workspace", .call = verify_disk},
        {"apply Landlock", apply_landlock},
        {"protect the relay", seccomp_protect_relay},
        {"refuse signals to the agent", seccomp_refuse_signals},
        {"load the seccomp filter", seccomp_apply}, /* nobody would answer a close(2) after it */
        {"start the monitor", await_agent},
        {"set resource limits", set_limits},
        {JAIL_STEP_EXECUTE, execute_command},
    };
    struct inside inside = {spec, control, .gate = control, .is_in_pod = true, .message = {*run}};
    steps_apply(&inside, steps, LEN(steps));
    _exit(127);
}

/* Its filter refuses IP sockets, since it shares the program's network and so its proxy. */
void attached_command_in_pod(struct inside *inside)
{
    static const struct step steps[] = {
        {"seal the descriptors", seal_descriptors},
        {"start a session", attach_take_session},
        {"reset the signals", .call = reset_signals},
        {"own /proc/self", .call = own_proc_dir},
        {"raise the OOM score", .call = offer_to_oom_killer},
        {"forbid new privileges", .call = privilege_drop},
        {"confirm a read-only root and a user other than root", .call = verify_pod},
        {"apply Landlock", apply_landlock},
        {"protect the relay", seccomp_protect_relay},
        {"load the seccomp filter", seccomp_apply},
        {"set resource limits", set_limits},
        {JAIL_STEP_EXECUTE, execute_command},
    };
    steps_apply(inside, steps, LEN(steps));
    _exit(127);
}
