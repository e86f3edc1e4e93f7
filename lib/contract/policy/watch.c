/* Half of a file can be a valid policy that allows more. So a changed file is read only once it has
 * stayed the same for a while, and, where the kernel tells, nobody has it open for writing. */
#include "contract/policy/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "contract/policy/reader.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/json/yaml.h"
#include "core/os/fd.h"
#include "core/os/file_load.h"

enum {
    QUIET_MS = 500,
    WRITER_QUIET_MS = 15000, /* a writer that never closes must not keep a policy out for ever */
    WAIT_MS = 2 * QUIET_MS,  /* the most that one change holds up the callers */
    RETRY_MS = 20,
    COARSE_CLOCK_MS = 2000, /* within which two writes may get the same times */
    REPLACED_MAX = 64,
};

struct policy_version {
    atomic_size_t holds;
    struct pool pool;
    struct policy policy;
};

/* All that differs after a write, a rename or the swap of a link. */
struct file_state {
    int64_t error; /* errno, and then the rest is 0 */
    int64_t device;
    int64_t inode;
    int64_t mode;
    int64_t size;
    struct timespec changed;
    struct timespec modified;
};

struct replaced_version {
    struct sha256 sha256;
    int64_t at_ms;
};

struct policy_watch {
    struct pool pool;
    struct policy_hooks hooks;
    const char *path;     /* as it was named; NULL while there is no file */
    const char *absolute; /* NULL likewise, and for a file that can be read only once */
    bool looks_for_file;

    pthread_mutex_t lock;
    struct policy_version *current;
    struct file_state judged; /* as it was when it was last loaded, or found wanting */
    bool has_failed;
    int64_t recheck_ms; /* when to compare its bytes although it looks the same, or 0 */

    struct file_state seen;
    int64_t seen_ms;    /* since when it has been so */
    int64_t noticed_ms; /* since when it has not been as `judged`, or 0 */

    struct replaced_version replaced[REPLACED_MAX]; /* a ring */
    size_t replaced_count;
};

static void release(void *version_pointer)
{
    struct policy_version *version = version_pointer;
    if (atomic_fetch_sub(&version->holds, 1) > 1)
        return;
    pool_free(&version->pool);
    free(version);
}

const struct policy *policy_hold(struct pool *pool, const struct policy *policy)
{
    if (policy->version) {
        atomic_fetch_add(&policy->version->holds, 1);
        pool_adopt(pool, policy->version, release);
    }
    return policy;
}

static struct policy_version *version_new(void)
{
    struct policy_version *version = must_malloc(sizeof *version);
    *version = (struct policy_version){.holds = 1};
    return version;
}

/* Takes over `version`, and puts it in force if it was read and can be amended. */
static bool install(struct policy_watch *watch, struct policy_version *version, bool is_read,
                    struct error *err)
{
    const struct policy_hooks *hooks = &watch->hooks;
    if (!is_read ||
        (hooks->amend && !hooks->amend(hooks->context, &version->pool, &version->policy, err))) {
        release(version);
        return false;
    }
    version->policy.version = version;
    if (watch->current) {
        watch->replaced[watch->replaced_count++ % REPLACED_MAX] =
            (struct replaced_version){watch->current->policy.stamp.sha256, unix_ms()};
        release(watch->current);
    }
    watch->current = version;
    return true;
}

static struct file_state state_of(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return (struct file_state){errno};
    return (struct file_state){0,
                               (int64_t)info.st_dev,
                               (int64_t)info.st_ino,
                               info.st_mode,
                               info.st_size,
                               info.st_ctim,
                               info.st_mtim};
}

