/* From the names that a search found to what is hidden, cleaned or copied, and what is said of it.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "backend/local/workdir/tracked.h"
#include "contract/source/git_credentials.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

#define READ_BYTES_MAX (64 * MIB)
#define COPIED_BYTES_MAX (64 * MIB)
enum { COPIED_FILES_MAX = 10000, NAMED_MAX = 4 };

struct builder {
    struct pool *pool;
    const struct mask_request *request;
    struct mask_outcome *out;
    struct suspects suspects;
    struct strings cleaned;
    struct strings not_copied;
    int64_t copied_bytes;
    size_t copied_files;
};

static const struct overlay *overlay_of(const struct builder *builder, const struct finding *found)
{
    return &builder->request->workdir->overlays.items[found->overlay];
}

static void add_to_mask(struct builder *builder, enum mask_kind kind, const struct finding *found,
                        struct bytes content)
{
    POOL_PUSH(builder->pool, &builder->out->mask,
              (struct mask_entry){kind, found->overlay, found->path, content});
}

static const char *whole_path(const struct builder *builder, const struct finding *found)
{
    return path_join(builder->pool, overlay_of(builder, found)->path, found->path);
}

static void suspect(struct builder *builder, const struct finding *found, bool is_certain)
{
    if (found->overlay > 0)
        add_to_mask(builder, MASK_HIDE, found, (struct bytes){0});
    else
        POOL_PUSH(builder->pool, &builder->suspects, (struct suspect){found->path, is_certain});
}

static bool has_any(struct bytes text, struct names words)
{
    for (size_t i = 0; i < words.count; i++)
        if (memmem(text.data, text.len, words.items[i], strlen(words.items[i])))
            return true;
    return false;
}

/* A value such as ${NPM_TOKEN} only names one. */
static bool has_token(struct bytes text)
{
    static const char *const keys[] = {"_auth", "_password", "npmAuthToken", "npmAuthIdent"};
    static const char *const variable[] = {"${"};
    while (text.len > 0) {
        const struct bytes line = bytes_take_line(&text);
        if ((has_any(line, NAMES(keys)) && !has_any(line, NAMES(variable))) ||
            has_url_credentials(line))
            return true;
    }
    return false;
}

/* For one of git's files, `cleaned` gets the rest. */
static bool holds_secret(enum finding_kind kind, struct bytes text, struct buf *cleaned)
{
    static const char *const key_marks[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
                                            "PuTTY-User-Key-File", "AGE-SECRET-KEY-"};
    if (kind == FOUND_KEY_NAME)
        return !memchr(text.data, '\0', text.len) && has_any(text, NAMES(key_marks));
    if (kind == FOUND_SETTINGS)
        return has_token(text);
    if (kind == FOUND_GIT_CONFIG)
        git_config_remove_credentials(text, cleaned);
    else
        remove_url_credentials(text, cleaned);
    return cleaned->len != text.len;
}

