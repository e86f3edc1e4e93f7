#include "run/pool/template_set.h"

#include <string.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/pool/warm_sandbox.h"

enum {
    EXTRA_TEMPLATES = 4, /* beyond one for each slot, so that kinds which take turns keep theirs */
    RESTART_MS = 1000,   /* the least time between two starts of one kind */
};

enum template_state { TEMPLATE_NONE, TEMPLATE_STARTING, TEMPLATE_READY, TEMPLATE_RETIRED };

struct template_slot {
    struct template_set *set;
    pthread_t thread;
    int wake; /* -1 until it has had a thread */

    enum template_state state;
    struct sha256 kind;
    struct warm_sandbox *warm;
    size_t users;
    int64_t used_ms;
    int64_t restart_ms;    /* until then, no other of its kind starts */
    struct error eviction; /* why it must go, or went */
    bool was_used;         /* if it is retired before that, it has failed */
};

/* The lock guards all that changes here and in the slots, but not their sandboxes. */
struct template_set {
    const struct warm_pool_options *options;
    pthread_mutex_t lock;
    struct template_slot *slots;
    size_t count;
    bool is_closing;
    struct sha256 policy;
};

static void evict(struct template_slot *slot, const char *why)
{
    if (slot->eviction.reason == REASON_NONE)
        error_set(&slot->eviction, REASON_EXPIRED, "%s", why);
    (void)eventfd_write(slot->wake, 1);
}

static bool create(struct template_slot *slot, struct error *err)
{
    struct warm_sandbox *warm = slot->warm;
    if (!warm_sandbox_plan(warm, err))
        return false;
    if (strcmp(warm->sandbox->template_kind.hex, slot->kind.hex) != 0)
        return fail(err, REASON_ISOLATION, "the host's files changed as its template started");
    return warm_sandbox_create(warm, err);
}

/* Returns, with the lock, when the template must go. */
static void keep_until_eviction(struct template_slot *slot)
{
    pthread_mutex_t *lock = &slot->set->lock;
    struct warm_sandbox *warm = slot->warm;
    struct error err;
    int64_t next_ms;
    bool ok = create(slot, &err) && warm_sandbox_advance(warm, &next_ms, &err);
    pthread_mutex_lock(lock);
    while (ok && slot->eviction.reason == REASON_NONE) {
        slot->state = warm->is_idle ? TEMPLATE_READY : TEMPLATE_STARTING;
        if (slot->users == 0 && steady_ms() > slot->used_ms + INT64_C(1000) * WARM_SECONDS)
            evict(slot, "no sandbox was made from it lately");
        warm_await_news(lock, slot->wake, warm->sandbox->events, next_ms);
        pthread_mutex_unlock(lock);
        ok = warm_sandbox_advance(warm, &next_ms, &err);
        pthread_mutex_lock(lock);
    }
    slot->state = TEMPLATE_RETIRED;
    if (slot->eviction.reason == REASON_NONE)
        slot->eviction = err;
    if (!slot->was_used)
        slot->restart_ms = steady_ms() + RESTART_MS;
}

/* A local template dies with this thread. */
static void *keep(void *slot_pointer)
{
    struct template_slot *slot = slot_pointer;
    struct template_set *set = slot->set;
    keep_until_eviction(slot);
    if (slot->warm->is_idle)
        set->options->backend->retire(slot->warm->sandbox);
    while (slot->users > 0 && !set->is_closing)
        warm_await_news(&set->lock, slot->wake, -1, INT64_MAX);
    pthread_mutex_unlock(&set->lock);
    warm_sandbox_destroy(slot->warm, slot->eviction.message);
    pthread_mutex_lock(&set->lock);
    while (steady_ms() < slot->restart_ms && !set->is_closing)
        warm_await_news(&set->lock, slot->wake, -1, slot->restart_ms);
    slot->state = TEMPLATE_NONE;
    pthread_mutex_unlock(&set->lock);
    return NULL;
}

static void join(struct template_slot *slot)
{
    if (slot->wake >= 0)
        pthread_join(slot->thread, NULL);
    fd_close(&slot->wake);
}

static bool start(struct template_slot *slot, const struct sandbox *sandbox, struct error *err)
{
    join(slot);
    struct sandbox_spec spec = sandbox->spec;
    spec.is_template = true;
    struct warm_sandbox *warm = warm_sandbox_new(slot->set->options, &spec);
    *slot = (struct template_slot){slot->set,
                                   .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .state = TEMPLATE_STARTING,
                                   .kind = sandbox->template_kind,
                                   .warm = warm,
                                   .used_ms = steady_ms(),
                                   .restart_ms = steady_ms() + RESTART_MS};
    if (slot->wake >= 0 && pthread_create(&slot->thread, NULL, keep, slot) == 0)
        return true;
    slot->state = TEMPLATE_NONE;
    fd_close(&slot->wake);
    warm_sandbox_destroy(warm, NULL);
    return fail(err, REASON_ISOLATION, "there are not enough threads or descriptors");
}

