/* The terminal of a jail that has one. init leads its session, as a shell would, since Ctrl-Z does
 * not stop a session's leader. A process inherits its terminal, so this comes before the program.
 */
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

static bool set_option(int context, const char *name, const char *value)
{
    const unsigned command = name ? FSCONFIG_SET_STRING : FSCONFIG_CMD_CREATE;
    return syscall(SYS_fsconfig, context, command, name, value, 0) == 0;
}

/* Not attached anywhere yet. */
static int mount_devpts(void)
{
    _Static_assert(JAIL_ID == 1000, "the owner below");
    AUTO_FD int context = (int)syscall(SYS_fsopen, "devpts", FSOPEN_CLOEXEC);
    if (context < 0 || !set_option(context, "ptmxmode", "0666") ||
        !set_option(context, "mode", "620") || !set_option(context, "max", "32") ||
        !set_option(context, "uid", "1000") || !set_option(context, "gid", "1000") ||
        !set_option(context, NULL, NULL))
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

bool pty_open(struct inside *inside)
{
    if (!inside->spec->has_terminal)
        return true;
    if (!await_user_map(inside) || (inside->devpts = mount_devpts()) < 0)
        return false;
    AUTO_FD int master = openat(inside->devpts, "ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) != 0)
        return false;
    const int slave = inside->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    const int ends[] = {master, slave};
    return slave >= 0 && ioctl(slave, TIOCSCTTY, 0) == 0 &&
           report_send(inside, (struct jail_report){JAIL_TERMINAL}, ends, LEN(ends));
}

bool pty_attach_mount(struct inside *inside)
{
    if (!inside->spec->has_terminal)
        return root_mount_terminals();
    AUTO_FD int mount = inside->devpts;
    return make_dir(AT_FDCWD, "dev/pts") && mount_attach(mount, AT_FDCWD, "dev/pts");
}

bool pty_take_foreground(struct inside *inside)
{
    return !inside->spec->has_terminal || tcsetpgrp(inside->terminal, getpid()) == 0;
}
