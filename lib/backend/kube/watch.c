#include "backend/kube/watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/kube/mirror.h"
#include "backend/kube/request.h"
#include "backend/kube/rest.h"
#include "core/base/clock.h"
#include "core/os/fd.h"

/* A watch that ends sooner is not started again at once. */
enum { HEALTHY_WATCH_MS = 500, LIST_SILENCES = 2 };

struct kube_watch {
    struct kube *kube;
    struct pool pool;
    struct kube_selector selector;
    struct buf path;
    struct kube_thread thread;
    int queue[2];               /* a pipe of pointers to events: it is bounded, and can be polled */
    struct kube_mirror mirror;  /* the thread's */
    struct kube_event *current; /* the caller's */
};

static void event_free(struct kube_event *event)
{
    if (event)
        json_decref(event->object);
    free(event);
}

/* Takes over the event's object. */
static bool enqueue(struct kube_watch *watch, struct kube_event event, struct error *err)
{
    const struct kube_wait *wait = &watch->thread.until_stopped;
    void *copy = memcpy(must_malloc(sizeof event), &event, sizeof event);
    while (wait_may_continue(wait, err)) {
        if (write(watch->queue[1], &copy, sizeof copy) == sizeof copy)
            return true; /* NOLINT(clang-analyzer-unix.Malloc): the reader frees it */
        wait_poll(wait, &(struct pollfd){watch->queue[1], POLLOUT, 0}, 1, INT64_MAX);
    }
    event_free(copy);
    return false;
}

static bool report(void *watch, enum kube_event_type type, const json_t *object, struct error *err)
{
    return enqueue(watch, (struct kube_event){type, json_deep_copy(object)}, err);
}

static bool list(struct kube_watch *watch, struct error *err)
{
    struct kube_wait wait = watch->thread.until_stopped;
    wait.deadline_ms = steady_ms() + LIST_SILENCES * watch->kube->silence_ms;
    json_auto_t *listed = kube_list(watch->kube, wait, &watch->selector, err);
    return listed && mirror_take_list(&watch->mirror, listed, err);
}

static bool take_bytes(void *mirror, struct bytes piece, struct error *err)
{
    return mirror_take_bytes(mirror, piece, err);
}

/* A watch has no heartbeat, so the server is asked to end each one before it would count as silent.
 * One that breaks is no trouble yet: the listing that follows will tell. */
static bool follow(struct kube_watch *watch, struct error *err)
{
    struct kube_mirror *mirror = &watch->mirror;
    AUTO_CALL struct kube_call call = {watch->kube, &watch->thread.until_stopped,
                                       .take_body = take_bytes, .context = mirror};
    buf_add_text(&call.path, watch->path.data);
    kube_add_parameter(&call.path, "resourceVersion", buf_text(&mirror->version));
    buf_printf(&call.path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64,
               MAX(watch->kube->silence_ms * 2 / 3 / 1000, 1));

    buf_free(&mirror->line);
    bool is_answered = call_send(&call, err);
    if (is_answered && response_is_success(&call.response))
        return true;
    buf_free(&mirror->version);
    return !is_answered || call.response.status == HTTP_GONE || fail_response(&call.response, err);
}

static void *run(void *argument)
{
    struct kube_watch *watch = argument;
    const struct kube_wait *wait = &watch->thread.until_stopped;
    struct error stopped;
    unsigned failures = 0;
    do {
        struct kube_event trouble = {.type = KUBE_TROUBLE};
        int64_t started_ms = steady_ms();
        bool ok = (watch->mirror.version.len > 0 || list(watch, &trouble.error)) &&
                  follow(watch, &trouble.error);
        if (!ok && !enqueue(watch, trouble, &stopped))
            break;
        failures = ok && steady_ms() - started_ms >= HEALTHY_WATCH_MS ? 0 : failures + 1;
    } while (wait_pause(wait, failures > 0 ? backoff_ms(failures - 1) : 0, &stopped));
    return NULL;
}

struct kube_watch *kube_watch_all(struct kube *kube, const struct kube_selector *selector,
                                  struct error *err)
{
    struct kube_watch *watch = must_malloc(sizeof *watch);
    *watch = (struct kube_watch){.kube = kube, .queue = {-1, -1}, .mirror = {report, watch}};
    watch->selector = (struct kube_selector){
        selector->kind, pool_strdup(&watch->pool, selector->namespace),
        pool_strdup(&watch->pool, selector->labels), pool_strdup(&watch->pool, selector->fields)};
    bool ok = kube_add_selection(&watch->path, selector, err) &&
              (pipe2(watch->queue, O_CLOEXEC | O_NONBLOCK) == 0 ||
               fail_errno(err, REASON_ISOLATION, "cannot make a pipe")) &&
              kube_thread_start(&watch->thread, run, watch, err);
    if (!ok)
        kube_watch_close(&watch);
    return watch;
}

struct kube_watch *kube_watch_one(struct kube *kube, const struct kube_ref *ref, struct error *err)
{
    AUTO_BUF struct buf checked = {0};
    if (!kube_add_path(&checked, ref, err))
        return NULL;
    AUTO_BUF struct buf fields = {0};
    buf_printf(&fields, "metadata.name=%s", ref->name);
    struct kube_selector selector = {ref->kind, ref->namespace, .fields = fields.data};
    return kube_watch_all(kube, &selector, err);
}

int kube_watch_fd(const struct kube_watch *watch)
{
    return watch->queue[0];
}

const struct kube_event *kube_watch_next(struct kube_watch *watch)
{
    void *event;
    event_free(watch->current);
    watch->current = read(watch->queue[0], &event, sizeof event) == sizeof event ? event : NULL;
    return watch->current;
}

void kube_watch_close(struct kube_watch **watch)
{
    if (!*watch)
        return;
    kube_thread_stop(&(*watch)->thread);
    while (kube_watch_next(*watch))
        continue;
    fd_close(&(*watch)->queue[0]);
    fd_close(&(*watch)->queue[1]);
    mirror_free(&(*watch)->mirror);
    buf_free(&(*watch)->path);
    pool_free(&(*watch)->pool);
    free(*watch);
    *watch = NULL;
}
