#include "backend/kube/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "backend/kube/request.h"
#include "backend/kube/rest.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"

#define EVENT_BYTES_MAX (8 * MIB)
/* A watch that ends sooner is not started again at once. */
enum { HEALTHY_WATCH_MS = 500, LIST_SILENCES = 2 };

_Static_assert(JANSSON_THREAD_SAFE_REFCOUNT, "two threads hold references to the object");

struct kube_watch {
    struct kube *kube;
    struct pool pool;
    struct kube_selector selector;
    struct kube_thread thread;
    struct watch_parser parser; /* the thread's */

    int news_fd;
    pthread_mutex_t lock; /* of `published` */
    struct kube_watch_state published;
};

static bool malformed(struct error *err, const char *what)
{
    return fail(err, REASON_CLUSTER_UNREACHABLE, "a watch brought %s", what);
}

static bool take_version(struct watch_parser *parser, const json_t *object, struct error *err)
{
    const char *version = kube_metadata(object, "resourceVersion");
    if (!version || !*version)
        return malformed(err, "no resourceVersion");
    buf_free(&parser->version);
    buf_add_text(&parser->version, version);
    return true;
}

static bool take_object(struct watch_parser *parser, json_t *object, bool is_deleted,
                        struct error *err)
{
    const char *uid = kube_metadata(object, "uid");
    if (!uid)
        return malformed(err, "an object without a uid");
    const bool is_ours = strcmp(uid, parser->uid) == 0;
    parser->state.is_gone |= is_deleted || !is_ours;
    if (is_ours) {
        json_decref(parser->state.object);
        parser->state.object = json_incref(object);
    }
    return true;
}

static bool take_event(struct watch_parser *parser, struct bytes line, struct error *err)
{
    json_auto_t *event = doc_parse(line, 1, err);
    json_t *object = json_object_get(event, "object");
    const char *type = doc_text(event, "type");
    const bool is_deleted = is_same_text(type, "DELETED");
    if (is_deleted || is_same_text(type, "ADDED") || is_same_text(type, "MODIFIED"))
        return take_object(parser, object, is_deleted, err) && take_version(parser, object, err);
    if (is_same_text(type, "BOOKMARK"))
        return take_version(parser, object, err);
    return malformed(err, "an error, or a line that is no event");
}

bool watch_parse(struct watch_parser *parser, struct bytes piece, struct error *err)
{
    struct buf *line = &parser->line;
    while (piece.len > 0) {
        const size_t available = piece.len;
        const struct bytes part = bytes_take_line(&piece);
        if (line->len + part.len >= EVENT_BYTES_MAX)
            return malformed(err, "an event larger than the limit of 8Mi");
        buf_add(line, part.data, part.len);
        if (part.len == available) /* its end is still to come */
            break;
        if (line->len > 0 && !take_event(parser, buf_bytes(line), err))
            return false;
        buf_resize(line, 0);
    }
    return true;
}

void watch_parser_free(struct watch_parser *parser)
{
    json_decref(parser->state.object);
    buf_free(&parser->version);
    buf_free(&parser->line);
}

static void copy_locked(struct kube_watch *watch, struct kube_watch_state *to,
                        const struct kube_watch_state *from)
{
    pthread_mutex_lock(&watch->lock);
    json_decref(to->object);
    *to = *from;
    json_incref(to->object);
    pthread_mutex_unlock(&watch->lock);
}

static void publish(struct kube_watch *watch)
{
    copy_locked(watch, &watch->published, &watch->parser.state);
    (void)eventfd_write(watch->news_fd, 1);
}

static bool list(struct kube_watch *watch, struct error *err)
{
    struct watch_parser *parser = &watch->parser;
    struct kube_wait wait = watch->thread.until_stopped;
    wait.deadline_ms = steady_ms() + LIST_SILENCES * watch->kube->silence_ms;
    json_auto_t *listed = kube_list(watch->kube, wait, &watch->selector, err);
    if (!listed || !take_version(parser, listed, err))
        return false;
    const json_t *items = json_object_get(listed, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!take_object(parser, json_array_get(items, i), false, err))
            return false;
    parser->state.is_gone |= json_array_size(items) == 0;
    parser->state.trouble.reason = REASON_NONE;
    publish(watch);
    return true;
}

