#include "run/session/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

#define SESSIONS_DIR "sessions"
#define TOMBSTONES_DIR "expired-sessions"

struct file_name {
    char text[sizeof TOMBSTONES_DIR + sizeof(struct run_key) + sizeof ".stored"];
};

static struct file_name name_of(const struct session *session, enum session_file file)
{
    static const char *const suffixes[] = {[SESSION_LOCK] = ".lock",
                                           [SESSION_STORED] = ".stored",
                                           [SESSION_STAGED] = ".draft",
                                           [SESSION_TOMBSTONE] = ""};
    const char *dir = file == SESSION_TOMBSTONE ? TOMBSTONES_DIR : SESSIONS_DIR;
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%s/%s%s", dir, session->key.text, suffixes[file]);
    return name;
}

int session_create(const struct session *session, enum session_file file)
{
    return state_open_file(session->state, name_of(session, file).text, O_WRONLY | O_TRUNC);
}

int session_open_stored(const struct session *session)
{
    return openat(session->state->fd, name_of(session, SESSION_STORED).text,
                  O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

bool session_remove(const struct session *session, enum session_file file)
{
    return unlinkat(session->state->fd, name_of(session, file).text, 0) == 0 || errno == ENOENT;
}

struct session session_named(const struct state *state, const char *tenant_id, const char *name)
{
    return (struct session){state, run_key_of(tenant_id, sha256_of(bytes_of(name)).hex), -1};
}

static bool key_matches(const char *key, const char *tenant_id, const char *name)
{
    return (!tenant_id || run_key_is_tenants(key, tenant_id)) &&
           (!name || strcmp(sha256_of(bytes_of(name)).hex, key + RUN_KEY_DIGEST_AT) == 0);
}

bool sessions_list(struct pool *pool, const struct state *state, const char *tenant_id,
                   const char *name, struct sessions *out, struct error *err)
{
    struct strings keys = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, SESSIONS_DIR);
    for (const char *file; dir && (file = dir_next(dir));) {
        const char *key = pool_strndup(pool, file, strcspn(file, "."));
        if (is_run_key(key) && key_matches(key, tenant_id, name))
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
    struct flock found = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(lock, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK
               ? (enum session_user)found.l_len
               : 0;
}

static bool view_step(struct pool *pool, const struct session *session, struct session_view *out)
{
    AUTO_FD int lock = state_open_to_read(session->state, name_of(session, SESSION_LOCK).text);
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
    AUTO_FD int fd = state_open_to_read(session->state, name_of(session, SESSION_STORED).text);
    struct bytes stored;
    if (fd < 0 || !stored_map(pool, fd, &stored))
        return errno == ENOENT;
    out->is_stored = true;
    struct session_metadata meta;
    if (!stored_read_metadata(pool, stored, &meta, &out->parts, &out->damage))
        return true;
    if (key_matches(session->key.text, meta.tenant_id, meta.name))
        out->meta = meta;
    else
        error_set(&out->damage, REASON_SESSION, "what is stored in its place is another session");
    return true;
}

bool session_view(struct pool *pool, const struct session *session, struct session_view *out,
                  struct error *err)
{
    enum { RETRIES = 5 };
    *out = (struct session_view){0};
    bool ok = view_step(pool, session, out) && view_stored(pool, session, out);
    /* Without the lock, one can meet a head that is being written, or is newer than the mapping. */
    for (int i = 0; ok && out->damage.reason && session->lock < 0 && i < RETRIES; i++) {
        cancel_poll(NULL, 0, 1 << i);
        *out = (struct session_view){0};
        ok = view_step(pool, session, out) && view_stored(pool, session, out);
    }
    return ok || fail_errno(err, REASON_STATE, "cannot read %s/" SESSIONS_DIR "/%s.*",
                            session->state->path, session->key.text);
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

/* A step that waits locks one byte from here on, at an offset that tells when it came. */
enum { TICKETS_AT = 16 };

/* Of others, with numbers from `first` to before `end`. It stops at `most`. */
static int64_t count_tickets(int lock, int64_t first, int64_t end, int64_t most)
{
    struct flock found = {.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
    if (most == 0 || first >= end || fcntl(lock, F_OFD_GETLK, &found) != 0 ||
        found.l_type == F_UNLCK)
        return 0;
    const int64_t count = 1 + count_tickets(lock, first, found.l_start, most - 1);
    return count + count_tickets(lock, MAX(found.l_start, first) + 1, end, most - count);
}

/* A new sandbox may still hold a copy of the descriptor. */
static void unlock_and_close(int *lock)
{
    const int error = errno;
    if (*lock >= 0)
        (void)fcntl(*lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    fd_close(lock);
    errno = error;
}

/* ESTALE means that the last holder removed the file. */
static bool take_lock(struct session *session, int *lock, enum session_user user)
{
    struct stat info;
    if (fcntl(*lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = user}) != 0 ||
        fstat(*lock, &info) != 0)
        return false;
    if (info.st_nlink > 0)
        session->lock = fd_take(lock);
    errno = ESTALE;
    return info.st_nlink > 0;
}

static int open_lock(const struct session *session)
{
    return state_open_file(session->state, name_of(session, SESSION_LOCK).text, O_RDWR);
}

static bool draw_ticket(const struct session *session, struct session_ticket *ticket)
{
    ticket->fd = open_lock(session);
    if (!ticket->number)
        ticket->number = TICKETS_AT + 1 + steady_us();
    for (; ticket->fd >= 0; ticket->number++) {
        struct flock byte = {.l_type = F_WRLCK, .l_start = ticket->number, .l_len = 1};
        if (fcntl(ticket->fd, F_OFD_SETLK, &byte) == 0)
            return true;
        if (errno != EAGAIN)
            break;
    }
    return false;
}

/* A runner that is stopped while it waits must not hold up the rest. So while the lock lies free,
 * a step passes one of those ahead in each period, which keeps the others in order. */
static bool is_next(struct session_ticket *ticket)
{
    enum { PERIOD_MS = 1000 };
    const int64_t now_ms = steady_ms();
    if (holder_of(ticket->fd))
        ticket->free_since_ms = 0;
    else if (!ticket->free_since_ms)
        ticket->free_since_ms = now_ms;
    const int64_t passed = ticket->free_since_ms ? (now_ms - ticket->free_since_ms) / PERIOD_MS : 0;
    const int64_t ahead = count_tickets(ticket->fd, TICKETS_AT, ticket->number, passed + 1);
    errno = EAGAIN;
    return ahead <= passed;
}

bool session_lock_in_turn(struct session *session, struct session_ticket *ticket)
{
    for (;; session_ticket_drop(ticket)) {
        if ((ticket->fd < 0 && !draw_ticket(session, ticket)) || !is_next(ticket))
            return false;
        if (take_lock(session, &ticket->fd, USER_STEP))
            return true;
        if (errno != ESTALE)
            return false;
    }
}

void session_ticket_drop(struct session_ticket *ticket)
{
    unlock_and_close(&ticket->fd);
}

bool session_lock_to_reap(struct session *session)
{
    enum { WAIT_MS = 5000, RETRY_MS = 5 };
    for (const int64_t deadline_ms = steady_ms() + WAIT_MS;;) {
        AUTO_FD int lock = open_lock(session);
        if (lock < 0)
            return false;
        if (take_lock(session, &lock, USER_REAPER))
            return true;
        if (errno == ESTALE)
            continue;
        if (errno != EAGAIN || holder_of(lock) == USER_STEP || steady_ms() >= deadline_ms ||
            cancel_cause())
            return false;
        cancel_poll(NULL, 0, RETRY_MS);
    }
}

void session_unlock(struct session *session)
{
    struct stat info;
    if (session->lock >= 0 && fstat(session->lock, &info) == 0 && info.st_size == 0 &&
        faccessat(session->state->fd, name_of(session, SESSION_STORED).text, F_OK, 0) != 0 &&
        errno == ENOENT && count_tickets(session->lock, TICKETS_AT, INT64_MAX, 1) == 0)
        (void)!session_remove(session, SESSION_LOCK);
    unlock_and_close(&session->lock);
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

bool session_commit_staged(const struct session *session)
{
    const int state = session->state->fd;
    AUTO_FD int dir = openat(state, SESSIONS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || renameat(state, name_of(session, SESSION_STAGED).text, state,
                            name_of(session, SESSION_STORED).text) != 0)
        return false;
    (void)fsync(dir); /* if it fails, a power cut leaves the state before, which is whole too */
    return true;
}

bool tombstone_write(const struct session *session, int64_t expires_at_ms)
{
    const struct timestamp time = timestamp_format(expires_at_ms);
    AUTO_FD int fd = session_create(session, SESSION_TOMBSTONE);
    return fd >= 0 && fd_write_all(fd, time.text, strlen(time.text));
}

int64_t tombstone_read(const struct session *session)
{
    const struct file_name name = name_of(session, SESSION_TOMBSTONE);
    struct timestamp time;
    int64_t ms;
    const bool is_read = file_read_text(session->state->fd, name.text, time.text, sizeof time.text);
    return is_read && timestamp_parse(time.text, &ms) ? ms : 0;
}

struct tombstone {
    const char *name;
    time_t made;
};

static int compare_newest_first(const void *a, const void *b)
{
    const time_t first = ((const struct tombstone *)a)->made;
    const time_t second = ((const struct tombstone *)b)->made;
    return (first < second) - (first > second);
}

bool tombstones_prune(const struct state *state)
{
    enum { KEPT_SECONDS = 30 * 86400, KEPT_MAX = 10000 };
    AUTO_POOL struct pool pool = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, TOMBSTONES_DIR);
    if (!dir)
        return errno == ENOENT;
    struct {
        struct tombstone *items;
        size_t count;
    } found = {0};
    struct stat info;
    for (const char *name; (name = dir_next(dir));)
        if (is_run_key(name) && fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            POOL_PUSH(&pool, &found, (struct tombstone){pool_strdup(&pool, name), info.st_mtime});
    if (found.count > 1)
        qsort(found.items, found.count, sizeof *found.items, compare_newest_first);
    const time_t oldest = unix_ms() / 1000 - KEPT_SECONDS;
    for (size_t i = 0; i < found.count; i++)
        if ((i >= KEPT_MAX || found.items[i].made < oldest) &&
            unlinkat(dirfd(dir), found.items[i].name, 0) != 0 && errno != ENOENT)
            return false;
    return true;
}
