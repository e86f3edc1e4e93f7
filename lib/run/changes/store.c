#include "run/changes/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

int change_store_open(struct change_store *store, const char *path)
{
    store->is_used = true;
    return dir_open(store->state->fd, path_join(store->pool, store->name, path), 0700);
}

const char *change_store_path(const struct change_store *store, const char *name)
{
    const char *top = path_resolve(store->pool, store->state->path) ?: store->state->path;
    return pool_printf(store->pool, "%s/%s/%s", top, store->name, name);
}

static bool sync_dirs(const struct change_store *store, int dir)
{
    AUTO_FD int parent = dir_open(store->state->fd, CHANGES_DIR, 0);
    return fsync(dir) == 0 && fsync(parent) == 0 && fsync(store->state->fd) == 0;
}

const char *change_store_patch(struct change_store *store, const struct change_set *set,
                               enum patch_part part, bool is_synced)
{
    static const char unfinished[] = "unfinished";
    const char *name = part == PATCH_QUARANTINED ? "quarantined.patch" : "changes.patch";
    AUTO_FD int dir = change_store_open(store, "");
    AUTO_FD int fd =
        dir < 0 ? -1 : openat(dir, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && patch_write(set, part, fd) && (!is_synced || fsync(fd) == 0) &&
        renameat(dir, unfinished, dir, name) == 0 && (!is_synced || sync_dirs(store, dir)))
        return change_store_path(store, name);
    const int cause = errno;
    (void)unlinkat(dir, unfinished, 0);
    errno = cause;
    return NULL;
}

const char *patch_rescue(const struct change_set *set, enum patch_part part)
{
    const char *const dirs[] = {path_from_env("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < LEN(dirs); i++) {
        char *path = dirs[i] ? pool_printf(set->pool, "%s/sbx-XXXXXX.patch", dirs[i]) : NULL;
        AUTO_FD int fd = path ? mkostemps(path, strlen(".patch"), O_CLOEXEC) : -1;
        if (fd >= 0 && patch_write(set, part, fd) && fsync(fd) == 0)
            return path;
        if (fd >= 0)
            (void)unlink(path);
    }
    return NULL;
}
