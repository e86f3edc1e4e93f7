#include "backend/local/workdir/search.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/local/workdir/foreign.h"
#include "backend/local/workdir/names.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

/* git touches a pack when it is given an object that is in there, which would copy it up. */
#define LARGE_PACK_BYTES (16 * MIB)

/* What --hide and --show say. A directory passes it on to what it holds. */
enum choice { BY_NAME, SHOWN, HIDDEN };

struct context {
    char zone;
    char choice;
};

/* A directory's findings are its own context, and then one of these and a name for each entry. */
struct entry {
    char kind;
    struct context context; /* of a FOUND_DIRECTORY */
};

struct search {
    struct pool *pool;
    const struct mask_request *request;
    size_t overlay;
    int top;
    struct owner owner;
    struct search_cache *cache;
    struct name_rules rules; /* made when first needed */
    struct findings *out;
    struct error *err;

    /* As patterns see it, so that a git directory outside the tree is .git too. */
    struct buf path;
    size_t prefix_len;
};

int open_beneath(int top, const char *path, int flags)
{
    const struct open_how how = {(unsigned)flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0,
                                 RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, top, path, &how, sizeof how);
}

static const char *relative_path(const struct search *search)
{
    return search->path.len > search->prefix_len ? search->path.data + search->prefix_len : ".";
}

/* Returns the length to go back to. */
static size_t path_push(struct search *search, const char *name)
{
    const size_t before = search->path.len;
    if (before > search->prefix_len)
        buf_add_char(&search->path, '/');
    buf_add_text(&search->path, name);
    return before;
}

static bool is_private(const struct search *search)
{
    const struct strings *paths = &search->request->private_paths;
    const char *top = search->request->workdir->overlays.items[search->overlay].path;
    for (size_t i = 0; i < paths->count; i++)
        if (is_same_text(path_beneath(paths->items[i], top), relative_path(search)))
            return true;
    return false;
}

static bool is_named_beneath(const struct ignore_rules *rules, const char *dir)
{
    for (size_t i = 0; i < rules->count; i++)
        if (*(path_beneath(rules->items[i].glob, dir) ?: ""))
            return true;
    return false;
}

/* A program can make any other directory look like git's, so that is judged both ways. */
static bool is_surely_gits(const struct search *search, struct context parent)
{
    if (parent.zone < ZONE_GIT_TOP)
        return false;
    const struct workdir *workdir = search->request->workdir;
    const char *path = search->path.data;
    const char *own = path_beneath(workdir->git_common_dir ?: "", workdir->overlays.items[0].path);
    return starts_with(path, ".git/") || strstr(path, "/.git/") || (own && path_beneath(path, own));
}

/* In a git directory, --hide logs is not about git's own. */
static enum choice choice_for(const struct search *search, struct context parent, bool is_dir)
{
    const struct mask_request *request = search->request;
    const char *path = search->path.data;
    if (ignore_match(&request->show, path, is_dir) == MATCH_PLAIN)
        return SHOWN;
    if (ignore_match(&request->hide, path, is_dir) == MATCH_PLAIN &&
        (!is_surely_gits(search, parent) || is_named_beneath(&request->hide, ".git")))
        return HIDDEN;
    return (enum choice)parent.choice;
}

static void add_entry(struct buf *out, struct entry entry, const char *name)
{
    buf_add(out, &entry, sizeof entry);
    buf_add(out, name, strlen(name) + 1);
}

static enum finding_kind kind_for(struct search *search, struct context parent, enum choice choice,
                                  const struct stat *status)
{
    const bool is_dir = S_ISDIR(status->st_mode);
    const char *path = search->path.data;
    const char *name = path_basename(path);
    /* A bare repository may hold other work trees, which the user did not name. */
    const bool is_beside_git = search->overlay > 0 && strcmp(relative_path(search), name) == 0 &&
                               !(is_dir ? is_gits_directory : is_gits_file)(name);
    if (choice == HIDDEN || is_beside_git)
        return FOUND_SECRET;
    if (!search->rules.secrets.count)
        search->rules = name_rules_make(search->pool);
    const bool may_be_project = parent.zone >= ZONE_GIT_TOP && !is_surely_gits(search, parent);
    const enum finding_kind in_project =
        may_be_project && choice != SHOWN ? name_judge(&search->rules, ZONE_PROJECT, path, is_dir)
                                          : 0;
    if (in_project)
        return in_project;
    if (parent.zone == ZONE_GIT_PACKS)
        return S_ISREG(status->st_mode) && status->st_size >= LARGE_PACK_BYTES ? FOUND_LARGE_PACK
                                                                               : 0;
    return choice == SHOWN ? 0 : name_judge(&search->rules, (enum zone)parent.zone, path, is_dir);
}

