#include "state/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "core/json/json.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "core/os/trusted_path.h"

static const char identity_file[] = STATE_IDENTITY;

static bool make_parent(const struct state *state, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    return mkdirat(state->fd, path_dirname(&pool, name), 0700) == 0 || errno == EEXIST;
}

int state_open_file(const struct state *state, const char *name, int flags)
{
    flags |= O_CREAT | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
    int fd = openat(state->fd, name, flags, 0600);
    if (fd < 0 && errno == ENOENT && make_parent(state, name))
        fd = openat(state->fd, name, flags, 0600);
    return fd;
}

int state_open_to_read(const struct state *state, const char *name)
{
    return openat(state->fd, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

bool state_is_file(const struct state *state, const char *name, int fd)
{
    struct stat opened;
    struct stat named;
    errno = ENOENT;
    return fstat(fd, &opened) == 0 && fstatat(state->fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           stat_is_same_file(&opened, &named);
}

bool state_link(const struct state *state, const char *name, const char *alias)
{
    return linkat(state->fd, name, state->fd, alias, 0) == 0 ||
           (errno == ENOENT && make_parent(state, alias) &&
            linkat(state->fd, name, state->fd, alias, 0) == 0);
}

static bool check_private(const struct state *state, struct error *err)
{
    struct stat info;
    if (fstat(state->fd, &info) != 0)
        return fail_errno(err, REASON_STATE, "cannot examine it");
    if (info.st_uid != geteuid())
        return fail(err, REASON_STATE,
                    "it belongs to another user; name your own with --state-dir");
    if (others_can_write(&info))
        return fail(err, REASON_STATE, "others can write to it; chmod 700 it, or name another");
    return true;
}

bool state_id_is_valid(const char *id)
{
    return starts_with(id, "state_") && is_word(id, "_") &&
           strlen(id) == strlen("state_") + sizeof(struct ulid) - 1;
}

/* Written aside and then linked, so that runners that start together agree on one whole file. */
static bool create_identity(struct pool *pool, const struct state *state, struct error *err)
{
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    json_auto_t *doc = doc_new("state");
    put_integer(doc, "version", STATE_VERSION);
    put_text(doc, "id", pool_printf(pool, "state_%s", ulid.text));
    put_time(doc, "created_at", unix_ms());
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);

    const char *temporary = pool_printf(pool, ".%s.%s", identity_file, ulid.text);
    AUTO_FD int fd = state_open_file(state, temporary, O_WRONLY | O_EXCL);
    bool ok = (fd >= 0 && fd_write_all(fd, line.data, line.len) && fsync(fd) == 0 &&
               (state_link(state, temporary, identity_file) || errno == EEXIST)) ||
              fail_errno(err, REASON_STATE, "cannot write %s", identity_file);
    (void)unlinkat(state->fd, temporary, 0);
    return ok;
}

static bool read_identity(struct pool *pool, struct state *state, struct error *err)
{
    AUTO_FD int fd = state_open_to_read(state, identity_file);
    AUTO_BUF struct buf text = {0};
    if (fd < 0 || !fd_read_all(fd, KIB, &text))
        return fail_errno(err, REASON_STATE, "cannot read %s", identity_file);
    const json_t *doc = doc_keep(pool, doc_parse(buf_bytes(&text), 1, err));
    state->id = doc_text(doc, "id");
    if (!doc_is(doc, "state") || !state->id)
        return fail(err, REASON_STATE, "%s is damaged, or is not sbx's", identity_file);
    if (json_integer_value(json_object_get(doc, "version")) != STATE_VERSION)
        return fail(err, REASON_STATE, "a later sbx made it; this one reads only format %d",
                    STATE_VERSION);
    return true;
}

const char *state_path_or_default(struct pool *pool, const char *path)
{
    const char *named = getenv("SBX_STATE_DIR");
    if (path)
        return path;
    return named && *named ? named : path_xdg(pool, "XDG_STATE_HOME", ".local/state", "sbx");
}

bool state_open(struct pool *pool, const char *path, struct state *out, struct error *err)
{
    path = state_path_or_default(pool, path);
    if (!path)
        return fail(err, REASON_STATE,
                    "there is no state directory; set HOME or SBX_STATE_DIR, or give --state-dir");

    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int fd = open(path, flags);
    if (fd < 0 && errno == ENOENT && dirs_make(path, 0700))
        fd = open(path, flags);
    if (fd < 0)
        return fail_errno(err, REASON_STATE, "cannot open the state directory %s (see --state-dir)",
                          path);
    struct state state = {.fd = fd, .path = path};
    const bool is_new = faccessat(fd, identity_file, F_OK, 0) != 0 && errno == ENOENT;
    if (!check_private(&state, err) || (is_new && !create_identity(pool, &state, err)) ||
        !read_identity(pool, &state, err)) {
        fd_close(&fd);
        return fail_in(err, "state directory %s", path);
    }
    fd_keep(pool, fd);
    *out = state;
    return true;
}

bool state_open_existing(struct pool *pool, const char *path, struct state *out, struct error *err)
{
    const char *named = path ? path : getenv("SBX_STATE_DIR");
    if (named && *named && access(path_join(pool, named, identity_file), F_OK) != 0)
        return errno == EACCES
                   ? fail_errno(err, REASON_STATE, "cannot open the state directory %s", named)
                   : fail_errno(err, REASON_STATE, "%s is not a state directory", named);
    return state_open(pool, path, out, err);
}

bool state_open_foreign(struct pool *pool, const char *path, struct state *out, struct error *err)
{
    *out = (struct state){open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path};
    if (out->fd < 0)
        return fail_errno(err, REASON_STATE, "cannot open the state directory %s", path);
    fd_keep(pool, out->fd);
    return (read_identity(pool, out, err) &&
            (state_id_is_valid(out->id) || fail(err, REASON_STATE, "its id is damaged"))) ||
           fail_in(err, "state directory %s", path);
}
