/* The caller's global git configuration, as far as it is harmless: who commits, how lines end and
 * what is ignored. Nothing that names a program, a key or a server is taken. */
#include <string.h>

#include "backend/local/workdir/parts.h"
#include "contract/source/git_repo.h"
#include "core/base/path.h"

static const char *const taken[] = {
    "user.name",      "user.email",         "author.name",   "author.email",
    "committer.name", "committer.email",    "core.autocrlf", "core.eol",
    "core.safecrlf",  "init.defaultBranch", "pull.rebase",   "pull.ff",
};

/* In an overlay a file has another owner and device, for which git would read all of them again.
 * Repacking would copy the whole history into memory. */
static const char own_settings[] = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
                                   "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

static void take_setting(void *text, const char *key, const char *value)
{
    for (size_t i = 0; i < LEN(taken); i++) {
        if (strcasecmp(key, taken[i]) != 0 || !*value)
            continue;
        const char *dot = strchr(taken[i], '.');
        buf_printf(text, "[%.*s]\n\t%s = \"", (int)(dot - taken[i]), taken[i], dot + 1);
        for (const char *c = value; *c; c++)
            buf_printf(text, strchr("\"\\\n", *c) ? "\\%c" : "%c", *c == '\n' ? 'n' : *c);
        buf_add_text(text, "\"\n");
    }
}

bool git_settings_collect(struct pool *pool, const struct workdir *workdir,
                          struct files *home_files, struct error *err)
{
    struct git_reader reader = {pool, err};
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf ignored = {0};
    buf_add_text(&text, own_settings);
    struct git_config config = {
        .git_dir = workdir->git_dir, .on_setting = take_setting, .context = &text};
    if (!git_config_read_users(&reader, &config))
        return false;
    const char *excludes = config.excludes_file;
    if (excludes && *excludes == '/' &&
        !git_file_read(&reader, excludes, FOLLOW_LINK, GIT_TEXT_BYTES_MAX, &ignored))
        return false;
    POOL_PUSH(pool, home_files, (struct file){".config/git/config", buf_keep(&text, pool)});
    if (ignored.len > 0)
        POOL_PUSH(pool, home_files, (struct file){".config/git/ignore", buf_keep(&ignored, pool)});
    return true;
}
