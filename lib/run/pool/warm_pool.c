#include "run/pool/warm_pool.h"

#include <string.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "run/pool/default_sandbox.h"
#include "run/pool/template_set.h"
#include "run/pool/warm_sandbox.h"

enum {
    HEAD_START_MS = 200,     /* of a run, or of the first contract, over a new sandbox */
    QUICK_HEAD_START_MS = 3, /* the same, where they come from templates */
    GIVE_WAY_MS = 3000,
    STAGGER_MS = 300, /* or slots that were refused together would ask together again */
    BACKOFF_FIRST_MS = 1000,
    BACKOFF_MAX_MS = 30000,
    EXTRA_FILE_BYTES = 4 * 1024 * 1024, /* for a later job's files */
    EXTRA_FILE_COUNT = 512,
};

struct pool_slot {
    struct warm_pool *warm;
    pthread_t thread;
    int wake;

    struct pool pool;
    struct sandbox_spec spec; /* of the sandbox to keep; without a tenant, there is none yet */
    struct sha256 kind;
    const char *quota;

    uint64_t turn;             /* of the last contract that it was set for */
    bool is_occupied;          /* by a sandbox that is coming, idle or going */
    struct warm_sandbox *idle; /* for a run to take */
    const char *eviction;      /* why its present sandbox must go, or NULL */
    struct error failure;      /* of its last sandbox, while `backoff_ms` is not 0 */
    int64_t backoff_ms;
    int64_t not_before_ms;
};

/* The lock guards all that changes here and in the slots, an idle sandbox included. */
struct warm_pool {
    struct warm_pool_options options;
    pthread_mutex_t lock;
    struct pool_slot *slots;
    size_t count;
    struct sha256 policy; /* the hash of the one that its sandboxes are made under */
    uint64_t turn;
    bool is_closing;
    enum reason last_warning;
    struct error no_default; /* why the slots have no kind to begin with */

    struct template_set *templates; /* NULL where the back end has none */
    pthread_mutex_t priming;
    bool is_primed;
};

/* A trouble that lasts is told once. Called with the lock. */
static void warn_once(struct warm_pool *warm, const char *verb, const struct error *err)
{
    if (err->reason == warm->last_warning || err->reason == REASON_CANCELLED)
        return;
    warm->last_warning = err->reason;
    warm->options.warn("cannot %s a warm %s: %s", verb, warm->options.backend->noun, err->message);
}

static void evict(struct pool_slot *slot, const char *why)
{
    slot->eviction = why;
    (void)eventfd_write(slot->wake, 1);
}

static void delay(struct pool_slot *slot, int64_t wait_ms)
{
    slot->not_before_ms = MAX(slot->not_before_ms, steady_ms() + wait_ms);
}

static void set_kind(struct pool_slot *slot, const struct sandbox *model)
{
    pool_free(&slot->pool);
    slot->spec = sandbox_spec_copy(&slot->pool, &model->spec);
    slot->spec.room.file_bytes += EXTRA_FILE_BYTES;
    slot->spec.room.file_count += EXTRA_FILE_COUNT;
    slot->spec.room.seconds += INT64_C(2) * WARM_SECONDS; /* to wait, and for a longer contract */
    slot->kind = model->kind;
    slot->quota = model->quota ? pool_strdup(&slot->pool, model->quota) : NULL;
    slot->backoff_ms = 0;
    slot->not_before_ms =
        steady_ms() + (slot->warm->templates ? QUICK_HEAD_START_MS : HEAD_START_MS);
    evict(slot, "a sandbox of another kind is wanted");
}

/* Called with the lock. */
static bool is_outdated(const struct warm_pool *warm, const struct sandbox *wanted)
{
    return !sandbox_spec_is_under(&wanted->spec, &warm->policy);
}

/* Whether the slot's sandbox could stand for that one, however long it has waited. */
static bool serves(const struct pool_slot *slot, const struct sandbox *wanted)
{
    const struct sandbox_room *has = &slot->spec.room;
    const struct sandbox_room *needs = &wanted->spec.room;
    return strcmp(slot->kind.hex, wanted->kind.hex) == 0 &&
           slot->spec.limits.of[LIMIT_MEMORY] == wanted->spec.limits.of[LIMIT_MEMORY] &&
           has->file_bytes >= needs->file_bytes && has->file_count >= needs->file_count &&
           has->seconds >= needs->seconds + WARM_SECONDS;
}

