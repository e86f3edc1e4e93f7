/* What a pod sends, through a real descriptor and the whole of sbx-pod's side of the dialogue. */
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

static void check(const struct dialogue *dialogue, enum stage before)
{
    require(dialogue->stage >= before);
    require((dialogue->stage == STAGE_OVER) == (dialogue->upshot != UPSHOT_NONE));
    require(dialogue->upshot != UPSHOT_ENDED || dialogue->may_have_run);
    require(dialogue->input.unacknowledged >= 0 &&
            dialogue->input.unacknowledged <= FLOW_WINDOW_BYTES);
    require(dialogue->usage.cpu_ms >= 0 && dialogue->usage.memory_peak_bytes >= 0);
    require(dialogue->end.cause < CAUSE_COUNT && dialogue->hello.memory_cgroup <= 2);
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

static bool take_entry(void *room, const struct pack_entry *entry, struct error *err)
{
    (void)room, (void)err;
    require(*entry->path && *entry->path != '/');
    return true;
}

/* A sink that fills up, so that harvests are also called off. */
static bool take_content(void *room, struct bytes content, struct error *err)
{
    *(int64_t *)room -= (int64_t)content.len;
    return *(int64_t *)room >= 0 || fail(err, REASON_STATE, "full");
}

/* Returns whether another may follow. */
static bool harvest(struct dialogue *dialogue, struct feed *feed, bool is_whole)
{
    static const char *globs[] = {"out/**", NULL};
    const struct harvest_order order = {is_whole, {globs, 1}, .max_bytes = 256, .max_count = 8};
    int64_t room = 64;
    struct pack_reader reader = {&order, {take_entry, take_content, take_entry, &room}};
    struct haul haul = haul_new(&dialogue->link, &reader);
    while (!haul.upshot) {
        feed_piece(feed);
        (void)haul_advance(&haul);
    }
    require(haul.upshot != UPSHOT_ENDED || reader.is_done || haul.err.reason != REASON_NONE);
    return haul.upshot == UPSHOT_ENDED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static struct file file = {"main.py", {"pass", 4}};
    static const char *words[] = {"word", NULL};
    const struct program program = {
        &(struct files){&file, 1}, &(struct files){0}, {words, 1}, {words, 1}};
    int stream[2];
    require(pipe2(stream, O_NONBLOCK) == 0);
    AUTO_FD int from = stream[0];
    struct feed feed = {data, len, 1, stream[1]};
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO_FD int epoll = epoll_create1(EPOLL_CLOEXEC);
    require(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    CLEANUP(dialogue_free)
    struct dialogue dialogue =
        dialogue_new((const int[]){open("/dev/zero", O_RDONLY | O_CLOEXEC), dup(nowhere), -1});
    dialogue_connect(&dialogue, from);
    dialogue.link.to = nowhere;
    dialogue.tunnel = (struct tunnel){true, epoll, serve};

    while (dialogue.stage != STAGE_OVER) {
        feed_piece(&feed);
        const enum stage before = dialogue.stage;
        (void)dialogue_advance(&dialogue);
        check(&dialogue, before);
        if (dialogue.stage == STAGE_GREETED) {
            dialogue_ballast(&dialogue, (struct wire_ballast){0});
            dialogue_offer(&dialogue, &program);
            (void)dialogue_advance(&dialogue);
        }
    }
    if (dialogue.upshot == UPSHOT_ENDED && harvest(&dialogue, &feed, false))
        (void)harvest(&dialogue, &feed, true);
    fd_close(&feed.pod);
    return 0;
}
