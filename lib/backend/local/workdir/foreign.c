#include "backend/local/workdir/foreign.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/pool.h"

static const char *const acl_names[] = {"system.posix_acl_access", "system.posix_acl_default"};

struct owner owner_of(int top)
{
    struct stat status;
    return geteuid() == 0 && fstat(top, &status) == 0 ? (struct owner){status.st_uid, status.st_gid}
                                                      : (struct owner){geteuid(), getegid()};
}

struct owned_dir owned_dir_of(struct owner owner, int fd)
{
    return (struct owned_dir){owner, fd,
                              fgetxattr(fd, acl_names[0], NULL, 0) > 0 ||
                                  fgetxattr(fd, acl_names[1], NULL, 0) > 0};
}

static bool acl_names_others(struct owner owner, const char *path, const char *attribute)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[512];
    } acl;
    const ssize_t len = lgetxattr(path, attribute, &acl, sizeof acl);
    for (size_t i = 0; len > 0 && i < (size_t)len / sizeof *acl.entries; i++)
        if ((acl.entries[i].e_tag == ACL_USER && acl.entries[i].e_id != owner.uid) ||
            (acl.entries[i].e_tag == ACL_GROUP && acl.entries[i].e_id != owner.gid))
            return true;
    return false;
}

static bool names_others(struct owned_dir dir, const char *name, const struct stat *status)
{
    if (status->st_uid != dir.owner.uid || status->st_gid != dir.owner.gid)
        return true;
    if (!dir.has_acl && !S_ISDIR(status->st_mode))
        return false;
    AUTO_POOL struct pool pool = {0};
    const char *path = pool_printf(&pool, "/proc/self/fd/%d/%s", dir.fd, name);
    return acl_names_others(dir.owner, path, acl_names[0]) ||
           acl_names_others(dir.owner, path, acl_names[1]);
}

bool is_foreign(struct owned_dir dir, const char *name, const struct stat *status)
{
    return names_others(dir, name, status) &&
           (status->st_uid == geteuid() || geteuid() == 0 ||
            (!S_ISLNK(status->st_mode) && faccessat(dir.fd, name, W_OK, 0) == 0));
}