/* The slot's thread holds the lock except where it waits, for news or for the back end. */
static void await_news(struct pool_slot *slot, int events, int64_t until_ms)
{
    warm_await_news(&slot->warm->lock, slot->wake, events, until_ms);
}

/* How long to sleep in a wait that began then: a short one is not made much longer. */
static int look_ms(int64_t began_ms)
{
    enum { SHARE = 32, LONGEST_MS = 100 };
    return (int)MIN(1 + (steady_ms() - began_ms) / SHARE, LONGEST_MS);
}

static bool take_next_step(const struct warm_pool *warm, struct warm_sandbox *sandbox,
                           int64_t *next_ms, struct error *err)
{
    if (sandbox->is_created)
        return warm_sandbox_observe(sandbox, next_ms, err);
    if (!sandbox->sandbox && !warm_sandbox_plan(sandbox, err))
        return false;
    if (warm->templates && !template_set_request(warm->templates, sandbox->sandbox, err))
        return false;
    const bool must_wait = warm->templates && !sandbox->sandbox->template;
    *next_ms = must_wait ? steady_ms() + look_ms(sandbox->began_ms) : 0;
    return must_wait || warm_sandbox_create(sandbox, err);
}

static bool bring_up(struct pool_slot *slot, struct warm_sandbox *sandbox, struct error *err)
{
    struct warm_pool *warm = slot->warm;
    bool ok = true;
    for (int64_t next_ms = 0; ok && !sandbox->is_ready && !slot->eviction;) {
        pthread_mutex_unlock(&warm->lock);
        ok = take_next_step(warm, sandbox, &next_ms, err);
        pthread_mutex_lock(&warm->lock);
        if (ok && !sandbox->is_ready && !slot->eviction)
            await_news(slot, sandbox->sandbox->events, next_ms);
    }
    if (!ok || slot->eviction)
        return ok;
    /* `serves` trusts the slot's kind. One that has a template follows the host's files. */
    if (warm->templates)
        slot->kind = sandbox->sandbox->kind;
    if (strcmp(sandbox->sandbox->kind.hex, slot->kind.hex) != 0)
        return fail(err, REASON_POLICY, "it would differ from a contract's own");
    /* With the lock, so that a run can take it as soon as it is listed. */
    return warm_sandbox_set_idle(sandbox, err);
}

static void back_off(struct pool_slot *slot, const struct error *err)
{
    slot->backoff_ms = MIN(MAX(slot->backoff_ms * 2, BACKOFF_FIRST_MS), BACKOFF_MAX_MS);
    delay(slot, slot->backoff_ms + (slot - slot->warm->slots) * STAGGER_MS);
    slot->failure = *err;
    if (!slot->warm->options.is_quiet)
        warn_once(slot->warm, "keep", err);
}

/* One sandbox, until it is taken or destroyed. */
static void keep_one(struct pool_slot *slot)
{
    struct warm_pool *warm = slot->warm;
    struct warm_sandbox *sandbox = warm_sandbox_new(&warm->options, &slot->spec);
    struct error err = {0};
    slot->eviction = NULL;
    bool ok = bring_up(slot, sandbox, &err);
    if (ok && !slot->eviction) {
        slot->idle = sandbox;
        slot->backoff_ms = 0;
        int64_t next_ms;
        while (!slot->eviction && (ok = warm_sandbox_advance(sandbox, &next_ms, &err)))
            await_news(slot, sandbox->sandbox->events, next_ms);
        if (!slot->idle)
            return;
        slot->idle = NULL;
    }
    if (!ok && (err.reason != REASON_EXPIRED || !sandbox->is_idle) &&
        sandbox_spec_is_under(&sandbox->spec, &warm->policy))
        back_off(slot, &err);
    const char *why = ok ? slot->eviction : err.message;
    pthread_mutex_unlock(&warm->lock);
    warm_sandbox_destroy(sandbox, why);
    pthread_mutex_lock(&warm->lock);
}