static bool is_same_state(const struct file_state *a, const struct file_state *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static int64_t age_ms(const struct file_state *state)
{
    return state->error ? 0 : MAX(unix_ms() - timespec_ms(state->changed), 0);
}

/* A read lease is refused while the file is open for writing, but on a network also for other
 * causes. Only the owner and root may ask for one. SIGURG does nothing, unlike SIGIO. */
static bool has_writer(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct statfs system;
    if (fd < 0 || fstatfs(fd, &system) != 0 || system.f_type == NFS_SUPER_MAGIC ||
        system.f_type == SMB2_SUPER_MAGIC || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK); /* a child that is being started may share `fd` */
    return false;
}

static void set_judged(struct policy_watch *watch, const struct file_state *state)
{
    watch->judged = *state;
    watch->noticed_ms = 0;
    watch->recheck_ms = !state->error && !watch->recheck_ms && age_ms(state) < COARSE_CLOCK_MS
                            ? steady_ms() + COARSE_CLOCK_MS
                            : 0;
}

static bool read_text_of(const struct policy_watch *watch, const struct file_state *state,
                         struct buf *text, struct error *err)
{
    if (!state->error && !S_ISREG(state->mode))
        return fail(err, REASON_BAD_INPUT, "the policy %s is not a regular file", watch->path);
    return file_load("the policy", watch->absolute, YAML_BYTES_MAX, text, err);
}

static bool is_in_force(const struct policy_watch *watch, struct bytes text, const char *dir)
{
    const struct policy *policy = &watch->current->policy;
    return dir && strcmp(sha256_of(text).hex, policy->stamp.file_sha256.hex) == 0 &&
           strcmp(dir, policy->source_dir) == 0;
}

static bool load_text(struct policy_watch *watch, struct bytes text, const char *dir,
                      struct error *err)
{
    if (!dir)
        return fail_errno(err, REASON_BAD_INPUT, "cannot read the policy %s", watch->path);
    struct policy_version *version = version_new();
    const bool is_read = policy_parse(&version->pool, text, dir, &version->policy, err);
    version->policy.path = pool_strdup(&version->pool, watch->path);
    return install(watch, version, is_read, err) || fail_in(err, "policy %s", watch->path);
}

/* False if the file changed as it was read. */
static bool reload(struct policy_watch *watch, const struct file_state *state)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    struct error err;
    const bool has_text = read_text_of(watch, state, &text, &err);
    const char *dir = path_resolve(&pool, path_dirname(&pool, watch->absolute));
    const struct file_state after = state_of(watch->absolute);
    if (!is_same_state(state, &after))
        return false;

    const bool is_recheck = is_same_state(state, &watch->judged);
    const struct bytes bytes = {buf_text(&text), text.len};
    const bool is_same = has_text && is_in_force(watch, bytes, dir);
    const bool ok = is_same || (has_text && load_text(watch, bytes, dir, &err));
    const bool is_news = ok ? !is_same || watch->has_failed : !is_recheck || !watch->has_failed;
    watch->has_failed = !ok;
    set_judged(watch, state);
    if (!has_text && S_ISREG(state->mode)) /* the cause may pass, as a lack of descriptors does */
        watch->recheck_ms = steady_ms() + COARSE_CLOCK_MS;
    struct policy_change change = {watch->path, &watch->current->policy, ok ? NULL : &err};
    if (has_text && !ok)
        change.file_sha256 = sha256_of(bytes);
    if (is_news && watch->hooks.tell)
        watch->hooks.tell(watch->hooks.context, &change);
    return true;
}

/* A tool may change its directory. Links are not resolved, since they may be swapped. */
static void set_path(struct policy_watch *watch, const char *path)
{
    watch->path = pool_strdup(&watch->pool, path);
    const char *dir = *path == '/' ? NULL : path_resolve(&watch->pool, ".");
    watch->absolute = dir ? path_join(&watch->pool, dir, path) : watch->path;
    watch->looks_for_file = false;
}

static void look_for_file(struct policy_watch *watch)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = policy_find(&pool);
    if (path)
        set_path(watch, path);
}

static int64_t look(struct policy_watch *watch)
{
    if (watch->looks_for_file)
        look_for_file(watch);
    if (!watch->absolute)
        return INT64_MAX;
    const struct file_state state = state_of(watch->absolute);
    const int64_t now = steady_ms();
    if (is_same_state(&state, &watch->judged)) {
        watch->noticed_ms = 0;
        if (watch->recheck_ms && now >= watch->recheck_ms)
            (void)reload(watch, &state);
        return INT64_MAX;
    }
    if (!watch->noticed_ms || !is_same_state(&state, &watch->seen))
        watch->seen_ms = now - age_ms(&state);
    watch->seen = state;
    watch->noticed_ms = watch->noticed_ms ?: now;
    watch->recheck_ms = 0;
    if (now < watch->seen_ms + QUIET_MS)
        return watch->seen_ms + QUIET_MS;
    const bool is_open = S_ISREG(state.mode) && now < watch->seen_ms + WRITER_QUIET_MS &&
                         has_writer(watch->absolute);
    return !is_open && reload(watch, &state) ? INT64_MAX : now + RETRY_MS;
}

/* With the lock throughout, since every other caller would wait for the same. */
static void look_and_wait(struct policy_watch *watch)
{
    for (int64_t next_ms; (next_ms = look(watch)) <= watch->noticed_ms + WAIT_MS;)
        (void)poll(NULL, 0, poll_timeout_until(next_ms));
}

static void close_watch(void *watch_pointer)
{
    struct policy_watch *watch = watch_pointer;
    if (watch->current)
        release(watch->current);
    pool_free(&watch->pool);
}