static bool take_body(void *context, struct bytes piece, struct error *err)
{
    struct kube_watch *watch = context;
    const bool ok = watch_parse(&watch->parser, piece, err);
    publish(watch);
    return ok;
}

/* A watch has no heartbeat, so the server is asked to end each one before it would count as silent.
 * One that breaks or has expired is no trouble yet: the listing that follows will tell. */
static bool follow(struct kube_watch *watch, struct error *err)
{
    struct watch_parser *parser = &watch->parser;
    AUTO_CALL struct kube_call call = {watch->kube, &watch->thread.until_stopped,
                                       .take_body = take_body, .context = watch};
    if (!kube_add_selection(&call.path, &watch->selector, err))
        return false;
    kube_add_parameter(&call.path, "resourceVersion", buf_text(&parser->version));
    buf_printf(&call.path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64,
               MAX(watch->kube->silence_ms * 2 / 3 / 1000, 1));

    buf_free(&parser->line);
    bool is_answered = call_send(&call, err);
    if (is_answered && response_is_success(&call.response))
        return true;
    buf_free(&parser->version);
    return !is_answered || call.response.status == HTTP_GONE || fail_response(&call.response, err);
}

static void *run(void *argument)
{
    struct kube_watch *watch = argument;
    struct error err;
    unsigned failures = 0;
    int64_t pause_ms = 0;
    while (wait_pause(&watch->thread.until_stopped, pause_ms, &err)) {
        int64_t started_ms = steady_ms();
        bool ok = (watch->parser.version.len > 0 || list(watch, &err)) && follow(watch, &err);
        if (!ok) {
            buf_free(&watch->parser.version);
            watch->parser.state.trouble = err;
            publish(watch);
        }
        failures = ok && steady_ms() - started_ms >= HEALTHY_WATCH_MS ? 0 : failures + 1;
        pause_ms = failures > 0 ? backoff_ms(failures - 1) : 0;
    }
    return NULL;
}

struct kube_watch *kube_watch_open(struct kube *kube, const struct kube_ref *ref, const char *uid,
                                   struct error *err)
{
    AUTO_BUF struct buf checked = {0};
    if (!kube_add_path(&checked, ref, err))
        return NULL;
    struct kube_watch *watch = must_malloc(sizeof *watch);
    struct pool *pool = &watch->pool;
    *watch = (struct kube_watch){.kube = kube, .lock = PTHREAD_MUTEX_INITIALIZER};
    watch->selector =
        (struct kube_selector){ref->kind, pool_strdup(pool, ref->namespace),
                               .fields = pool_printf(pool, "metadata.name=%s", ref->name)};
    watch->parser.uid = pool_strdup(pool, uid);
    watch->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watch->news_fd < 0)
        error_set_errno(err, REASON_ISOLATION, "cannot make an eventfd");
    if (watch->news_fd < 0 || !kube_thread_start(&watch->thread, run, watch, err))
        kube_watch_close(&watch);
    return watch;
}

int kube_watch_fd(const struct kube_watch *watch)
{
    return watch->news_fd;
}

void kube_watch_update(struct kube_watch *watch, struct kube_watch_state *state)
{
    if (eventfd_read(watch->news_fd, &(eventfd_t){0}) == 0)
        copy_locked(watch, state, &watch->published);
}

void kube_watch_close(struct kube_watch **watch)
{
    if (!*watch)
        return;
    stoppable_thread_stop(&(*watch)->thread.base);
    fd_close(&(*watch)->news_fd);
    json_decref((*watch)->published.object);
    watch_parser_free(&(*watch)->parser);
    pool_free(&(*watch)->pool);
    free(*watch);
    *watch = NULL;
}
