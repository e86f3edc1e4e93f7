#include "run/changes/auto_run.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/changes/git_names.h"

/* Each matches one component of a path, in any case. */
static const char *const patterns[] = {
    /* git and its hook managers. A HEAD can make a repository of a directory, with a config. */
    ".gitattributes", ".gitmodules", ".gitconfig", ".lfsconfig", "HEAD", ".githooks", ".git-hooks",
    ".hooks", ".husky*", ".pre-commit-config.y*ml", "lefthook*", ".lefthook*", ".overcommit.yml",
    ".lintstagedrc*", "lint-staged.config.*", ".simple-git-hooks*", ".hg", ".jj", ".sl",
    /* shells and version managers */
    ".envrc", ".direnv", ".env", ".autoenv*", "mise.toml", "mise.*.toml", ".mise*", ".rtx.toml",
    ".tool-versions", "rust-toolchain", "rust-toolchain.toml", ".rvmrc", ".bashrc", ".bash_*",
    ".profile", ".zshrc", ".zshenv", ".zprofile", ".zlogin", "config.fish", ".ssh",
    /* editors, and what their language servers load */
    ".vscode", "*.code-workspace", ".devcontainer*", ".idea", ".run", ".zed", ".helix", ".exrc",
    ".vimrc", ".lvimrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".dir-locals*.el",
    "*.sublime-project", "build.rs", "eslint.config.*", ".eslintrc.*js", "prettier.config.*",
    ".prettierrc.*js",
    /* agents */
    ".claude", "CLAUDE*.md", "AGENTS*.md", "GEMINI.md", ".mcp.json", ".cursor", ".cursorrules",
    ".codex", ".gemini", ".aider.conf.yml", ".windsurf*", ".clinerules", ".roo", ".continue",
    ".kiro", ".opencode", "opencode.json*", "copilot-instructions.md",
    /* read at the start of a debugger, an interpreter or a package manager */
    ".gdbinit", ".lldbinit", ".pdbrc", ".Rprofile", ".irbrc", ".pryrc", ".ghci", "*.pth",
    "sitecustomize.py", "usercustomize.py", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", ".cargo", ".mvn",
    /* CI, at the next push */
    ".gitlab-ci.yml", ".circleci", ".buildkite", "Jenkinsfile", "azure-pipelines.yml"};

static const char *const path_patterns[] = {"*.github/workflows/*", "*.github/actions/*"};

static void add_if_beneath(struct pool *pool, const char *path, const char *root,
                           struct strings *hooks)
{
    const char *inside = path ? path_beneath(path, root) : NULL;
    if (inside)
        strings_add_once(pool, hooks, inside);
}

/* By its text, since the program may be the one to make the file. */
static const char *without_dots(struct pool *pool, const char *base, const char *text)
{
    const char *path = *text == '/' ? "/" : base;
    char *rest = pool_strdup(pool, text);
    for (const char *name; (name = strsep(&rest, "/"));)
        if (strcmp(name, "..") == 0)
            path = path_dirname(pool, path_resolve(pool, path) ?: path);
        else if (strcmp(name, ".") != 0)
            path = path_join(pool, path, name);
    return path;
}

void hooks_find(struct pool *pool, const struct git_scope *scope, const char *root,
                struct strings *hooks)
{
    const char *named = scope->config.hooks_path;
    while (named && starts_with(named, "./"))
        named += 2;
    const char *dir = named ? git_path_from(pool, scope->repo.top, named)
                            : git_path_from(pool, scope->repo.common_dir, "hooks");
    const char *real = dir ? path_resolve(pool, dir) : NULL;
    add_if_beneath(pool, real ? real : dir, root, hooks);
    AUTO_DIR DIR *listing = real ? dir_open_at(AT_FDCWD, real) : NULL;
    for (const char *name; listing && (name = dir_next(listing));)
        if (!ends_with(name, ".sample"))
            add_if_beneath(pool, path_resolve(pool, path_join(pool, real, name)), root, hooks);
    for (size_t i = 0; i < scope->config.files.count; i++) { /* a setting can name a command */
        const char *file = without_dots(pool, "/", scope->config.files.items[i]);
        add_if_beneath(pool, file, root, hooks);
        add_if_beneath(pool, path_resolve(pool, file), root, hooks);
    }
}

bool runs_unasked(const char *path, const struct strings *hooks)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; i < hooks->count; i++)
        if (path_beneath(path, hooks->items[i]) || path_beneath(hooks->items[i], path))
            return true;
    for (size_t i = 0; i < LEN(path_patterns); i++)
        if (fnmatch(path_patterns[i], path, FNM_CASEFOLD) == 0)
            return true;
    char *rest = pool_strdup(&pool, path);
    for (const char *name; (name = strsep(&rest, "/"));)
        for (size_t i = 0; i < LEN(patterns); i++)
            if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
                return true;
    return false;
}

static const char *target_of(struct pool *pool, const char *link)
{
    char text[PATH_MAX] = "";
    if (readlink(link, text, sizeof text - 1) < 0)
        return NULL;
    return without_dots(pool, path_dirname(pool, link), text);
}

void hooks_follow_links(struct pool *pool, const char *root, const struct strings *links,
                        struct strings *hooks)
{
    enum { HOOKS_MAX = 2000, REST_BYTES_MAX = 100 }; /* links may form a loop */
    for (size_t i = 0; i < links->count && hooks->count < HOOKS_MAX; i++) {
        AUTO_POOL struct pool scratch = {0};
        const char *link = links->items[i];
        if (runs_unasked(pool_printf(&scratch, "%s/", link), &(struct strings){0})) {
            strings_add(pool, hooks, link);
        } else if (strcasecmp(path_basename(link), ".github") == 0) {
            strings_add(pool, hooks, path_join(pool, link, "workflows"));
            strings_add(pool, hooks, path_join(pool, link, "actions"));
        }
    }
    for (size_t at = 0; at < hooks->count; at++)
        for (size_t i = 0; i < links->count && hooks->count < HOOKS_MAX; i++) {
            const char *link = links->items[i], *hook = hooks->items[at];
            const char *rest = path_beneath(link, hook) ? "" : path_beneath(hook, link);
            if (!rest || strlen(rest) > REST_BYTES_MAX)
                continue;
            AUTO_POOL struct pool scratch = {0};
            const char *target = target_of(&scratch, path_join(&scratch, root, link));
            const char *inside =
                target ? path_beneath(path_join(&scratch, target, rest), root) : NULL;
            if (inside && !strings_have(hooks, inside))
                strings_add(pool, hooks, pool_strdup(pool, inside));
        }
}

bool makes_outward_link(const struct change *change)
{
    if (!S_ISLNK(change->after.mode))
        return false;
    const char *target = change->after.content.data;
    for (const char *slash = strchr(change->path, '/'); slash && starts_with(target, "../");
         slash = strchr(slash + 1, '/'))
        target += strlen("../");
    /* A later ".." may climb from where another link leads. */
    AUTO_POOL struct pool pool = {0};
    return *change->after.content.data == '/' || git_refuses_path(target, false) ||
           strstr(pool_printf(&pool, "/%s/", target), "/../");
}