static void *keep(void *slot_pointer)
{
    struct pool_slot *slot = slot_pointer;
    pthread_mutex_lock(&slot->warm->lock);
    while (!slot->warm->is_closing && !cancel_cause()) {
        const int64_t due_ms = slot->spec.tenant_id ? slot->not_before_ms : INT64_MAX;
        slot->is_occupied = steady_ms() >= due_ms;
        if (slot->is_occupied)
            keep_one(slot);
        else
            await_news(slot, -1, due_ms);
    }
    pthread_mutex_unlock(&slot->warm->lock);
    return NULL;
}

void warm_pool_follow(struct warm_pool *warm, const struct policy *policy)
{
    AUTO_POOL struct pool scratch = {0};
    struct error no_default = {0};
    if (strcmp(warm->policy.hex, policy->stamp.sha256.hex) == 0)
        return;
    const struct sandbox *likeliest =
        default_sandbox_plan(&scratch, warm->options.backend, policy, &no_default);
    pthread_mutex_lock(&warm->lock);
    warm->policy = policy->stamp.sha256;
    warm->no_default = no_default;
    warm->turn = 0;
    if (warm->templates)
        template_set_follow(warm->templates, warm->policy);
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++) {
        pool_free(&slot->pool);
        slot->spec = (struct sandbox_spec){0};
        slot->kind = (struct sha256){0};
        slot->quota = NULL;
        slot->turn = 0;
        if (likeliest)
            set_kind(slot, likeliest);
        evict(slot, "the policy has changed");
    }
    pthread_mutex_unlock(&warm->lock);
}

struct warm_pool *warm_pool_open(struct pool *pool, const struct warm_pool_options *options)
{
    struct warm_pool *warm = pool_alloc(pool, 1, sizeof *warm);
    *warm = (struct warm_pool){*options, PTHREAD_MUTEX_INITIALIZER,
                               pool_alloc(pool, options->count, sizeof *warm->slots),
                               .priming = PTHREAD_MUTEX_INITIALIZER};
    options->backend->warm_pool = warm;
    if (options->backend->classify)
        warm->templates = template_set_open(pool, &warm->options);
    for (; warm->count < options->count; warm->count++) {
        struct pool_slot *slot = &warm->slots[warm->count];
        *slot = (struct pool_slot){warm, .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
        if (slot->wake < 0 || pthread_create(&slot->thread, NULL, keep, slot) != 0) {
            options->warn("fewer are kept warm: there are not enough threads or descriptors");
            fd_close(&slot->wake);
            break;
        }
    }
    warm_pool_follow(warm, options->backend->policy);
    return warm;
}

void warm_pool_empty(struct warm_pool *warm)
{
    pthread_mutex_lock(&warm->lock);
    warm->is_closing = true;
    for (size_t i = 0; i < warm->count; i++)
        evict(&warm->slots[i], "the stream has ended");
    pthread_mutex_unlock(&warm->lock);
    for (size_t i = 0; i < warm->count; i++) {
        pthread_join(warm->slots[i].thread, NULL);
        pool_free(&warm->slots[i].pool);
        fd_close(&warm->slots[i].wake);
    }
    warm->count = 0;
}

void warm_pool_close(struct warm_pool *warm)
{
    warm_pool_empty(warm);
    if (warm->templates)
        template_set_close(warm->templates);
    warm->options.backend->warm_pool = NULL;
}

/* The oldest, since it is the likeliest to know its image's digest, and the next to expire. */
static struct pool_slot *find_idle(const struct warm_pool *warm, const struct sandbox *wanted)
{
    struct pool_slot *found = NULL;
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++)
        if (slot->idle && !slot->eviction && serves(slot, wanted) &&
            (!found || slot->idle->began_ms < found->idle->began_ms))
            found = slot;
    return found;
}

static bool has_idle(const struct warm_pool *warm)
{
    for (size_t i = 0; i < warm->count; i++)
        if (warm->slots[i].idle && !warm->slots[i].eviction)
            return true;
    return false;
}

static bool check_slots(const struct warm_pool *warm, struct error *err)
{
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++)
        if (slot->backoff_ms || !slot->spec.tenant_id) {
            *err = slot->backoff_ms ? slot->failure : warm->no_default;
            return false;
        }
    return true;
}

