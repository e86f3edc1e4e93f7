#include "contract/source/git_repo.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"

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
                           const char *label, const char **target, struct error *err)
{
    struct pool *pool = reader->pool;
    AUTO_BUF struct buf text = {0};
    if (!git_file_read(reader, path_join(pool, dir, name), FOLLOW_LINK, GIT_TEXT_BYTES_MAX, &text,
                       err))
        return false;
    buf_resize(&text, strcspn(buf_text(&text), "\r\n"));
    if (text.len > 0 && starts_with(text.data, label))
        *target = git_path_from(pool, dir, text.data + strlen(label));
    return true;
}

bool git_repo_at(struct git_reader *reader, const char *dir, struct git_repo *out,
                 struct error *err)
{
    *out = (struct git_repo){0};
    if (!has_entry(dir, ".git"))
        return true;
    struct git_repo repo = {.top = dir, .own_dir = path_join(reader->pool, dir, ".git")};
    if (!follow_pointer(reader, dir, ".git", "gitdir: ", &repo.own_dir, err))
        return false;
    repo.common_dir = repo.own_dir;
    if (!follow_pointer(reader, repo.own_dir, "commondir", "", &repo.common_dir, err))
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

bool git_repo_around(struct git_reader *reader, const char *dir, struct git_repo *out,
                     struct error *err)
{
    while (git_repo_at(reader, dir, out, err)) {
        const char *parent = path_dirname(reader->pool, dir);
        if (out->top || strcmp(dir, "/") == 0 || !share_file_system(dir, parent))
            return true;
        dir = parent;
    }
    return false;
}
