#include "run/session/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

#define SESSIONS_DIR "sessions"
#define LOCK ".lock"
#define STORED ".stored"
#define STAGED ".draft"

struct file_name {
    char text[sizeof SESSIONS_DIR + sizeof(struct run_key) + sizeof STORED];
};

static struct file_name name_of(const struct session *session, const char *ending)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, SESSIONS_DIR "/%s%s", session->key.text, ending);
    return name;
}

static bool drop(const struct session *session, const char *ending)
{
    return unlinkat(session->state->fd, name_of(session, ending).text, 0) == 0 || errno == ENOENT;
}

struct session session_named(const struct state *state, const char *tenant_id, const char *name)
{
    return (struct session){state, run_key_of(tenant_id, sha256_of(bytes_of(name)).hex), -1};
}

bool session_is_tenants(const struct session *session, const char *tenant_id)
{
    return run_key_is_tenants(session->key.text, tenant_id);
}

bool session_has_name(const struct session *session, const char *name)
{
    return strcmp(sha256_of(bytes_of(name)).hex, session->key.text + RUN_KEY_DIGEST_AT) == 0;
}

bool sessions_list(struct pool *pool, const struct state *state, struct sessions *out,
                   struct error *err)
{
    struct strings keys = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, SESSIONS_DIR);
    for (const char *name; dir && (name = dir_next(dir));) {
        const char *key = pool_strndup(pool, name, strcspn(name, "."));
        if (is_run_key(key))
            strings_add(pool, &keys, key);
    }
    if (errno != 0 && errno != ENOENT)
        return fail_errno(err, REASON_STATE, "cannot list %s/" SESSIONS_DIR, state->path);
    strings_sort(&keys);
    *out = (struct sessions){0};
    for (size_t i = 0; i < keys.count; i++) {
        struct session session = {state, .lock = -1};
        memcpy(session.key.text, keys.items[i], sizeof session.key.text);
        if (i == 0 || strcmp(keys.items[i], keys.items[i - 1]) != 0)
            POOL_PUSH(pool, out, session);
    }
    return true;
}

/* A lock is as many bytes long as its user's number, so others can tell whose it is. */
static enum session_user holder_of(int lock)
{
    struct flock found = {.l_type = F_WRLCK};
    return fcntl(lock, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK
               ? (enum session_user)found.l_len
               : 0;
}

static bool view_step(struct pool *pool, const struct session *session, struct session_view *out)
{
    AUTO_FD int lock = state_open_to_read(session->state, name_of(session, LOCK).text);
    AUTO_BUF struct buf owner = {0};
    if (lock < 0 || !fd_read_all(lock, 64 * KIB, &owner))
        return errno == ENOENT;
    out->is_in_use = session->lock < 0 && holder_of(lock) == USER_STEP;
    out->is_dirty = owner.len > 0;
    struct error unread;
    json_t *doc = owner.len ? doc_keep(pool, doc_parse(buf_bytes(&owner), 1, &unread)) : NULL;
    if (!doc || !session_metadata_read(pool, doc, &out->step, &unread))
        out->step = (struct session_metadata){0};
    return true;
}

static bool view_stored(struct pool *pool, const struct session *session, struct session_view *out)
{
    AUTO_FD int fd = state_open_to_read(session->state, name_of(session, STORED).text);
    struct bytes stored;
    if (fd < 0 || !stored_map(pool, fd, &stored))
        return errno == ENOENT;
    out->is_stored = true;
    struct session_metadata meta;
    if (!stored_read_metadata(pool, stored, &meta, &out->parts, &out->damage))
        return true;
    if (session_is_tenants(session, meta.tenant_id) && session_has_name(session, meta.name))
        out->meta = meta;
    else
        error_set(&out->damage, REASON_SESSION, "what is stored in its place is another session");
    return true;
}

bool session_view(struct pool *pool, const struct session *session, struct session_view *out,
                  struct error *err)
{
    *out = (struct session_view){0};
    return (view_step(pool, session, out) && view_stored(pool, session, out)) ||
           fail_errno(err, REASON_STATE, "cannot read %s/%s", session->state->path,
                      name_of(session, ".*").text);
}

struct session_metadata session_view_metadata(const struct session_view *view)
{
    if (!view->meta.name)
        return view->step;
    struct session_metadata meta = view->meta;
    if (view->step.name) {
        meta.execution_id = view->step.execution_id;
        meta.time_ms = view->step.time_ms;
    }
    return meta;
}

bool session_lock(struct session *session, enum session_user user)
{
    enum { REAPER_WAIT_MS = 5000, RETRY_MS = 5 };
    for (const int64_t deadline_ms = steady_ms() + REAPER_WAIT_MS;;) {
        AUTO_FD int lock = state_open_file(session->state, name_of(session, LOCK).text, O_RDWR);
        struct stat info;
        if (lock < 0)
            return false;
        if (fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = user}) == 0) {
            if (fstat(lock, &info) != 0)
                return false;
            if (info.st_nlink == 0) /* its last holder removed it */
                continue;
            session->lock = fd_take(&lock);
            return true;
        }
        if (errno != EAGAIN || holder_of(lock) == USER_STEP || steady_ms() >= deadline_ms ||
            cancel_cause())
            return false;
        cancel_poll(NULL, 0, RETRY_MS);
    }
}

void session_unlock(struct session *session)
{
    struct stat info;
    if (session->lock < 0)
        return;
    if (fstat(session->lock, &info) == 0 && info.st_size == 0 &&
        faccessat(session->state->fd, name_of(session, STORED).text, F_OK, 0) != 0 &&
        errno == ENOENT)
        (void)drop(session, LOCK);
    /* A new sandbox may still hold a copy of the descriptor. */
    (void)fcntl(session->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    fd_close(&session->lock);
}

bool session_mark_dirty(const struct session *session, const struct session_metadata *step)
{
    json_auto_t *doc = session_document(step, SESSION_ACTIVE);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);
    return lseek(session->lock, 0, SEEK_SET) == 0 &&
           fd_write_all(session->lock, line.data, line.len) &&
           ftruncate(session->lock, (off_t)line.len) == 0;
}

bool session_mark_clean(const struct session *session)
{
    return ftruncate(session->lock, 0) == 0;
}

int session_open_staged(const struct session *session)
{
    return state_open_file(session->state, name_of(session, STAGED).text, O_WRONLY | O_TRUNC);
}

bool session_commit_staged(const struct session *session)
{
    const int state = session->state->fd;
    AUTO_FD int dir = openat(state, SESSIONS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 ||
        renameat(state, name_of(session, STAGED).text, state, name_of(session, STORED).text) != 0)
        return false;
    (void)fsync(dir); /* if it fails, a power cut leaves the state before, which is whole too */
    return true;
}

bool session_drop_staged(const struct session *session)
{
    return drop(session, STAGED);
}

bool session_drop_stored(const struct session *session)
{
    return drop(session, STORED);
}
