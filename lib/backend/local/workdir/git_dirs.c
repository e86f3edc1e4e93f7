/* Where a work tree's git directory is. The tree may come from a stranger, so a path that it names
 * is shown only if what lies there names the tree in turn. */
#include <fcntl.h>
#include <string.h>

#include "backend/local/workdir/parts.h"
#include "contract/source/git_repo.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static const char *quoted(struct pool *pool, const char *path)
{
    AUTO_BUF struct buf text = {0};
    text_add_quoted(&text, bytes_of(path));
    return buf_keep(&text, pool).data;
}

static const char *resolve_from(struct pool *pool, const char *base, const char *path)
{
    path = git_path_from(pool, base, path);
    return path ? path_resolve(pool, path) : NULL;
}

static bool is_worktree_of(struct git_reader *reader, const char *top, const struct workdir *dirs)
{
    struct pool *pool = reader->pool;
    AUTO_BUF struct buf text = {0};
    if (!is_same_text(path_dirname(pool, dirs->git_dir),
                      path_join(pool, dirs->git_common_dir, "worktrees")) ||
        !git_file_read(reader, path_join(pool, dirs->git_dir, "gitdir"), SKIP_LINK,
                       GIT_TEXT_BYTES_MAX, &text))
        return false;
    buf_resize(&text, strcspn(buf_text(&text), "\r\n"));
    const char *named = git_path_from(pool, dirs->git_dir, buf_text(&text));
    return ends_with(named, "/.git") &&
           is_same_text(path_resolve(pool, path_dirname(pool, named)), top);
}

static bool is_submodule_of(struct git_reader *reader, const char *top, const struct workdir *dirs)
{
    struct pool *pool = reader->pool;
    struct git_config config = {0};
    return is_same_text(dirs->git_dir, dirs->git_common_dir) &&
           git_config_read(reader, path_join(pool, dirs->git_dir, "config"), &config) &&
           git_config_read(reader, path_join(pool, dirs->git_dir, "config.worktree"), &config) &&
           is_same_text(resolve_from(pool, dirs->git_dir, config.work_tree), top);
}

/* Nothing there points back, so only the user can say that these may be read. */
static void warn_of_alternates(struct git_reader *reader, const char *top, const char *common_dir,
                               const struct view *view, struct strings *warnings)
{
    enum { NAMED_MAX = 3 };
    struct pool *pool = reader->pool;
    const char *objects = path_join(pool, common_dir, "objects");
    AUTO_BUF struct buf text = {0};
    if (!git_file_read(reader, path_join(pool, objects, "info/alternates"), SKIP_LINK,
                       GIT_TEXT_BYTES_MAX, &text))
        return;
    struct bytes rest = buf_bytes(&text);
    for (int i = 0; i < NAMED_MAX && rest.len > 0; i++) {
        const struct bytes line = bytes_take_line(&rest);
        const char *other = resolve_from(pool, objects, pool_strndup(pool, line.data, line.len));
        if (other && !path_beneath(other, top) && !path_beneath(other, common_dir) &&
            !view_shows(view, other))
            strings_add(pool, warnings,
                        pool_printf(pool,
                                    "the repository borrows objects from another, which git cannot "
                                    "see in the sandbox; --read %s shows them",
                                    quoted(pool, other)));
    }
}

const char *git_dirs_find(struct pool *pool, const char *top, const struct view *view,
                          struct workdir *workdir, struct strings *warnings)
{
    struct error unused;
    struct git_reader reader = {pool, &unused};
    struct git_repo repo;
    if (!git_repo_around(&reader, top, &repo) || !repo.top)
        return NULL;
    if (strcmp(repo.top, top) != 0) {
        strings_add(pool, warnings,
                    pool_printf(pool,
                                "git will find no repository, since nothing above the directory is "
                                "shown; --workdir %s shows all of it",
                                quoted(pool, repo.top)));
        return NULL;
    }
    const struct workdir dirs = {.git_dir = path_resolve(pool, repo.own_dir),
                                 .git_common_dir = path_resolve(pool, repo.common_dir)};
    if (!dirs.git_dir || !dirs.git_common_dir)
        return NULL;
    const bool is_inside =
        path_beneath(dirs.git_dir, top) && path_beneath(dirs.git_common_dir, top);
    if (!is_inside &&
        (path_beneath(dirs.git_dir, top) ||
         (!is_worktree_of(&reader, top, &dirs) && !is_submodule_of(&reader, top, &dirs)))) {
        strings_add(pool, warnings,
                    pool_printf(pool,
                                "git will not work, since .git leads to %s, which does not point "
                                "back; if that is right, run `git worktree repair` or set "
                                "core.worktree there",
                                quoted(pool, dirs.git_common_dir)));
        return NULL;
    }
    workdir->git_dir = dirs.git_dir;
    workdir->git_common_dir = dirs.git_common_dir;
    warn_of_alternates(&reader, top, dirs.git_common_dir, view, warnings);
    return is_inside ? NULL : dirs.git_common_dir;
}
