#include "ops/audit/logs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"
#include "state/audit_origin.h"
#include "state/owner.h"

static struct strings logs_at(struct pool *pool, const char *path)
{
    struct strings found = {0};
    if (access(path_join(pool, path, STATE_IDENTITY), F_OK) != 0) {
        AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, path);
        for (const char *name; dir && (name = dir_next(dir));)
            if (state_id_is_valid(name))
                strings_add(pool, &found, path_join(pool, path, name));
    }
    if (found.count == 0)
        strings_add(pool, &found, path);
    strings_sort(&found);
    return found;
}

struct strings logs_list(struct pool *pool, const struct strings *named)
{
    struct strings given = *named;
    struct strings paths = {0};
    struct strings seen = {0};
    const char *usual = getenv("SBX_STATE_DIR");
    if (given.count == 0 && usual && *usual)
        strings_add(pool, &given, usual);
    if (given.count == 0)
        POOL_PUSH(pool, &paths, NULL);
    for (size_t i = 0; i < given.count; i++) {
        const struct strings found = logs_at(pool, given.items[i]);
        for (size_t j = 0; j < found.count; j++) {
            const char *real = path_resolve(pool, found.items[j]) ?: found.items[j];
            if (!strings_have(&seen, real))
                strings_add(pool, &paths, found.items[j]);
            strings_add(pool, &seen, real);
        }
    }
    return paths;
}

/* An archive is opened first, since root may keep it where its owner cannot reach it. */
bool log_open(struct pool *pool, const char *path, struct log *out, struct error *err)
{
    struct stat info = {0};
    out->real_path = path ? path_resolve(pool, path) : NULL;
    out->is_archive = path && access(path_join(pool, path, AUDIT_ARCHIVE_MANIFEST), F_OK) == 0;
    if ((out->is_archive && !state_open_foreign(pool, path, &out->state, err)) ||
        !owner_become(pool, &path, err))
        return false;
    out->is_own = !out->is_archive && (!path || stat(path, &info) != 0 || info.st_uid == geteuid());
    if (out->is_own && !owner_open_state(pool, path, &out->state, err))
        return false;
    if (!out->is_own && !out->is_archive && !state_open_foreign(pool, path, &out->state, err))
        return S_ISDIR(info.st_mode) &&
               fail(err, REASON_STATE,
                    "%.900s; it belongs to another user, who can --share its log",
                    pool_strdup(pool, err->message));
    if (!out->real_path)
        out->real_path = path_resolve(pool, out->state.path) ?: out->state.path;
    return true;
}