bool warm_pool_await(struct warm_pool *warm, struct sandbox *wanted, struct error *err)
{
    if (wanted && warm->templates)
        wanted->backend->classify(wanted);
    pthread_mutex_lock(&warm->lock);
    for (struct pool_slot *slot = warm->slots; wanted && slot < warm->slots + warm->count; slot++)
        if (!is_outdated(warm, wanted) && !serves(slot, wanted))
            set_kind(slot, wanted);
    const int64_t began_ms = steady_ms();
    bool ok = true;
    while (warm->count > 0 && !has_idle(warm) && !cancel_cause() &&
           !(wanted && is_outdated(warm, wanted)) && (ok = check_slots(warm, err))) {
        pthread_mutex_unlock(&warm->lock);
        cancel_poll(NULL, 0, look_ms(began_ms));
        pthread_mutex_lock(&warm->lock);
    }
    warm->options.is_quiet &= !ok && err->reason == REASON_RUNTIME_MISSING;
    if (!ok && !warm->options.is_quiet)
        warn_once(warm, "keep", err);
    pthread_mutex_unlock(&warm->lock);
    return ok;
}

void warm_pool_prime(struct warm_pool *warm, struct sandbox *wanted)
{
    struct error err;
    pthread_mutex_lock(&warm->priming);
    if (!warm->is_primed && warm->templates)
        (void)!warm_pool_await(warm, wanted, &err);
    warm->is_primed = true;
    pthread_mutex_unlock(&warm->priming);
}

static struct pool_slot *least_recent(const struct warm_pool *warm)
{
    struct pool_slot *found = warm->slots;
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++)
        if (slot->turn < found->turn)
            found = slot;
    return found;
}

/* The slot that serves a contract is set for another like it. If none does, the one that has gone
 * unused the longest is. The first contract sets them all, being better than any guess. */
static struct warm_sandbox *take(struct warm_pool *warm, const struct sandbox *wanted)
{
    struct pool_slot *served = find_idle(warm, wanted);
    struct pool_slot *chosen = served ? served : least_recent(warm);
    chosen->turn = ++warm->turn;
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++)
        if ((slot == chosen || warm->turn == 1) && !serves(slot, wanted))
            set_kind(slot, wanted);
    if (!served)
        return NULL;
    struct warm_sandbox *sandbox = served->idle;
    served->idle = NULL;
    set_kind(served, wanted);
    return sandbox;
}

static struct sandbox *claim(struct warm_pool *warm, struct warm_sandbox *idle,
                             const struct sandbox *wanted, const struct job *job)
{
    struct error err;
    struct sandbox *claimed = warm_sandbox_claim(idle, wanted, job, &err);
    if (claimed)
        return claimed;
    warm_sandbox_destroy(idle, err.message);
    pthread_mutex_lock(&warm->lock);
    if (err.reason != REASON_EXPIRED)
        warn_once(warm, "claim", &err);
    pthread_mutex_unlock(&warm->lock);
    return NULL;
}

struct sandbox *warm_pool_take(struct warm_pool *warm, struct sandbox *wanted,
                               const struct job *job)
{
    if (warm->templates)
        wanted->backend->classify(wanted);
    pthread_mutex_lock(&warm->lock);
    struct warm_sandbox *idle = is_outdated(warm, wanted) ? NULL : take(warm, wanted);
    pthread_mutex_unlock(&warm->lock);
    struct sandbox *claimed = idle ? claim(warm, idle, wanted, job) : NULL;
    if (!claimed && warm->templates)
        template_set_lend(warm->templates, wanted);
    return claimed;
}

/* A quota is one namespace's, but nodes are everyone's. */
bool warm_pool_give_way(struct warm_pool *warm, const struct sandbox *sandbox, enum reason shortage)
{
    bool is_room_coming = false;
    pthread_mutex_lock(&warm->lock);
    for (struct pool_slot *slot = warm->slots; slot < warm->slots + warm->count; slot++) {
        if (shortage == REASON_QUOTA && !is_same_text(slot->quota, sandbox->quota))
            continue;
        delay(slot, GIVE_WAY_MS);
        evict(slot, "a run needs its room");
        is_room_coming |= slot->is_occupied;
    }
    pthread_mutex_unlock(&warm->lock);
    return is_room_coming;
}