/* In a free slot, or else it makes one free for the next call. */
static bool start_somewhere(struct template_set *set, const struct sandbox *sandbox,
                            struct error *err)
{
    struct template_slot *oldest = NULL;
    bool is_one_going = false;
    for (struct template_slot *slot = set->slots; slot < set->slots + set->count; slot++) {
        if (slot->state == TEMPLATE_NONE)
            return start(slot, sandbox, err);
        if (slot->users > 0)
            continue;
        is_one_going |= slot->eviction.reason != REASON_NONE;
        if (!oldest || slot->used_ms < oldest->used_ms)
            oldest = slot;
    }
    if (!oldest)
        return fail(err, REASON_QUOTA, "all %zu templates are in use", set->count);
    if (!is_one_going)
        evict(oldest, "a template of another kind is wanted");
    return true;
}

static void give_back(void *slot_pointer)
{
    struct template_slot *slot = slot_pointer;
    pthread_mutex_lock(&slot->set->lock);
    slot->used_ms = steady_ms();
    if (--slot->users == 0 && slot->state == TEMPLATE_RETIRED)
        (void)eventfd_write(slot->wake, 1);
    pthread_mutex_unlock(&slot->set->lock);
}

/* Returns the slot that stands in the way of a new template of that kind, or NULL. */
static const struct template_slot *lend(struct template_set *set, struct sandbox *sandbox)
{
    struct template_slot *slot = NULL;
    for (struct template_slot *each = set->slots; each < set->slots + set->count; each++)
        if (each->state != TEMPLATE_NONE &&
            strcmp(each->kind.hex, sandbox->template_kind.hex) == 0 &&
            (each->state != TEMPLATE_RETIRED || steady_ms() < each->restart_ms))
            slot = each;
    if (!slot || slot->state != TEMPLATE_READY || slot->eviction.reason != REASON_NONE)
        return slot;

    struct error unfit;
    if (!sandbox->backend->check_template(slot->warm->sandbox, &unfit)) {
        evict(slot, unfit.message);
        return slot;
    }
    slot->users++;
    slot->was_used = true;
    sandbox->template = slot->warm->sandbox;
    pool_adopt(sandbox->pool, slot, give_back);
    return slot;
}

void template_set_lend(struct template_set *set, struct sandbox *sandbox)
{
    pthread_mutex_lock(&set->lock);
    (void)lend(set, sandbox);
    pthread_mutex_unlock(&set->lock);
}

bool template_set_request(struct template_set *set, struct sandbox *sandbox, struct error *err)
{
    pthread_mutex_lock(&set->lock);
    const struct template_slot *slot = lend(set, sandbox);
    const bool has_failed = slot && slot->state == TEMPLATE_RETIRED && !slot->was_used;
    const bool is_outdated = !sandbox_spec_is_under(&sandbox->spec, &set->policy);
    const bool ok = slot ? !has_failed : is_outdated || start_somewhere(set, sandbox, err);
    if (has_failed)
        *err = slot->eviction;
    pthread_mutex_unlock(&set->lock);
    return ok;
}

struct template_set *template_set_open(struct pool *pool, const struct warm_pool_options *options)
{
    const size_t count = options->count + EXTRA_TEMPLATES;
    struct template_set *set = pool_alloc(pool, 1, sizeof *set);
    *set = (struct template_set){options, PTHREAD_MUTEX_INITIALIZER,
                                 pool_alloc(pool, count, sizeof *set->slots), count};
    for (size_t i = 0; i < count; i++)
        set->slots[i] = (struct template_slot){set, .wake = -1};
    return set;
}

void template_set_follow(struct template_set *set, struct sha256 policy)
{
    pthread_mutex_lock(&set->lock);
    set->policy = policy;
    for (size_t i = 0; i < set->count; i++)
        if (set->slots[i].state != TEMPLATE_NONE)
            evict(&set->slots[i], "the policy has changed");
    pthread_mutex_unlock(&set->lock);
}

void template_set_close(struct template_set *set)
{
    pthread_mutex_lock(&set->lock);
    set->is_closing = true;
    for (size_t i = 0; i < set->count; i++)
        if (set->slots[i].state != TEMPLATE_NONE)
            evict(&set->slots[i], "the stream has ended");
    pthread_mutex_unlock(&set->lock);
    for (size_t i = 0; i < set->count; i++)
        join(&set->slots[i]);
}