static void judge(struct search *search, struct owned_dir dir, const char *name,
                  struct context parent, struct buf *out)
{
    struct stat status;
    if (is_private(search) || fstatat(dir.fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        add_entry(out, (struct entry){FOUND_SECRET}, name);
        return;
    }
    if (S_ISLNK(status.st_mode) && search->overlay == 0 && parent.zone != ZONE_DEPENDENCIES)
        add_entry(out, (struct entry){FOUND_LINK}, name);
    const bool is_dir = S_ISDIR(status.st_mode);
    enum choice choice = choice_for(search, parent, is_dir);
    const enum finding_kind kind = kind_for(search, parent, choice, &status);
    if (kind == FOUND_SECRET && is_dir &&
        is_named_beneath(&search->request->show, search->path.data)) {
        choice = HIDDEN;
    } else if (kind) {
        add_entry(out, (struct entry){(char)kind}, name);
        if (kind == FOUND_SECRET || kind == FOUND_LARGE_PACK)
            return;
    }
    if (is_foreign(dir, name, &status))
        add_entry(out, (struct entry){FOUND_FOREIGN}, name);
    const enum zone zone = zone_of_directory((enum zone)parent.zone, name);
    if (is_dir && (zone != ZONE_NOT_SEARCHED || !is_surely_gits(search, parent)))
        add_entry(out, (struct entry){FOUND_DIRECTORY, {(char)zone, (char)choice}}, name);
}

static bool is_git_directory(const struct strings *sorted)
{
    return sorted_strings_have(sorted, "HEAD") &&
           (sorted_strings_have(sorted, "commondir") ||
            (sorted_strings_have(sorted, "objects") && sorted_strings_have(sorted, "refs")));
}

/* False with errno. */
static bool list(struct search *search, struct context context, struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = open_beneath(search->top, relative_path(search), O_RDONLY | O_DIRECTORY);
    AUTO_DIR DIR *listing = dir < 0 ? NULL : dir_open_at(dir, ".");
    struct strings names = {0};
    for (const char *name; listing && (name = dir_next(listing));)
        strings_add(&pool, &names, pool_strdup(&pool, name));
    if (!listing || errno != 0)
        return false;
    strings_sort(&names);
    buf_add(out, &context, sizeof context);
    if (is_git_directory(&names) || strcmp(path_basename(buf_text(&search->path)), ".git") == 0)
        context.zone = ZONE_GIT_TOP;
    const struct owned_dir owned = owned_dir_of(search->owner, dir);
    for (size_t i = 0; i < names.count; i++) {
        const size_t before = path_push(search, names.items[i]);
        judge(search, owned, names.items[i], context, out);
        buf_resize(&search->path, before);
    }
    return true;
}

static void add_finding(struct search *search, enum finding_kind kind)
{
    const char *path = pool_strdup(search->pool, relative_path(search));
    POOL_PUSH(search->pool, search->out, (struct finding){kind, search->overlay, path});
}

/* The program could change the mode of its copy, and then look. */
static bool do_without(struct search *search)
{
    const bool is_top = search->path.len == search->prefix_len;
    if (!is_top && (errno == EACCES || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
        add_finding(search, FOUND_SECRET);
        return true;
    }
    const char *top = search->request->workdir->overlays.items[search->overlay].path;
    error_set(search->err, REASON_BAD_INPUT,
              "cannot search it for secrets: %s" FIX_MARK "leave it out with --hide",
              strerror(errno));
    error_prefix_path(search->err, path_join(search->pool, top, relative_path(search)));
    return fail_in(search->err, "--workdir");
}

static bool visit(struct search *search, struct context context);

static bool take_findings(struct search *search, struct bytes findings)
{
    for (size_t at = sizeof(struct context); at + sizeof(struct entry) < findings.len;) {
        struct entry entry;
        memcpy(&entry, findings.data + at, sizeof entry);
        const char *name = findings.data + at + sizeof entry;
        at += sizeof entry + strlen(name) + 1;
        const size_t before = path_push(search, name);
        if (entry.kind != FOUND_DIRECTORY)
            add_finding(search, (enum finding_kind)entry.kind);
        else if (!visit(search, entry.context))
            return false;
        buf_resize(&search->path, before);
    }
    return true;
}

/* PATH_MAX bounds the depth. */
static bool visit(struct search *search, struct context context)
{
    struct stat status;
    if (search->request->is_called_off)
        return fail(search->err, REASON_CANCELLED, "the search was called off");
    if (fstatat(search->top, relative_path(search), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return do_without(search);
    const struct bytes start = {(const char *)&context, sizeof context};
    const struct bytes known =
        search_cache_find(search->cache, buf_text(&search->path), &status, start);
    if (known.data)
        return take_findings(search, known);
    AUTO_BUF struct buf findings = {0};
    if (!list(search, context, &findings))
        return do_without(search);
    search_cache_add(search->cache, buf_text(&search->path), &status, buf_bytes(&findings));
    return take_findings(search, buf_bytes(&findings));
}

bool search_overlay(struct pool *pool, const struct mask_request *request, size_t overlay,
                    struct search_cache *cache, struct findings *out, struct error *err)
{
    const int top = request->workdir->overlays.items[overlay].lower;
    struct search search = {pool,          request, overlay,    top,
                            owner_of(top), cache,   .out = out, .err = err};
    buf_add_text(&search.path, overlay > 0 ? ".git/" : "");
    search.prefix_len = search.path.len;
    const bool ok = visit(&search, (struct context){ZONE_PROJECT, BY_NAME});
    buf_free(&search.path);
    return ok;
}
