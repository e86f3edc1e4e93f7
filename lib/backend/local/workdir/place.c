/* Which directories can be a --workdir, and where that stands among the rest of the view. */
#include <mntent.h>
#include <stdio.h>
#include <string.h>

#include "backend/local/workdir/parts.h"
#include "core/base/path.h"
#include "core/base/text.h"

#define FIX_NARROWER FIX_MARK "name the directory of one project"

static bool is_system_directory(const char *path)
{
    /* Nothing at or above these. */
    static const char *const shared[] = {
        "/usr/local", "/usr/src", "/var/tmp",  "/var/lib",   "/var/log", "/var/cache", "/var/spool",
        "/tmp",       "/dev/shm", "/run/user", "/run/media", JAIL_HOME,  "/root"};
    /* Nothing at or beneath these. */
    static const char *const whole[] = {"/etc", "/proc", "/sys", "/boot", LIMITS_DIRECTORY};
    for (size_t i = 0; i < LEN(shared); i++)
        if (path_beneath(shared[i], path))
            return true;
    for (size_t i = 0; i < LEN(whole); i++)
        if (path_beneath(path, whole[i]))
            return true;
    return (path_beneath(path, "/dev") && !path_beneath(path, "/dev/shm")) ||
           path_matches("run/user/*", path + 1);
}

static bool holds_home(struct pool *pool, const char *path)
{
    const char *home = path_from_env("HOME");
    home = home ? path_resolve(pool, home) : NULL;
    return home && path_beneath(home, path);
}

/* overlayfs would show what lies under such a mount, and not the mount. */
static bool check_mounts(const char *path, struct error *err)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return fail_errno(err, REASON_ISOLATION, "--workdir: cannot read /proc/self/mounts");
    char line[4 * 4096];
    struct mntent mount;
    bool ok = true;
    while (ok && getmntent_r(table, &mount, line, sizeof line))
        if (*(path_beneath(mount.mnt_dir, path) ?: ""))
            ok = fail(
                err, REASON_ISOLATION,
                "--workdir: %s is a mount point, and an overlay of %s cannot include it" FIX_MARK
                "unmount it, or " FIX_WITH_DIR,
                mount.mnt_dir, path);
    endmntent(table);
    return ok;
}

bool place_check(struct pool *pool, const char *path, struct error *err)
{
    if (strcmp(path, "/") != 0 && holds_home(pool, path))
        return fail(err, REASON_BAD_INPUT,
                    "--workdir: %s holds your whole home directory" FIX_NARROWER, path);
    if (is_system_directory(path))
        return fail(err, REASON_BAD_INPUT,
                    "--workdir: %s is a directory of the system" FIX_NARROWER, path);
    return check_mounts(path, err);
}

/* What the view has beneath it, such as a virtualenv, the overlay shows anyway. */
bool place_in_view(struct pool *pool, struct view *view, const char *path, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->items[i];
        if (!path_beneath(entry->path, path))
            view->items[kept++] = *entry;
        else if (entry->kind == VIEW_BIND_IF_THERE)
            return fail(err, REASON_BAD_INPUT,
                        "--workdir: %s is a directory of the system" FIX_NARROWER, path);
        else if (entry->kind == VIEW_BIND && !is_same_text(entry->path, entry->source))
            return fail(err, REASON_BAD_INPUT,
                        "--workdir: %s would cover %s, where the sandbox has other files" FIX_MARK
                        "move the directory, or " FIX_WITH_DIR,
                        path, entry->path);
    }
    view->count = kept;
    if (!view_shows(view, path))
        view_add(pool, view, VIEW_DIR, path, NULL);
    return true;
}