static void look_into(struct builder *builder, const struct finding *found)
{
    const int top = overlay_of(builder, found)->lower;
    const char *name = whole_path(builder, found);
    const struct bytes harmless = bytes_of("harmless");
    struct stat status;
    if (fstatat(top, found->path, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        search_cache_find(builder->out->cache, name, &status, harmless).data ||
        (found->kind == FOUND_KEY_NAME && status.st_size > MIB))
        return;
    AUTO_FD int fd = open_beneath(top, found->path, O_RDONLY);
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf cleaned = {0};
    const bool is_read = fd >= 0 && fd_read_all(fd, READ_BYTES_MAX, &text);
    const struct bytes content = {buf_text(&text), text.len};
    if (is_read && !holds_secret(found->kind, content, &cleaned)) {
        search_cache_add(builder->out->cache, name, &status, harmless);
    } else if (is_read && (found->kind == FOUND_GIT_CONFIG || found->kind == FOUND_GIT_LOG)) {
        add_to_mask(builder, MASK_REPLACE, found, buf_keep(&cleaned, builder->pool));
        strings_add(builder->pool, &builder->cleaned,
                    found->overlay ? path_join(builder->pool, ".git", found->path) : found->path);
    } else {
        suspect(builder, found, found->kind != FOUND_KEY_NAME);
    }
}

/* With .env a link to config/production, that is where the secrets are. */
static void suspect_target(struct builder *builder, const struct finding *found)
{
    const struct overlay *overlay = overlay_of(builder, found);
    char byte;
    if (readlinkat(overlay->lower, found->path, &byte, 1) < 0)
        return;
    const char *real = path_resolve(builder->pool, whole_path(builder, found));
    const char *path = real ? path_beneath(real, overlay->path) : NULL;
    struct stat status;
    if (path && stat(real, &status) == 0 && S_ISREG(status.st_mode) && found->overlay == 0 &&
        ignore_match(&builder->request->show, path, false) != MATCH_PLAIN)
        suspect(builder, &(struct finding){FOUND_LIKELY, 0, path}, false);
}

static void take_finding(struct builder *builder, const struct finding *found)
{
    if (found->kind == FOUND_SECRET || found->kind == FOUND_LIKELY) {
        suspect(builder, found, found->kind == FOUND_SECRET);
        suspect_target(builder, found);
    } else if (found->kind == FOUND_LARGE_PACK) {
        add_to_mask(builder, MASK_READ_ONLY, found, (struct bytes){0});
    } else if (found->kind == FOUND_LINK) {
        strings_add(builder->pool, &builder->out->links, found->path);
    } else if (found->kind != FOUND_FOREIGN) {
        look_into(builder, found);
    }
}

static void copy_foreign(struct builder *builder, const struct finding *found)
{
    struct stat status = {0};
    if (builder->copied_files < COPIED_FILES_MAX)
        (void)fstatat(overlay_of(builder, found)->lower, found->path, &status, AT_SYMLINK_NOFOLLOW);
    const int64_t bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
    if (builder->copied_files == COPIED_FILES_MAX ||
        bytes > COPIED_BYTES_MAX - builder->copied_bytes) {
        strings_add(builder->pool, &builder->not_copied, found->path);
        return;
    }
    builder->copied_files++;
    builder->copied_bytes += bytes;
    add_to_mask(builder, MASK_COPY, found, (struct bytes){0});
}

static void warn(struct builder *builder, const char *before, const struct strings *names,
                 const char *after)
{
    if (names->count == 0)
        return;
    AUTO_BUF struct buf text = {0};
    buf_add_text(&text, before);
    text_add_names(&text, names, NAMED_MAX);
    buf_add_text(&text, after);
    strings_add(builder->pool, &builder->out->warnings, buf_keep(&text, builder->pool).data);
}

static bool lies_in_any(const struct strings *sorted, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (sorted_strings_have(sorted, pool_strndup(&pool, path, (size_t)(slash - path))))
            return true;
    return false;
}

/* A link's target may be there twice, or lie in a directory that is hidden. */
static void hide_suspects(struct builder *builder)
{
    struct strings all = {0};
    struct strings in_history = {0};
    for (size_t i = 0; i < builder->suspects.count; i++) {
        const struct suspect *one = &builder->suspects.items[i];
        if (!one->is_shown)
            strings_add(builder->pool, &all, one->path);
        if (!one->is_shown && one->is_tracked)
            strings_add(builder->pool, &in_history, one->path);
    }
    strings_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if ((i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0) &&
            !lies_in_any(&all, all.items[i])) {
            strings_add(builder->pool, &builder->out->hidden, all.items[i]);
            add_to_mask(builder, MASK_HIDE, &(struct finding){.path = all.items[i]},
                        (struct bytes){0});
        }
    warn(builder, "hidden from the program: ", &builder->out->hidden, "; --show PATTERN shows one");
    if (builder->request->workdir->git_dir)
        warn(builder, "git tracks ", &in_history, ", so the program can read what was committed");
}

static void warn_of_idle_patterns(struct builder *builder)
{
    const struct ignore_rules *hide = &builder->request->hide;
    const struct strings *hidden = &builder->out->hidden;
    struct strings idle = {0};
    for (size_t i = 0; i < hide->count; i++) {
        const struct ignore_rules one = {&hide->items[i], 1};
        bool has_matched = false;
        for (size_t at = 0; !has_matched && at < hidden->count; at++)
            has_matched = ignore_match(&one, hidden->items[at], true) != MATCH_NONE ||
                          path_beneath(one.items->glob, hidden->items[at]) ||
                          path_beneath(hidden->items[at], one.items->glob);
        if (!has_matched && !one.items->is_negated)
            strings_add(builder->pool, &idle, one.items->glob);
    }
    warn(builder, "--hide matches nothing for ", &idle, "");
}

static void add_rules_to_key(struct buf *key, const struct ignore_rules *rules)
{
    buf_printf(key, "%zu rules", rules->count);
    for (const struct ignore_rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        buf_printf(key, "%c%d%d%d%s", '\0', rule->is_negated, rule->is_anchored, rule->needs_dir,
                   rule->glob);
}

static struct search_cache *open_cache(struct pool *pool, const struct mask_request *request)
{
    AUTO_BUF struct buf key = {0};
    int dirs[OVERLAYS_MAX];
    const size_t count = request->workdir->overlays.count;
    for (size_t i = 0; i < count; i++) {
        const struct overlay *overlay = &request->workdir->overlays.items[i];
        struct stat top = {0};
        (void)fstat(dirs[i] = overlay->lower, &top);
        buf_printf(&key, "%u %u %u %s%c", top.st_uid, top.st_gid, getegid(), overlay->path, '\0');
    }
    buf_printf(&key, "%s%c", request->workdir->git_common_dir ?: "", '\0');
    for (size_t i = 0; i < request->private_paths.count; i++)
        buf_printf(&key, "%s%c", request->private_paths.items[i], '\0');
    add_rules_to_key(&key, &request->hide);
    add_rules_to_key(&key, &request->show);
    return search_cache_open(pool, request->state, dirs, count, buf_bytes(&key));
}

/* The copies come last, and give way to what is in the mask already. */
bool mask_make(struct pool *pool, const struct mask_request *request, struct mask_outcome *out,
               struct error *err)
{
    struct builder builder = {pool, request, out};
    struct findings findings = {0};
    out->cache = open_cache(pool, request);
    for (size_t i = 0; i < request->workdir->overlays.count; i++)
        if (!search_overlay(pool, request, i, out->cache, &findings, err))
            return false;
    for (size_t i = 0; i < findings.count; i++)
        take_finding(&builder, &findings.items[i]);
    tracked_look_up(pool, request->workdir, &builder.suspects, out);
    hide_suspects(&builder);
    for (size_t i = 0; i < findings.count; i++)
        if (findings.items[i].kind == FOUND_FOREIGN)
            copy_foreign(&builder, &findings.items[i]);
    warn(&builder, "the program sees no credentials in ", &builder.cleaned,
         "; --show PATTERN leaves them in");
    warn(&builder, "the program cannot change ", &builder.not_copied,
         ", since too many files have another owner, group or ACL; chown -R or setfacl -Rb fixes "
         "that");
    warn_of_idle_patterns(&builder);
    return true;
}
