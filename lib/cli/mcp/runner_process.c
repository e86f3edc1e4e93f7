#include "cli/mcp/runner_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"

/* A runner bounds each of its own waits, so this is only for one that hangs. */
enum { STOP_WAIT_MS = 60 * 1000, READ_BYTES = 64 * 1024 };

bool runner_process_is_free(const struct runner_process *runner)
{
    return !runner->has_step && !runner->kill_at_ms;
}

static bool start(struct runner_process *runner, struct error *err)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    const bool has_pipes = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    AUTO_FD int far_input = input[0];
    AUTO_FD int near_input = input[1];
    AUTO_FD int near_output = output[0];
    AUTO_FD int far_output = output[1];
    pid_t pid = -1;
    if (has_pipes && fcntl(near_input, F_SETFL, O_NONBLOCK) == 0 &&
        fcntl(near_output, F_SETFL, O_NONBLOCK) == 0)
        pid = spawn_apart(&runner->argv, &(struct strings){(const char **)environ},
                          (const int[]){far_input, far_output, STDERR_FILENO}, 3);
    if (pid < 0)
        return fail_errno(err, REASON_RUNNER_LOST, "cannot start %s", runner->argv.items[0]);
    runner->pid = pid;
    runner->contracts = fd_take(&near_input);
    runner->results = fd_take(&near_output);
    return true;
}

/* If the runner has gone, the end of its output says so. */
static void write_some(struct runner_process *runner)
{
    struct buf *unsent = &runner->unsent;
    if (unsent->len == 0)
        return;
    const ssize_t count =
        write(runner->contracts, unsent->data + runner->sent_len, unsent->len - runner->sent_len);
    runner->sent_len += (size_t)MAX(count, 0);
    if (runner->sent_len == unsent->len || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        buf_free(unsent);
        runner->sent_len = 0;
    }
}

bool runner_process_send(struct runner_process *runner, const json_t *contract, struct error *err)
{
    if (!runner->pid && !start(runner, err))
        return false;
    doc_add_line(&runner->unsent, contract);
    runner->has_step = true;
    write_some(runner);
    return true;
}

void runner_process_interrupt(struct runner_process *runner)
{
    if (!runner->pid || runner->kill_at_ms)
        return;
    (void)kill(runner->pid, SIGINT);
    runner->kill_at_ms = steady_ms() + STOP_WAIT_MS;
}

int64_t runner_process_events(const struct runner_process *runner, struct pollfd fds[2])
{
    fds[0] = (struct pollfd){runner->pid ? runner->results : -1, POLLIN};
    fds[1] = (struct pollfd){runner->unsent.len > 0 ? runner->contracts : -1, POLLOUT};
    return runner->kill_at_ms ?: INT64_MAX;
}

/* Returns whether it had a step. */
static bool bury(struct runner_process *runner, struct error *err)
{
    int status = 0;
    fd_close(&runner->contracts);
    fd_close(&runner->results);
    (void)TEMP_FAILURE_RETRY(waitpid(runner->pid, &status, 0));
    error_set(err, REASON_RUNNER_LOST, "%s ended with %s %d, and gave no result",
              path_basename(runner->argv.items[0]), WIFSIGNALED(status) ? "signal" : "exit code",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    const bool had_step = runner->has_step;
    buf_free(&runner->unsent);
    buf_free(&runner->received);
    *runner = (struct runner_process){runner->argv};
    return had_step;
}

bool runner_process_advance(struct runner_process *runner, struct pool *pool, json_t **result,
                            struct error *err)
{
    *result = NULL;
    if (!runner->pid)
        return false;
    write_some(runner);
    struct buf *received = &runner->received;
    char *room = buf_reserve(received, READ_BYTES);
    const ssize_t count = read(runner->results, room, READ_BYTES);
    if (count == 0)
        return bury(runner, err);
    buf_resize(received, received->len + (size_t)MAX(count, 0));
    if (received->len > (size_t)DOC_BYTES_MAX ||
        (runner->kill_at_ms && steady_ms() >= runner->kill_at_ms)) {
        (void)kill(runner->pid, SIGKILL);
        return bury(runner, err);
    }
    if (count < 0 || room[count - 1] != '\n')
        return false;

    json_t *doc = doc_parse(buf_bytes(received), 1, err);
    *result = doc ? doc_keep(pool, doc) : NULL;
    buf_free(received);
    const bool had_step = runner->has_step;
    runner->has_step = false;
    return had_step;
}

void runner_process_close(struct runner_process *runner)
{
    if (runner->has_step)
        runner_process_interrupt(runner);
    else if (runner->pid)
        fd_close(&runner->contracts);
    runner->kill_at_ms = runner->kill_at_ms ?: steady_ms() + STOP_WAIT_MS;
    while (runner->pid) {
        AUTO_POOL struct pool pool = {0};
        struct pollfd fds[2];
        const int64_t deadline_ms = runner_process_events(runner, fds);
        (void)poll(fds, LEN(fds), poll_timeout_until(deadline_ms));
        (void)runner_process_advance(runner, &pool, &(json_t *){NULL}, &(struct error){0});
    }
}
