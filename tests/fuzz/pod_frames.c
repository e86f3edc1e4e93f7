/* What a pod sends, through a real descriptor and the whole of sbx-pod's side of the connection. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "backend/pod/download.h"
#include "core/os/fd.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check(const struct agent_connection *connection, enum connection_stage before)
{
    require(connection->stage >= before);
    require((connection->stage == STAGE_OVER) == (connection->stream_end != STREAM_OPEN));
    require(connection->stream_end != STREAM_ENDED || connection->may_have_run);
    require(connection->input.unacknowledged >= 0 &&
            connection->input.unacknowledged <= FLOW_WINDOW_BYTES);
    require(connection->usage.cpu_ms >= 0 && connection->usage.memory_peak_bytes >= 0);
    require(connection->steps.unanswered >= 0);
    require(connection->steps.phase == STEP_PHASE_AWAKE || !connection->tunnel.is_open);
    require(connection->steps.idle.disk_bytes >= 0 && connection->steps.idle.memory_bytes >= 0);
    require(connection->end.cause < CAUSE_COUNT && connection->hello.memory_cgroup <= 2);
}

/* Each connection's far end is closed at once. */
static void serve(const void *context, int fd)
{
    (void)context;
    require(fd >= 0);
}

/* The input comes in pieces, whose sizes its first byte chooses, so that frames are split. */
struct feed {
    const uint8_t *data;
    size_t len;
    size_t at;
    int pod;
};

static void feed_piece(struct feed *feed)
{
    if (feed->at >= feed->len) {
        fd_close(&feed->pod);
        return;
    }
    const size_t count = MIN(feed->len - feed->at, (size_t)feed->data[0] + 1);
    require(fd_write_all(feed->pod, feed->data + feed->at, count));
    feed->at += count;
}

static bool take_entry(void *room, const struct archive_member *entry, struct error *err)
{
    (void)room, (void)err;
    require(*entry->path && *entry->path != '/');
    return true;
}

/* A sink that fills up, so that exports are also called off. */
static bool take_content(void *room, struct bytes content, struct error *err)
{
    *(int64_t *)room -= (int64_t)content.len;
    return *(int64_t *)room >= 0 || fail(err, REASON_STATE, "full");
}

/* Returns whether another may follow. */
static bool export(struct agent_connection *connection, struct feed *feed, bool is_whole)
{
    static const char *globs[] = {"out/**", NULL};
    const struct export_request request = {is_whole, {globs, 1}, .max_bytes = 256, .max_count = 8};
    int64_t room = 64;
    struct archive_reader reader = {&request, {take_entry, take_content, take_entry, &room}};
    struct download download = download_new(&connection->link, &reader);
    download.live = connection->stage == STAGE_RUNNING ? connection : NULL;
    while (!download.stream_end) {
        feed_piece(feed);
        (void)download_advance(&download);
    }
    require(download.stream_end != STREAM_ENDED || reader.is_done ||
            download.err.reason != REASON_NONE);
    return download.stream_end == STREAM_ENDED;
}

/* A step ends once it has reported any usage, and the next begins as soon as it can. */
static void take_steps(struct agent_connection *connection, struct feed *feed, int epoll)
{
    if (connection->steps.phase == STEP_PHASE_AWAKE && connection->usage.pids_peak)
        connection_end_step(connection);
    if (connection->steps.phase != STEP_PHASE_IDLE)
        return;
    if (connection->steps.idle.has_changes) {
        if (!export(connection, feed, false))
            connection_conclude(connection, STREAM_CUT);
        if (connection->stage == STAGE_OVER)
            return;
        connection_mark_stored(connection);
    }
    connection->tunnel = (struct tunnel){true, epoll, serve};
    connection_begin_step(connection, &(struct wire_step){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static struct file file = {"main.py", {"pass", 4}};
    static const char *words[] = {"word", NULL};
    const struct pod_program program = {
        &(struct files){&file, 1}, &(struct files){0}, {words, 1}, {words, 1}};
    int stream[2];
    require(pipe2(stream, O_NONBLOCK) == 0);
    AUTO_FD int from = stream[0];
    struct feed feed = {data, len, 1, stream[1]};
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO_FD int epoll = epoll_create1(EPOLL_CLOEXEC);
    require(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    CLEANUP(connection_free)
    struct agent_connection connection =
        connection_new((const int[]){open("/dev/zero", O_RDONLY | O_CLOEXEC), dup(nowhere), -1});
    connection_connect(&connection, from);
    connection.link.to = nowhere;
    connection.steps.patience_ms = WIRE_IDLE_SILENCE_MS;
    connection.tunnel = (struct tunnel){true, epoll, serve};

    while (connection.stage != STAGE_OVER) {
        feed_piece(&feed);
        const enum connection_stage before = connection.stage;
        (void)connection_advance(&connection);
        check(&connection, before);
        if (connection.stage == STAGE_RUNNING && data[0] < 4)
            take_steps(&connection, &feed, epoll);
        if (connection.stage == STAGE_GREETED) {
            if (data[0] % 2 == 0 && data[0] > 127)
                connection_preload(&connection, &program);
            connection_ask(&connection, FRAME_THAW, NULL, 0);
            connection.program = program;
            connection.stage = STAGE_SENDING;
            (void)connection_advance(&connection);
        }
    }
    if (connection.stream_end == STREAM_ENDED && export(&connection, &feed, false))
        (void)export(&connection, &feed, true);
    fd_close(&feed.pod);
    return 0;
}
