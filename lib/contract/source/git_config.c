/* Reads the syntax of git-config(1). */
#include <ctype.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "contract/source/git_repo.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/base/text.h"

enum { INCLUDES_MAX = 64, CONDITIONAL_INCLUDES_MAX = 1000 };

struct loader {
    struct git_reader *reader;
    struct git_config *config;
    unsigned includes;
    unsigned conditional_includes; /* that are not followed */
};

static bool load(struct loader *loader, const char *path);

static const char *expand_home(struct pool *pool, const char *path)
{
    if (*path != '~')
        return pool_strdup(pool, path);
    size_t user_len = strcspn(path + 1, "/");
    const char *home = path_from_env("HOME");
    if (user_len > 0) {
        const struct passwd *user = getpwnam(pool_strndup(pool, path + 1, user_len));
        home = user ? user->pw_dir : NULL;
    }
    return home ? pool_printf(pool, "%s%s", home, path + 1 + user_len) : "";
}

static bool is_include(const struct loader *loader, const char *path, const char *key)
{
    static const char start[] = "includeIf \"gitdir";
    const char *git_dir = loader->config->git_dir;
    const char *colon = strchr(key, ':');
    const char *end = strrchr(key, '"');
    if (!git_dir || strncasecmp(key, start, strlen(start)) != 0 || !colon || end < colon ||
        strcasecmp(end, "\".path") != 0)
        return strcasecmp(key, "include.path") == 0;
    AUTO_POOL struct pool pool = {0};
    const char *glob =
        expand_home(&pool, pool_strndup(&pool, colon + 1, (size_t)(end - colon - 1)));
    if (starts_with(glob, "./"))
        glob = path_join(&pool, path_dirname(&pool, path), glob + 2);
    glob = pool_printf(&pool, "%s%s%s", *glob == '/' ? "" : "/**/", glob,
                       ends_with(glob, "/") ? "**" : "");
    return path_matches(glob + 1, git_dir + 1);
}

static void note_file(const struct loader *loader, const char *path)
{
    struct pool *pool = loader->reader->pool;
    if (path && *path == '/')
        strings_add(pool, &loader->config->files, pool_strdup(pool, path));
}

static bool apply(struct loader *loader, const char *path, const char *key, const char *value)
{
    if (strcasecmp(key, "core.excludesFile") == 0)
        loader->config->excludes_file = expand_home(loader->reader->pool, value);
    if (strcasecmp(key, "core.hooksPath") == 0)
        loader->config->hooks_path = expand_home(loader->reader->pool, value);
    if (strcasecmp(key, "extensions.objectFormat") == 0)
        loader->config->uses_sha256 = strcmp(value, "sha256") == 0;
    if (strcasecmp(key, "core.worktree") == 0)
        loader->config->work_tree = pool_strdup(loader->reader->pool, value);
    if (loader->config->on_setting)
        loader->config->on_setting(loader->config->context, key, value);
    if (fnmatch("include*.path", key, FNM_CASEFOLD) != 0)
        return true;
    AUTO_POOL struct pool pool = {0};
    const char *included =
        git_path_from(&pool, path_dirname(&pool, path), expand_home(&pool, value));
    if (!is_include(loader, path, key)) {
        note_file(loader, included);
        return ++loader->conditional_includes <= CONDITIONAL_INCLUDES_MAX ||
               refuse(loader->reader->err, path, "exceeds the limit of %d conditional includes",
                      CONDITIONAL_INCLUDES_MAX);
    }
    if (++loader->includes > INCLUDES_MAX)
        return refuse(loader->reader->err, path,
                      "exceeds the limit of %d includes; look for a loop", INCLUDES_MAX);
    return load(loader, included);
}

/* Reads what follows a backslash. Each read_ function returns where it stopped. */
static const char *read_escape(const char *at, struct buf *value)
{
    at += starts_with(at, "\r\n");
    if (*at == 'n' || *at == 't')
        buf_add_char(value, *at == 'n' ? '\n' : '\t');
    else if (*at && *at != '\n')
        buf_add_char(value, *at);
    return *at ? at + 1 : at;
}

static const char *read_value(const char *at, struct buf *value)
{
    bool is_quoted = false;
    size_t kept = 0; /* the length without trailing space */
    at += strspn(at, " \t");
    while (*at && *at != '\n' && (is_quoted || !strchr("#;", *at))) {
        char c = *at++;
        if (c == '"')
            is_quoted = !is_quoted;
        else if (c == '\\')
            at = read_escape(at, value);
        else
            buf_add_char(value, c);
        if (is_quoted || !isspace((unsigned char)c))
            kept = value->len;
    }
    buf_resize(value, kept);
    return at;
}

/* A subsection stays part of the name, so that its keys are never taken for the section's. */
static const char *read_section(const char *at, struct buf *key)
{
    size_t len = strcspn(at, "]\n");
    buf_resize(key, 0);
    buf_add(key, at, len);
    buf_add_char(key, '.');
    return at + len + (at[len] == ']');
}

static const char *read_setting(const char *at, struct buf *key, struct buf *value)
{
    size_t len = strcspn(at, "= \t\r\n");
    buf_add(key, at, len);
    at += len + strspn(at + len, " \t");
    return *at == '=' ? read_value(at + 1, value) : at;
}

static bool load(struct loader *loader, const char *path)
{
    AUTO_BUF struct buf text = {0};
    note_file(loader, path);
    if (!git_file_read(loader->reader, path, FOLLOW_LINK, GIT_TEXT_BYTES_MAX, &text))
        return false;
    const char *at = utf8_without_bom(buf_bytes(&text)).data;
    AUTO_BUF struct buf key = {0};
    while (*(at += strspn(at, " \t\r\n"))) {
        if (*at == '[') {
            at = read_section(at + 1, &key);
        } else if (isalpha((unsigned char)*at)) {
            AUTO_BUF struct buf value = {0};
            size_t section_len = key.len;
            at = read_setting(at, &key, &value);
            if (!apply(loader, path, buf_text(&key), buf_text(&value)))
                return false;
            buf_resize(&key, section_len);
        } else {
            at = strchrnul(at, '\n');
        }
    }
    return true;
}

bool git_config_read(struct git_reader *reader, const char *path, struct git_config *config)
{
    return load(&(struct loader){.reader = reader, .config = config}, path);
}

static const char *system_config_path(void)
{
    static const char *const no[] = {"", "0", "false", "no", "off"};
    const char *is_off = getenv("GIT_CONFIG_NOSYSTEM");
    if (is_off && name_index(no, LEN(no), is_off) < 0)
        return NULL;
    const char *path = getenv("GIT_CONFIG_SYSTEM");
    return path ? path : "/etc/gitconfig";
}

bool git_config_read_users(struct git_reader *reader, struct git_config *config)
{
    struct pool *pool = reader->pool;
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    const char *paths[] = {
        system_config_path(),
        named ? NULL : path_xdg(pool, "XDG_CONFIG_HOME", ".config", "git/config"),
        named ? named : expand_home(pool, "~/.gitconfig"),
    };
    config->excludes_file = path_xdg(pool, "XDG_CONFIG_HOME", ".config", "git/ignore");
    for (size_t i = 0; i < LEN(paths); i++)
        if (!git_config_read(reader, paths[i], config))
            return false;
    config->uses_sha256 = false; /* only a repository can say so */
    return true;
}
