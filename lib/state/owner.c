#include "state/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/command.h"
#include "core/os/fd.h"
#include "core/os/file_load.h"
#include "core/os/privilege.h"
#include "core/os/trusted_path.h"

static bool has_become;

static bool close_inherited(void)
{
    AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, "/proc/self/fd");
    if (!dir)
        return false;
    for (const char *name; (name = dir_next(dir));) {
        const int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            (void)close(fd);
    }
    return errno == 0;
}

/* What cron would give the user. */
static bool reset_environment(const struct passwd *user)
{
    return clearenv() == 0 && setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1) == 0 &&
           (!user ||
            (setenv("HOME", user->pw_dir, 1) == 0 && setenv("USER", user->pw_name, 1) == 0 &&
             setenv("LOGNAME", user->pw_name, 1) == 0));
}

/* Whoever holds root's session keyring may read its keys, under any uid. A kernel or a container
 * that refuses the call refuses it to the user's commands too. */
static bool leave_keyring(void)
{
    return syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
           errno == EPERM;
}

/* The directory's own group will not do for a user without an account: it may be root's. The
 * capabilities go explicitly, since securebits can make them outlast the change of user. */
static bool change_ids(uid_t uid, const struct passwd *user)
{
    const gid_t gid = user ? user->pw_gid : NOBODY_ID;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) == 0 &&
           setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0 &&
           syscall(SYS_capset, &header, none) == 0 &&
           prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0;
}

static bool become(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    has_become = true;
    command_withhold_terminal();
    file_load_withhold_terminal();
    return close_inherited() && chdir("/") == 0 && reset_environment(user) && leave_keyring() &&
           change_ids(uid, user);
}

static int open_without_links(const char *dir)
{
    const struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, dir, &how, sizeof how);
}

/* With a link, a third user could pass off any directory of the owner's as a state directory, such
 * as one that holds a run's artifacts. */
static bool check_links(const char *dir, struct error *err)
{
    return path_check_trusted(dir, err) ||
           fail_in(err, "state directory %s is reached through a link", dir);
}

bool owner_become(struct pool *pool, const char **path, struct error *err)
{
    const char *dir = owner_absolute_path(pool, state_path_or_default(pool, *path));
    if (geteuid() != 0 || !dir)
        return true;
    AUTO_FD int fd = open_without_links(dir);
    struct stat info;
    if ((fd >= 0 ? fstat(fd, &info) : stat(dir, &info)) != 0 || !S_ISDIR(info.st_mode))
        return true; /* state_open makes it, or says what is wrong */
    if (info.st_uid != 0) {
        *path = pool_strdup(pool, dir);
        if (!become(info.st_uid))
            return fail_errno(err, REASON_STATE, "cannot become the owner of %s", *path);
    }
    return fd >= 0 || check_links(dir, err);
}

bool owner_open_state(struct pool *pool, const char *path, struct state *out, struct error *err)
{
    if (!state_open_existing(pool, path, out, err))
        return false;
    if (!has_become && geteuid() != 0)
        return true;
    const char *dir = owner_absolute_path(pool, out->path);
    AUTO_FD int fd = open_without_links(dir);
    struct stat named;
    struct stat opened;
    if (fd < 0 && !check_links(dir, err))
        return false;
    return ((fd >= 0 ? fstat(fd, &named) : stat(dir, &named)) == 0 &&
            fstat(out->fd, &opened) == 0 && stat_is_same_file(&named, &opened)) ||
           fail(err, REASON_STATE, "state directory %s was replaced as it was opened", dir);
}

bool owner_has_become(void)
{
    return has_become;
}

const char *owner_absolute_path(struct pool *pool, const char *path)
{
    const char *here = path && *path && *path != '/' ? path_resolve(pool, ".") : NULL;
    return here ? path_join(pool, here, path) : path;
}

uid_t owner_caller_uid(void)
{
    return has_become ? 0 : getuid();
}

const char *owner_user_name(struct pool *pool, uid_t uid)
{
    struct passwd entry;
    struct passwd *user = NULL;
    char room[4096];
    return getpwuid_r(uid, &entry, room, sizeof room, &user) == 0 && user
               ? pool_strdup(pool, user->pw_name)
               : pool_printf(pool, "%u", uid);
}
