#include "ops/audit/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

/* A log that stays locked holds up the others, or a stop, for only so long. */
enum { CHUNK = 64 * KIB, LOOK_MS = 200, SILENCE_MS = 1000, STOP_MS = 10000 };

struct source {
    pid_t pid;
    int fd; /* -1 at its end */
    struct buf received;
    size_t taken;
    bool is_idle; /* the others do not wait for it */
    const char *state_id;
};

struct merger {
    struct merge *merge;
    struct pool pool;
    struct source *sources;
    struct pollfd *polled;
    struct buf unprinted;
    struct buf heading;
    int64_t heard_ms;
    bool is_stopping;
    bool is_output_lost;
};

void merge_follow_parent(const struct frame_writer *out)
{
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) != 0 ||
        poll(&(struct pollfd){out->fd}, 1, 0) > 0)
        _exit(EXIT_HOST);
}

static bool start(struct merger *merger, size_t index, struct error *err)
{
    struct source *source = &merger->sources[index];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(err, REASON_STATE, "cannot read so many logs");
    source->fd = ends[0];
    source->pid = fork();
    if (source->pid == 0) {
        for (size_t i = 0; i <= index; i++)
            fd_close(&merger->sources[i].fd);
        struct frame_writer out = {ends[1]};
        merge_follow_parent(&out);
        const enum exit_code code = merger->merge->serve(merger->merge->context, index, &out);
        frame_flush(&out);
        exit((int)code);
    }
    fd_close(&ends[1]);
    return source->pid > 0 || fail_errno(err, REASON_STATE, "cannot start a process for a log");
}

static bool peek(const struct source *source, struct frame_header *header)
{
    const size_t left = source->received.len - source->taken;
    if (left < sizeof *header)
        return false;
    memcpy(header, source->received.data + source->taken, sizeof *header);
    return header->len <= left - sizeof *header;
}

static void flush(struct merger *merger)
{
    if (merger->unprinted.len > 0 && !merger->is_output_lost)
        merger->is_output_lost = !merger->merge->print(buf_bytes(&merger->unprinted));
    buf_resize(&merger->unprinted, 0);
}

static void receive(struct source *source)
{
    buf_drop_front(&source->received, source->taken);
    source->taken = 0;
    const ssize_t count = read(source->fd, buf_reserve(&source->received, CHUNK), CHUNK);
    if (count > 0)
        buf_resize(&source->received, source->received.len + (size_t)count);
    else if (count == 0 || errno != EINTR)
        fd_close(&source->fd);
    source->is_idle = false;
}

static void signal_all(const struct merger *merger, int number)
{
    for (size_t i = 0; i < merger->merge->count; i++)
        if (merger->sources[i].pid > 0 && merger->sources[i].fd >= 0)
            (void)kill(merger->sources[i].pid, number);
}

/* On a stop, each child ends with its position, so that nothing is printed twice. */
static void listen_to_sources(struct merger *merger, bool waits)
{
    const size_t count = merger->merge->count;
    if (waits) {
        flush(merger);
        cancel_poll(NULL, 0, 0);
    }
    if (cancel_cause() && !merger->is_stopping) {
        merger->is_stopping = true;
        merger->heard_ms = steady_ms();
        signal_all(merger, SIGTERM);
    }
    (void)poll(merger->polled, count, waits ? LOOK_MS : 0);
    for (size_t i = 0; i < count; i++) {
        if (merger->polled[i].revents) {
            receive(&merger->sources[i]);
            merger->heard_ms = steady_ms();
        }
    }
    const int64_t silent_ms = steady_ms() - merger->heard_ms;
    if (merger->is_stopping && silent_ms >= STOP_MS)
        signal_all(merger, SIGKILL);
    for (size_t i = 0; i < count && merger->merge->follows && silent_ms >= SILENCE_MS; i++)
        merger->sources[i].is_idle = true;
}

