/* What a pod sends, through a real descriptor and the whole of sbx-pod's side of the dialogue. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/fd.h"
#include "pod/dialogue.h"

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
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static struct file file = {"main.py", {"pass", 4}};
    static const char *words[] = {"word", NULL};
    const struct program program = {
        &(struct files){&file, 1}, &(struct files){0}, {words, 1}, {words, 1}};
    int stream[2];
    require(pipe2(stream, O_NONBLOCK) == 0);
    AUTO_FD int from = stream[0];
    AUTO_FD int pod = stream[1];
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO_FD int epoll = epoll_create1(EPOLL_CLOEXEC);
    require(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    CLEANUP(dialogue_free)
    struct dialogue dialogue =
        dialogue_new((const int[]){open("/dev/zero", O_RDONLY | O_CLOEXEC), dup(nowhere), -1});
    dialogue_connect(&dialogue, from);
    dialogue.link.to = nowhere;
    dialogue.tunnel = (struct tunnel){true, epoll, -1, serve};

    for (size_t at = 1; dialogue.stage != STAGE_OVER;) {
        if (at < len) {
            const size_t count = MIN(len - at, (size_t)data[0] + 1);
            require(fd_write_all(pod, data + at, count));
            at += count;
        } else {
            fd_close(&pod);
        }
        const enum stage before = dialogue.stage;
        (void)dialogue_advance(&dialogue);
        check(&dialogue, before);
        if (dialogue.stage == STAGE_GREETED) {
            dialogue_offer(&dialogue, &program);
            (void)dialogue_advance(&dialogue);
        }
    }
    return 0;
}
