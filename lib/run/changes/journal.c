#include "run/changes/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/json/node.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "run/changes/change_set.h"
#include "run/changes/git_names.h"

static void put_path(json_t *object, const char *key, const char *path)
{
    put_content(object, key, bytes_of(path));
}

static void put_plan(json_t *line, const struct journal *journal)
{
    put_path(line, "root", journal->root);
    put_path(line, "patch", journal->patch);
    put_text(line, "tenant_id", journal->tenant_id);
    json_t *steps = put_array(line, "steps"), *dirs = put_array(line, "removed_dirs");
    for (size_t i = 0; i < journal->steps.count; i++)
        put_path(append_object(steps), "path", journal->steps.items[i].path);
    for (size_t i = 0; i < journal->removed_dirs.count; i++)
        put_path(append_object(dirs), "path", journal->removed_dirs.items[i]);
}

static void put_fingerprints(json_t *line, const struct journal *journal)
{
    json_t *steps = put_array(line, "steps");
    for (size_t i = 0; i < journal->steps.count; i++) {
        json_t *step = append_object(steps);
        put_integer(step, "before", journal->steps.items[i].before);
        put_integer(step, "after", journal->steps.items[i].after);
    }
}

bool journal_advance(struct journal *journal)
{
    json_auto_t *line = doc_new("journal");
    if (journal->phase == APPLY_UNRECORDED)
        put_plan(line, journal);
    if (journal->phase == APPLY_STAGING)
        put_fingerprints(line, journal);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, line);
    const off_t len = lseek(journal->fd, 0, SEEK_END);
    if (fd_write_all(journal->fd, text.data, text.len) && fsync(journal->fd) == 0) {
        journal->phase++;
        return true;
    }
    const int cause = errno;
    (void)!ftruncate(journal->fd, len);
    errno = cause;
    return false;
}

bool journal_begin(struct pool *pool, const struct state *state, struct journal *journal)
{
    const char *name = path_join(pool, JOURNAL_DIR, journal->id);
    do { /* until it is locked, another process may take it for a dead one's, and remove it */
        journal->fd = fd_keep(pool, state_open_file(state, name, O_WRONLY));
        if (journal->fd < 0 || flock(journal->fd, LOCK_EX) != 0)
            return false;
    } while (!state_is_file(state, name, journal->fd) && errno == ENOENT);
    AUTO_FD int dir = dir_open(state->fd, JOURNAL_DIR, 0);
    return journal_advance(journal) && fsync(dir) == 0 && fsync(state->fd) == 0;
}

static bool read_path(struct pool *pool, const struct node *object, const char *key,
                      const char **out, struct error *err)
{
    struct bytes path = {0};
    if (!read_content(object, key, pool, &path, err))
        return false;
    if (path.len == 0 || memchr(path.data, '\0', path.len))
        return fail_at(FIELD(object, key), err, REASON_STATE, "not a path");
    *out = pool_strndup(pool, path.data, path.len);
    return true;
}

static bool read_paths(struct pool *pool, const struct node *list, struct strings *out,
                       struct error *err)
{
    if (!read_array(list, CHANGE_COUNT_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node item = node_at(list, i);
        const char *path;
        if (!read_path(pool, &item, "path", &path, err))
            return false;
        const char *framed = pool_printf(pool, "/%s/", path);
        if (strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../") ||
            git_refuses_path(path, false))
            return fail_at(&item, err, REASON_STATE, "not a path that is ever written to");
        strings_add(pool, out, path);
    }
    return true;
}

static bool read_plan(struct pool *pool, const struct node *line, struct journal *journal,
                      struct error *err)
{
    struct strings paths = {0};
    if (!read_path(pool, line, "root", &journal->root, err) ||
        !read_path(pool, line, "patch", &journal->patch, err) ||
        !read_text(FIELD(line, "tenant_id"), &journal->tenant_id, err) ||
        !read_paths(pool, FIELD(line, "steps"), &paths, err) ||
        !read_paths(pool, FIELD(line, "removed_dirs"), &journal->removed_dirs, err))
        return false;
    for (size_t i = 0; i < paths.count; i++)
        POOL_PUSH(pool, &journal->steps, (struct apply_step){paths.items[i]});
    return true;
}

static bool read_fingerprints(const struct node *list, struct journal *journal, struct error *err)
{
    static const struct range range = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    if (json_array_size(list->value) != journal->steps.count)
        return fail_at(list, err, REASON_STATE, "not one for each path");
    for (size_t i = 0; i < journal->steps.count; i++) {
        const struct node item = node_at(list, i);
        struct apply_step *step = &journal->steps.items[i];
        if (!read_quantity(FIELD(&item, "before"), &range, &step->before, err) ||
            !read_quantity(FIELD(&item, "after"), &range, &step->after, err))
            return false;
    }
    return true;
}

bool journal_parse(struct pool *pool, struct bytes text, struct journal *journal, struct error *err)
{
    for (; journal->phase < APPLY_DONE && memchr(text.data, '\n', text.len); journal->phase++) {
        const struct node line = {
            doc_keep(pool, doc_parse(bytes_take_line(&text), journal->phase + 1, err))};
        if (!line.value || !read_envelope(&line, "journal", err) ||
            (journal->phase == APPLY_UNRECORDED && !read_plan(pool, &line, journal, err)) ||
            (journal->phase == APPLY_STAGING &&
             !read_fingerprints(FIELD(&line, "steps"), journal, err)))
            return false;
    }
    return true;
}

bool journal_adopt(struct pool *pool, const struct state *state, const char *id,
                   struct journal *out, struct error *err)
{
    const char *name = path_join(pool, JOURNAL_DIR, id);
    AUTO_FD int fd = state_open_to_read(state, name);
    AUTO_BUF struct buf text = {0};
    *out = (struct journal){pool_strdup(pool, id), -1};
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || !state_is_file(state, name, fd) ||
        !fd_read_all(fd, DOC_BYTES_MAX, &text))
        return errno == ENOENT || errno == EWOULDBLOCK ||
               fail_errno(err, REASON_STATE, "cannot read %s/%s", state->path, name);
    out->fd = fd_keep(pool, fd_take(&fd));
    return journal_parse(pool, buf_bytes(&text), out, err) ||
           fail_in(err, "%s/%s", state->path, name);
}

void journal_remove(const struct state *state, const struct journal *journal)
{
    AUTO_FD int dir = dir_open(state->fd, JOURNAL_DIR, 0);
    (void)unlinkat(dir, journal->id, 0);
}
