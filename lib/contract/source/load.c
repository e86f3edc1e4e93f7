#include "contract/source/load.h"

#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/os/fd.h"

static size_t depth_of(const char *path)
{
    size_t depth = 1;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    return depth;
}

bool load_check_path(const char *path, struct error *err)
{
    if (strlen(path) > FILES_PATH_MAX)
        return fail(err, REASON_BAD_INPUT,
                    "the path is longer than the limit of %d bytes; shorten it", FILES_PATH_MAX);
    if (depth_of(path) > FILES_DEPTH_MAX)
        return fail(err, REASON_BAD_INPUT,
                    "the path is deeper than the limit of %d levels; move it up", FILES_DEPTH_MAX);
    return true;
}

static bool fail_too_large(struct error *err)
{
    return fail(err, REASON_BAD_INPUT,
                "with this one the files exceed the limit of %s together; pass less",
                quantity_format(FILES_BYTES_MAX, UNIT_BYTES).text);
}

static bool check_entry(const char *path, size_t count, const char *what, struct error *err)
{
    if (!load_check_path(path, err))
        return false;
    if (!utf8_is_valid(bytes_of(path)))
        return fail(err, REASON_BAD_INPUT, "the name is not UTF-8; rename it");
    return count < FILES_COUNT_MAX ||
           fail(err, REASON_BAD_INPUT, "this is one more than the limit of %d %s; pass fewer",
                FILES_COUNT_MAX, what);
}

bool load_dir(struct pool *pool, const struct stat *status, const char *path,
              struct tree_tally *tally, struct files *out, struct error *err)
{
    if (!check_entry(path, tally->dirs++, "directories", err))
        return false;
    POOL_PUSH(pool, out,
              (struct file){pool_strdup(pool, path), bytes_of(""), .kind = FILE_DIR,
                            .stamp = file_stamp_at(status->st_mtim)});
    return true;
}

bool load_link(struct pool *pool, const char *target, const struct stat *status, const char *path,
               struct tree_tally *tally, struct files *out, struct error *err)
{
    if (!check_entry(path, tally->count++, "files", err))
        return false;
    tally->bytes += strlen(target);
    POOL_PUSH(pool, out,
              (struct file){pool_strdup(pool, path), bytes_of(pool_strdup(pool, target)),
                            .kind = FILE_LINK, .stamp = file_stamp_at(status->st_mtim)});
    return tally->bytes <= FILES_BYTES_MAX || fail_too_large(err);
}

bool load_file(struct pool *pool, int fd, const struct stat *status, const char *path,
               struct tree_tally *tally, struct files *out, struct error *err)
{
    if (!check_entry(path, tally->count, "files", err))
        return false;
    bool is_regular = S_ISREG(status->st_mode);
    int64_t room = MAX(FILES_BYTES_MAX - (int64_t)tally->bytes, 0);
    if (is_regular && status->st_size > room)
        return fail_too_large(err);
    AUTO_BUF struct buf content = {0};
    if (!fd_read_all(fd, (size_t)room, &content))
        return errno == EFBIG ? fail_too_large(err)
                              : fail_errno(err, REASON_BAD_INPUT, "cannot read it");
    tally->count++;
    tally->bytes += content.len;
    struct file file = {
        .path = pool_strdup(pool, path),
        .content = buf_keep(&content, pool),
        .is_executable = is_regular && (status->st_mode & S_IXUSR),
        .stamp = is_regular ? file_stamp_at(status->st_mtim) : (struct file_stamp){0},
    };
    POOL_PUSH(pool, out, file);
    return true;
}