static struct policy_watch *watch_new(struct pool *pool, const char *path)
{
    struct policy_watch *watch = pool_alloc(pool, 1, sizeof *watch);
    *watch = (struct policy_watch){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (path)
        set_path(watch, path);
    return pool_adopt(pool, watch, close_watch);
}

/* A tool that starts has no other policy to go on with, so it waits only for an open file. */
static struct file_state await_writer(const char *path)
{
    const int64_t deadline_ms = steady_ms() + WRITER_QUIET_MS;
    for (;; (void)poll(NULL, 0, RETRY_MS)) {
        const struct file_state state = state_of(path);
        if (!S_ISREG(state.mode) || age_ms(&state) >= WRITER_QUIET_MS ||
            steady_ms() >= deadline_ms || !has_writer(path))
            return state;
    }
}

struct policy_watch *policy_watch_open(struct pool *pool, const char *path,
                                       struct policy_hooks hooks, struct error *err)
{
    struct policy_watch *watch = watch_new(pool, path ?: policy_find(pool));
    watch->hooks = hooks;
    watch->looks_for_file = !watch->path;
    if (watch->path) {
        const struct file_state state = await_writer(watch->absolute);
        set_judged(watch, &state);
        watch->absolute = S_ISREG(state.mode) ? watch->absolute : NULL;
    }
    struct policy_version *version = version_new();
    const char *own_path = pool_strdup(&version->pool, watch->path);
    const bool is_read = policy_load(&version->pool, own_path, &version->policy, err);
    return install(watch, version, is_read, err) ? watch : NULL;
}

struct policy_watch *policy_watch_inherit(struct pool *pool, const char *path, struct bytes source,
                                          const char *dir, struct error *err)
{
    struct policy_watch *watch = watch_new(pool, path);
    struct policy_version *version = version_new();
    const bool is_read = policy_parse(&version->pool, source, dir, &version->policy, err);
    version->policy.path = pool_strdup(&version->pool, path);
    if (!install(watch, version, is_read, err))
        return NULL;
    watch->looks_for_file = !path;
    if (!path)
        return watch;
    AUTO_BUF struct buf text = {0};
    const struct file_state state = state_of(watch->absolute);
    if (!S_ISREG(state.mode) && !state.error)
        watch->absolute = NULL;
    else if (read_text_of(watch, &state, &text, &(struct error){0}) &&
             is_in_force(watch, buf_bytes(&text), dir))
        set_judged(watch, &state);
    return watch;
}

static const struct policy *hold_and_unlock(struct policy_watch *watch, struct pool *pool)
{
    const struct policy *policy = policy_hold(pool, &watch->current->policy);
    pthread_mutex_unlock(&watch->lock);
    return policy;
}

const struct policy *policy_watch_last(struct policy_watch *watch, struct pool *pool)
{
    pthread_mutex_lock(&watch->lock);
    return hold_and_unlock(watch, pool);
}

const struct policy *policy_watch_get(struct policy_watch *watch, struct pool *pool)
{
    pthread_mutex_lock(&watch->lock);
    look_and_wait(watch);
    return hold_and_unlock(watch, pool);
}

bool policy_watch_has_newer(struct policy_watch *watch, const struct policy *policy)
{
    AUTO_POOL struct pool pool = {0};
    return watch && policy_watch_get(watch, &pool)->version != policy->version;
}

bool policy_watch_has_replaced(struct policy_watch *watch, const struct policy_stamp *stamp,
                               int64_t since_ms)
{
    bool is_found = false;
    pthread_mutex_lock(&watch->lock);
    for (size_t i = 0; i < MIN(watch->replaced_count, REPLACED_MAX); i++)
        is_found |= watch->replaced[i].at_ms >= since_ms &&
                    strcmp(watch->replaced[i].sha256.hex, stamp->sha256.hex) == 0;
    pthread_mutex_unlock(&watch->lock);
    return is_found;
}

int64_t policy_watch_look(struct policy_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    const int64_t next_ms = look(watch);
    pthread_mutex_unlock(&watch->lock);
    return next_ms;
}

bool policy_watch_is_changing(struct policy_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    const bool is_changing = watch->noticed_ms != 0;
    pthread_mutex_unlock(&watch->lock);
    return is_changing;
}

/* A file that is replaced loses a link, which is a change of its attributes. */
void policy_watch_notify(const struct policy_watch *watch, int inotify)
{
    const uint32_t events = IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF;
    if (!watch->absolute)
        return;
    (void)inotify_add_watch(inotify, watch->absolute, events);
    (void)inotify_add_watch(inotify, watch->absolute, events | IN_DONT_FOLLOW);
}
