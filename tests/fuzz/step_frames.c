/* What a step server sends, through a real descriptor and the whole of a runner's connection. The
 * first byte chooses the size of the pieces, and the second what the runner does. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "fuzzer.h"
#include "run/live/step_connection.h"

enum { LANGUAGE_BITS = 3, RESTORES = 4, INTERRUPTS = 8, PIECES_BEFORE_INTERRUPT_SHIFT = 4 };

struct feed {
    struct bytes rest;
    size_t piece_bytes;
    int server;
    int pieces_before_interrupt; /* negative: never */
};

static void feed_piece(struct feed *feed)
{
    const size_t count = MIN(feed->rest.len, feed->piece_bytes);
    if (count == 0)
        fd_close(&feed->server);
    else if (fd_write_all(feed->server, feed->rest.data, count))
        feed->rest = (struct bytes){feed->rest.data + count, feed->rest.len - count};
}

static void check(const struct step_outcome *outcome, bool was_asked_to_stop)
{
    const struct bytes reports[] = {outcome->value, outcome->exception_name,
                                    outcome->exception_message, outcome->exception_traceback};
    for (size_t i = 0; i < LEN(reports); i++)
        require(reports[i].len <= STEP_REPORT_BYTES_MAX &&
                    (!reports[i].data || outcome->has_started),
                "a report is bounded, and comes from a step that ran");
    require(WIFEXITED(outcome->wait_status) || WTERMSIG(outcome->wait_status) < NSIG,
            "a status is one that a process could end with");
    require(outcome->stage != STEP_FAILED || !outcome->has_started, "a failed step never ran");
    require(!outcome->was_interrupted || was_asked_to_stop, "only the runner interrupts");
    require(outcome->stage <= STEP_DONE ||
                (outcome->failure.reason && is_utf8_text(bytes_of(outcome->failure.message)) &&
                 !strpbrk(outcome->failure.message, "\n\033")),
            "a failure is one harmless line");
}

static enum step_stage await_end(struct step_connection *connection, struct feed *feed)
{
    bool was_asked_to_stop = false;
    for (enum step_stage before = STEP_SENDING;; feed_piece(feed)) {
        if (feed->pieces_before_interrupt-- == 0) {
            step_connection_interrupt(connection);
            was_asked_to_stop = true;
        }
        int64_t next_ms;
        const struct step_outcome *outcome = step_connection_advance(connection, &next_ms);
        check(outcome, was_asked_to_stop);
        require(outcome->stage >= before, "a stage never goes back");
        before = outcome->stage;
        if (outcome->stage >= STEP_DONE)
            return outcome->stage;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static struct file file = {"file", {"text", 4}};
    static const char *words[] = {"word", NULL};
    if (len < 2)
        return 0;
    const struct step_program program = {
        data[1] & LANGUAGE_BITS, 1, {words, 1}, {"code", 4}, .files = {&file, 1}};
    AUTO_POOL struct pool pool = {0};
    int from[2], to[2], outputs[2], events;
    require(signal(SIGPIPE, SIG_IGN) != SIG_ERR && pipe2(from, O_NONBLOCK) == 0 &&
                pipe2(to, O_NONBLOCK) == 0,
            "there are pipes");
    (void)fd_keep(&pool, to[0]);
    struct error err;
    struct step_connection *connection =
        step_connection_open(&pool, fd_keep(&pool, to[1]), fd_keep(&pool, from[0]), &events, &err);
    require(connection != NULL, "a connection opens");
    struct feed feed = {{(const char *)data + 2, len - 2},
                        (size_t)data[0] + 1,
                        from[1],
                        data[1] & INTERRUPTS ? data[1] >> PIECES_BEFORE_INTERRUPT_SHIFT : -1};

    if (data[1] & RESTORES)
        step_connection_restore(connection, &program.files);
    if (!(data[1] & RESTORES) || await_end(connection, &feed) == STEP_DONE) {
        for (size_t i = 0; i < LEN(outputs); i++) { /* whose readers have gone */
            int ends[2];
            require(pipe2(ends, O_NONBLOCK) == 0, "there are pipes");
            close(ends[0]);
            outputs[i] = ends[1];
        }
        step_connection_start(connection, &program, outputs);
        (void)await_end(connection, &feed);
    }
    const struct buf *unsent[2];
    step_connection_close(connection, unsent);
    require(unsent[0]->len + unsent[1]->len <= len, "no output is made up");
    fd_close(&feed.server);
    return 0;
}
