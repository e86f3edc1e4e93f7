#include "core/os/trusted_path.h"

#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/path.h"

enum { LINKS_MAX = 40 };

bool others_can_write(const struct stat *info)
{
    const bool has_own_group = info->st_gid == getegid() && info->st_gid == info->st_uid;
    return info->st_mode & (has_own_group ? S_IWOTH : S_IWOTH | S_IWGRP);
}

/* With an ACL, the group's bits are the most that any user named in it may do. */
static bool acl_may_let_write(const char *path, const struct stat *info)
{
    return (info->st_mode & S_IWGRP) && lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

static bool check_path(const char *path, int *links_left, struct error *err);

static bool check_target(const char *link, int *links_left, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    char target[PATH_MAX] = "";
    if (--*links_left < 0)
        return fail(err, REASON_STATE, "%.400s: too many links", link);
    if (readlink(link, target, sizeof target - 1) < 0)
        return fail_errno(err, REASON_STATE, "%.400s", link);
    return check_path(*target == '/' ? target : path_join(&pool, path_dirname(&pool, link), target),
                      links_left, err);
}

static bool check_entry(const char *path, int *links_left, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return fail_errno(err, REASON_STATE, "%.400s", path);
    if (info.st_uid != 0 && info.st_uid != geteuid())
        return fail(err, REASON_STATE, "%.400s belongs to another user", path);
    if (S_ISLNK(info.st_mode))
        return check_target(path, links_left, err);
    /* In a sticky directory nobody replaces another's entry, and that entry's turn is next. */
    return (S_ISDIR(info.st_mode) && (info.st_mode & S_ISVTX)) ||
           (!others_can_write(&info) && !acl_may_let_write(path, &info)) ||
           fail(err, REASON_STATE, "others can write to %.400s", path);
}

static bool check_path(const char *path, int *links_left, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (!check_entry(pool_strndup(&pool, path, (size_t)(end - path)), links_left, err))
            return false;
    }
    return true;
}

bool path_check_trusted(const char *path, struct error *err)
{
    int links_left = LINKS_MAX;
    if (*path != '/')
        return fail(err, REASON_STATE, "%.400s is not an absolute path", path);
    return check_path(path, &links_left, err);
}
