/* --workdir and --read. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/exec/settings.h"
#include "core/base/path.h"
#include "core/base/text.h"

static void add_mount(struct pool *pool, struct exec_settings *settings, const char *kind,
                      struct data_mount data)
{
    const char *name = pool_printf(pool, "%s:%zu", kind, settings->additions.mounts.count + 1);
    POOL_PUSH(pool, &settings->additions.mounts,
              (struct capability){name, CAPABILITY_DATA, EFFECT_READ, .data = data});
    strings_add(pool, &settings->flags.request.capabilities, name);
}

static const char *resolve(struct pool *pool, const char *option, const char *path,
                           struct error *err)
{
    const char *real = path_resolve(pool, path);
    if (!real)
        error_set_errno(err, REASON_BAD_INPUT, "%s: cannot find %s", option, path);
    return real;
}

static const char *pattern_for(struct pool *pool, const char *path)
{
    AUTO_BUF struct buf pattern = {0};
    buf_add_char(&pattern, '/');
    for (; *path; path++)
        buf_printf(&pattern, strchr("*?[\\ ", *path) ? "\\%c" : "%c", *path);
    return buf_keep(&pattern, pool).data;
}

static bool add_workdir(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    if (!settings->workdir)
        return settings->hide.count + settings->show.count == 0 ||
               fail(err, REASON_BAD_INPUT, "--hide and --show need --workdir");
    if (settings->flags.dir)
        return fail(err, REASON_BAD_INPUT, "give --workdir or --dir, not both");
    const char *real = resolve(pool, "--workdir", settings->workdir, err);
    struct stat info;
    if (!real)
        return false;
    if (stat(real, &info) != 0 || !S_ISDIR(info.st_mode))
        return fail(err, REASON_BAD_INPUT, "--workdir: %s is not a directory", settings->workdir);
    settings->workdir = real;
    const char *key = settings->key_path ? path_resolve(pool, settings->key_path) : NULL;
    if (key && path_beneath(key, real))
        strings_add(pool, &settings->hide, pattern_for(pool, path_beneath(key, real)));
    add_mount(pool, settings, "workdir",
              (struct data_mount){real, .path = real, .is_workdir = true, settings->hide,
                                  settings->show});
    return true;
}

bool exec_add_mounts(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    if (!add_workdir(pool, settings, err))
        return false;
    for (size_t i = 0; i < settings->reads.count; i++) {
        const char *path = settings->reads.items[i];
        const char *real = resolve(pool, "--read", path, err);
        if (!real)
            return false;
        bool is_repeated = false;
        for (size_t at = 0; at < settings->additions.mounts.count; at++)
            is_repeated |= is_same_text(settings->additions.mounts.items[at].data.path, real);
        /* As it was given, so that the links on the way are shown too. */
        if (!is_repeated)
            add_mount(pool, settings, "read",
                      (struct data_mount){*path == '/' ? path : real, .path = real});
    }
    return true;
}
