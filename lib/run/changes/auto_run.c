#include "run/changes/auto_run.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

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
