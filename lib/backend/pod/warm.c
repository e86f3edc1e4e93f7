#include "backend/pod/warm.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "backend/pod/warm_pod.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

enum {
    HEAD_START_MS = 200, /* of a run, or of the first contract, over a new spare */
    GIVE_WAY_MS = 3000,
    STAGGER_MS = 300, /* or berths that were refused together would ask together again */
    BACKOFF_FIRST_MS = 1000,
    BACKOFF_MAX_MS = 30000,
};

struct berth {
    struct warm *warm;
    pthread_t thread;
    int wake;

    struct pool pool;
    struct pattern pattern; /* of the pod to keep; without a namespace, there is none yet */
    uint64_t turn;          /* of the last contract that it was set for */
    bool is_occupied;       /* by a spare that is coming, idle or going */
    struct spare *idle;     /* for a run to take */
    const char *dismissal;  /* why its present spare must go, or NULL */
    int64_t backoff_ms;
    int64_t not_before_ms;
};

/* The lock guards all that changes here and in the berths, an idle spare included. */
struct warm {
    struct site *site;
    struct state state;
    pthread_mutex_t lock;
    struct berth *berths;
    size_t count;
    uint64_t turn;
    bool is_over;
    enum reason last_complaint;
};

/* Runs go on without spares, so a trouble that lasts is told once. Called with the lock. */
static void complain(struct warm *warm, const char *what, const struct error *err)
{
    if (err->reason != warm->last_complaint && err->reason != REASON_CANCELLED &&
        err->reason != REASON_EXPIRED) {
        warm->last_complaint = err->reason;
        warm->site->warn(what, err->message);
    }
}

static void retire(const struct warm *warm, struct spare *spare, const char *why)
{
    struct error err;
    if (!spare_retire(spare, why, &err))
        warm->site->warn("a warm pod is left to sbx-reap", err.message);
}

static void dismiss(struct berth *berth, const char *why)
{
    berth->dismissal = why;
    (void)eventfd_write(berth->wake, 1);
}

static void put_off(struct berth *berth, int64_t wait_ms)
{
    berth->not_before_ms = MAX(berth->not_before_ms, steady_ms() + wait_ms);
}

static void remodel(struct berth *berth, const struct sandbox *sandbox)
{
    pool_free(&berth->pool);
    berth->pattern = pattern_of(&berth->pool, sandbox);
    berth->backoff_ms = 0;
    berth->not_before_ms = steady_ms() + HEAD_START_MS;
    dismiss(berth, "a pod of another kind is wanted");
}

/* The berth's thread holds the lock except where it waits, for news or for the cluster. */
static void doze(struct berth *berth, int epoll, int64_t until_ms)
{
    struct pollfd fds[] = {{berth->wake, POLLIN}, {epoll, POLLIN}};
    pthread_mutex_unlock(&berth->warm->lock);
    (void)poll(fds, LEN(fds), poll_timeout_until(until_ms));
    (void)eventfd_read(berth->wake, &(eventfd_t){0});
    pthread_mutex_lock(&berth->warm->lock);
}

static bool bring_up(struct berth *berth, struct spare *spare, int epoll, struct error *err)
{
    struct warm *warm = berth->warm;
    bool ok = true;
    for (int64_t next_ms = 0; ok && !spare->is_idle && !berth->dismissal;) {
        pthread_mutex_unlock(&warm->lock);
        ok = spare->sandbox ? spare_advance(spare, &next_ms, err)
                            : spare_start(spare, warm->site, epoll, err);
        pthread_mutex_lock(&warm->lock);
        if (ok && !spare->is_idle && !berth->dismissal)
            doze(berth, epoll, next_ms);
    }
    return ok;
}

static void back_off(struct berth *berth, const struct error *err)
{
    berth->backoff_ms = MIN(MAX(berth->backoff_ms * 2, BACKOFF_FIRST_MS), BACKOFF_MAX_MS);
    put_off(berth, berth->backoff_ms + (berth - berth->warm->berths) * STAGGER_MS);
    complain(berth->warm, "cannot keep a warm pod", err);
}

/* One spare, until it is taken or retired. */
static void keep_one(struct berth *berth)
{
    struct warm *warm = berth->warm;
    struct spare *spare = spare_new(warm->site, &warm->state, &berth->pattern);
    struct error err = {0};
    AUTO_FD int epoll = epoll_create1(EPOLL_CLOEXEC);
    berth->dismissal = NULL;
    bool ok = (epoll >= 0 || fail_errno(&err, REASON_ISOLATION, "cannot wait for it")) &&
              bring_up(berth, spare, epoll, &err);
    if (ok && !berth->dismissal) {
        berth->idle = spare;
        berth->backoff_ms = 0;
        for (int64_t next_ms; !berth->dismissal && (ok = spare_advance(spare, &next_ms, &err));)
            doze(berth, epoll, next_ms);
        if (!berth->idle)
            return;
        berth->idle = NULL;
    }
    if (!ok && err.reason != REASON_EXPIRED)
        back_off(berth, &err);
    const char *why = ok ? berth->dismissal : err.message;
    pthread_mutex_unlock(&warm->lock);
    retire(warm, spare, why);
    pthread_mutex_lock(&warm->lock);
}

static void *keep(void *berth_pointer)
{
    struct berth *berth = berth_pointer;
    pthread_mutex_lock(&berth->warm->lock);
    while (!berth->warm->is_over && !cancel_cause()) {
        const int64_t due_ms = berth->pattern.namespace ? berth->not_before_ms : INT64_MAX;
        berth->is_occupied = steady_ms() >= due_ms;
        if (berth->is_occupied)
            keep_one(berth);
        else
            doze(berth, -1, due_ms);
    }
    pthread_mutex_unlock(&berth->warm->lock);
    return NULL;
}