/* The source whose frame goes next. NULL once all have ended. */
static struct source *next_source(struct merger *merger)
{
    for (bool has_listened = false; !merger->is_output_lost; has_listened = true) {
        struct source *first = NULL;
        int64_t lowest = 0;
        bool is_any_empty = false;
        bool is_any_awaited = false;
        for (size_t i = 0; i < merger->merge->count; i++) {
            struct source *source = &merger->sources[i];
            struct frame_header header;
            const bool has_frame = peek(source, &header);
            const bool is_empty = !has_frame && source->fd >= 0;
            merger->polled[i] = (struct pollfd){is_empty ? source->fd : -1, POLLIN};
            is_any_empty |= is_empty;
            is_any_awaited |= is_empty && !source->is_idle;
            if (has_frame && (!first || header.order < lowest)) {
                first = source;
                lowest = header.order;
            }
        }
        if (!is_any_empty || (first && !is_any_awaited && has_listened))
            return first;
        listen_to_sources(merger, !first || is_any_awaited);
    }
    return NULL;
}

static bool take_identity(struct merger *merger, struct source *source, struct bytes body,
                          struct error *err)
{
    const char *id = pool_strndup(&merger->pool, body.data, body.len);
    for (size_t i = 0; i < merger->merge->count; i++)
        if (is_same_text(merger->sources[i].state_id, id))
            return fail(err, REASON_BAD_INPUT,
                        "two of the directories are copies or archives of %s; give each a cursor "
                        "of its own",
                        id);
    source->state_id = id;
    return true;
}

static bool take_frame(struct merger *merger, struct source *source, struct error *err)
{
    struct merge *merge = merger->merge;
    struct frame_header header = {0};
    (void)peek(source, &header);
    const struct bytes body = {source->received.data + source->taken + sizeof header, header.len};
    source->taken += sizeof header + header.len;
    source->is_idle = header.kind == FRAME_IDLE;
    if (header.kind == FRAME_HEADING && !bytes_equal(body, buf_bytes(&merger->heading))) {
        buf_resize(&merger->heading, 0);
        buf_add(&merger->heading, body.data, body.len);
        buf_add(&merger->unprinted, body.data, body.len);
    } else if (header.kind == FRAME_ANSWER) {
        merge->answers++;
        buf_add(&merger->unprinted, body.data, body.len);
    } else if (header.kind == FRAME_NOTE) {
        buf_add(&merge->notes, body.data, body.len);
    } else if (header.kind == FRAME_IDENTITY) {
        return take_identity(merger, source, body, err);
    }
    if (header.kind == FRAME_POSITION || merger->unprinted.len >= CHUNK)
        flush(merger);
    return header.kind != FRAME_POSITION || merger->is_output_lost ||
           cursor_advance(merge->cursor, source->state_id, body, err);
}

static bool finish(struct merger *merger, bool ok, struct error *err)
{
    struct merge *merge = merger->merge;
    flush(merger);
    signal_all(merger, SIGKILL);
    for (struct source *source = merger->sources; source < merger->sources + merge->count;
         source++) {
        int status = 0;
        if (source->pid > 0)
            (void)TEMP_FAILURE_RETRY(waitpid(source->pid, &status, 0));
        if (WIFEXITED(status))
            merge->exit_code = MAX(merge->exit_code, (enum exit_code)WEXITSTATUS(status));
        else if (ok && !merger->is_output_lost && !cancel_cause())
            ok = fail(err, REASON_STATE, "the process that read a log was killed by signal %d",
                      WTERMSIG(status));
        fd_close(&source->fd);
        buf_free(&source->received);
    }
    if (merger->is_output_lost)
        merge->exit_code = EXIT_HOST;
    buf_free(&merger->unprinted);
    buf_free(&merger->heading);
    pool_free(&merger->pool);
    return ok;
}

bool merge_run(struct merge *merge, struct error *err)
{
    struct merger merger = {merge, .heard_ms = steady_ms()};
    merger.sources = pool_alloc(&merger.pool, merge->count, sizeof *merger.sources);
    merger.polled = pool_alloc(&merger.pool, merge->count, sizeof *merger.polled);
    for (size_t i = 0; i < merge->count; i++)
        merger.sources[i].fd = -1;
    bool ok = true;
    for (size_t i = 0; ok && i < merge->count; i++)
        ok = start(&merger, i, err);
    ok = ok && ((!merge->follows && !merge->cursor) || cancel_install(STDOUT_FILENO, err));
    for (struct source *source; ok && (source = next_source(&merger));)
        ok = take_frame(&merger, source, err);
    return finish(&merger, ok, err);
}
