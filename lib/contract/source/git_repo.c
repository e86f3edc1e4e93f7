#include "contract/source/git_repo.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/os/fd.h"

bool git_spend(struct git_reader *reader, size_t bytes, const char *path)
{
    if (bytes > (size_t)GIT_TOTAL_BYTES_MAX - reader->spent)
        return refuse(reader->err, path,
                      "git's ignore files and indexes exceed the limit of %s together; name a "
                      "smaller directory, or leave some out with --exclude",
                      quantity_format(GIT_TOTAL_BYTES_MAX, UNIT_BYTES).text);
    reader->spent += bytes;
    return true;
}

/* EACCES: git too goes on when the home directory is another user's. */
static bool means_absent(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == EACCES;
}

bool git_file_read(struct git_reader *reader, const char *path, enum git_links links, int64_t max,
                   struct buf *out)
{
    struct stat status;
    if (!path)
        return true;
    if (fstatat(AT_FDCWD, path, &status, links == SKIP_LINK ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return means_absent(errno) ||
               refuse_errno(reader->err, path, "cannot tell what git ignores");
    /* So no pipe, device or file of /proc is even opened. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    if (status.st_size > max)
        return refuse(reader->err, path,
                      "larger than the limit of %s for this file of git's; make it smaller, or "
                      "copy the files out of the repository",
                      quantity_format(max, UNIT_BYTES).text);
    if (!git_spend(reader, (size_t)status.st_size, path))
        return false;
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || !fd_read_all(fd, (size_t)max, out))
        return refuse_errno(reader->err, path, "cannot tell what git ignores");
    return true;
}

const char *git_path_from(struct pool *pool, const char *base, const char *path)
{
    if (!base || !path)
        return NULL;
    return path_join(pool, *path == '/' ? "" : base, path);
}

static bool has_entry(const char *dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    return access(path_join(&pool, dir, name), F_OK) == 0;
}

/* Sets `target` if `name` in `dir` is a file that holds `label` and a path. */
static bool follow_pointer(struct git_reader *reader, const char *dir, const char *name,
                           const char *label, const char **target)
{
    struct pool *pool = reader->pool;
    AUTO_BUF struct buf text = {0};
    if (!git_file_read(reader, path_join(pool, dir, name), FOLLOW_LINK, GIT_TEXT_BYTES_MAX, &text))
        return false;
    buf_resize(&text, strcspn(buf_text(&text), "\r\n"));
    if (text.len > 0 && starts_with(text.data, label))
        *target = git_path_from(pool, dir, text.data + strlen(label));
    return true;
}

bool git_repo_at(struct git_reader *reader, const char *dir, struct git_repo *out)
{
    *out = (struct git_repo){0};
    if (!has_entry(dir, ".git"))
        return true;
    struct git_repo repo = {.top = dir, .own_dir = path_join(reader->pool, dir, ".git")};
    if (!follow_pointer(reader, dir, ".git", "gitdir: ", &repo.own_dir))
        return false;
    repo.common_dir = repo.own_dir;
    if (!follow_pointer(reader, repo.own_dir, "commondir", "", &repo.common_dir))
        return false;
    if (has_entry(repo.own_dir, "HEAD") && has_entry(repo.common_dir, "objects") &&
        has_entry(repo.common_dir, "refs"))
        *out = repo;
    return true;
}

static bool share_file_system(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev;
}

bool git_repo_around(struct git_reader *reader, const char *dir, struct git_repo *out)
{
    while (git_repo_at(reader, dir, out)) {
        const char *parent = path_dirname(reader->pool, dir);
        if (out->top || strcmp(dir, "/") == 0 || !share_file_system(dir, parent))
            return true;
        dir = parent;
    }
    return false;
}