/* The pod of a request that says nothing but its code. NULL if the policy would refuse that. */
static const struct sandbox *guess(struct pool *pool, const struct warm *warm)
{
    const struct policy *policy = warm->site->terms.policy;
    struct contract *contract = pool_alloc(pool, 1, sizeof *contract);
    struct authority *authority = pool_alloc(pool, 1, sizeof *authority);
    struct job *job = pool_alloc(pool, 1, sizeof *job);
    struct error err;
    contract->request.code = bytes_of("");
    *job = (struct job){pool, contract, authority, .state_id = warm->state.id, policy};
    return request_complete(pool, policy, &contract->request, &err) &&
                   authority_derive(pool, policy, &contract->request, authority, &err)
               ? sandbox_plan(warm->site, job, NULL, &err)
               : NULL;
}

void warm_begin(struct site *site, const struct state *state)
{
    if (!site->warm_count || !site->kube)
        return;
    struct warm *warm = site->warm = pool_alloc(site->pool, 1, sizeof *warm);
    *warm = (struct warm){site, *state, PTHREAD_MUTEX_INITIALIZER,
                          pool_alloc(site->pool, (size_t)site->warm_count, sizeof *warm->berths)};
    AUTO_POOL struct pool pool = {0};
    const struct sandbox *likeliest = guess(&pool, warm);
    for (; warm->count < (size_t)site->warm_count; warm->count++) {
        struct berth *berth = &warm->berths[warm->count];
        *berth = (struct berth){warm, .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
        if (likeliest)
            remodel(berth, likeliest);
        if (berth->wake < 0 || pthread_create(&berth->thread, NULL, keep, berth) != 0) {
            site->warn("fewer pods are kept warm", "there are not enough threads or descriptors");
            pool_free(&berth->pool);
            fd_close(&berth->wake);
            break;
        }
    }
}

static void call_off(struct warm *warm, const char *why)
{
    warm->is_over = true;
    for (size_t i = 0; i < warm->count; i++)
        dismiss(&warm->berths[i], why);
}

void warm_end(struct site *site)
{
    struct warm *warm = site->warm;
    if (!warm)
        return;
    pthread_mutex_lock(&warm->lock);
    call_off(warm, "the stream has ended");
    pthread_mutex_unlock(&warm->lock);
    for (size_t i = 0; i < warm->count; i++) {
        pthread_join(warm->berths[i].thread, NULL);
        pool_free(&warm->berths[i].pool);
        fd_close(&warm->berths[i].wake);
    }
    site->warm = NULL;
}

/* The oldest, since it is the likeliest to know its image's digest, and the next to expire. */
static struct berth *find_idle(const struct warm *warm, const struct pod_spec *spec)
{
    struct berth *found = NULL;
    for (struct berth *berth = warm->berths; berth < warm->berths + warm->count; berth++)
        if (berth->idle && !berth->dismissal && pattern_serves(&berth->pattern, spec) &&
            (!found || berth->idle->sandbox->began_ms < found->idle->sandbox->began_ms))
            found = berth;
    return found;
}

static struct berth *least_recent(const struct warm *warm)
{
    struct berth *found = warm->berths;
    for (struct berth *berth = warm->berths; berth < warm->berths + warm->count; berth++)
        if (berth->turn < found->turn)
            found = berth;
    return found;
}

/* The berth that serves a contract is set for another like it. If none does, the one that has gone
 * unused the longest is. The first contract sets them all, being better than any guess. */
static struct spare *take(struct warm *warm, const struct sandbox *sandbox)
{
    struct berth *served = find_idle(warm, &sandbox->spec);
    struct berth *chosen = served ? served : least_recent(warm);
    chosen->turn = ++warm->turn;
    for (struct berth *berth = warm->berths; berth < warm->berths + warm->count; berth++)
        if ((berth == chosen || warm->turn == 1) &&
            !pattern_serves(&berth->pattern, &sandbox->spec))
            remodel(berth, sandbox);
    if (!served)
        return NULL;
    struct spare *spare = served->idle;
    served->idle = NULL;
    remodel(served, sandbox);
    return spare;
}

bool warm_claim(struct sandbox *sandbox)
{
    struct warm *warm = sandbox->site->warm;
    pthread_mutex_lock(&warm->lock);
    struct spare *spare = take(warm, sandbox);
    pthread_mutex_unlock(&warm->lock);
    struct error err;
    if (!spare || spare_claim(spare, sandbox, &err))
        return spare != NULL;

    retire(warm, spare, err.message);
    pthread_mutex_lock(&warm->lock);
    if (err.reason == REASON_FORBIDDEN) {
        error_prefix(&err, "apply sbx-pod --manifests again, which lets a runner relabel them");
        call_off(warm, "the runner may not claim it");
    }
    complain(warm, warm->is_over ? "no more pods are kept warm" : "cannot claim a warm pod", &err);
    pthread_mutex_unlock(&warm->lock);
    return false;
}

/* A quota is one namespace's, but nodes are everyone's. */
bool warm_give_way(const struct sandbox *sandbox)
{
    struct warm *warm = sandbox->site->warm;
    bool is_room_coming = false;
    pthread_mutex_lock(&warm->lock);
    for (struct berth *berth = warm->berths; berth < warm->berths + warm->count; berth++) {
        if (berth->pattern.namespace &&
            (sandbox->obstacle.reason != REASON_QUOTA ||
             strcmp(berth->pattern.namespace, sandbox->spec.namespace) == 0)) {
            put_off(berth, GIVE_WAY_MS);
            dismiss(berth, "a run needs its room");
            is_room_coming |= berth->is_occupied;
        }
    }
    pthread_mutex_unlock(&warm->lock);
    return is_room_coming;
}
