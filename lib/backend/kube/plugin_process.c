#include "backend/kube/plugin_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"

enum { RUN_MAX_MS = 120 * 1000, EXIT_LOOK_MS = 10, OUTPUT_MAX = 1024 * 1024 };
enum { OUT, ERR, STREAM_COUNT };

struct child {
    pid_t pid;
    int status;
    struct pollfd pipes[STREAM_COUNT];
    struct buf texts[STREAM_COUNT];
};

static void child_free(struct child *child)
{
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        fd_close(&child->pipes[i].fd);
        buf_free(&child->texts[i]);
    }
}

/* Returns the end to write to, or -1. */
static int open_pipe(struct pollfd *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *ours = (struct pollfd){ends[0], POLLIN, 0};
    return ends[1];
}

/* Our stdin carries contracts, so the plugin gets it only if it is a terminal. Its stderr may ask
 * someone to log in, so that goes to a terminal where there is one. */
static bool spawn(struct child *child, const struct strings *argv, const struct strings *env,
                  bool is_interactive)
{
    AUTO_FD int output = open_pipe(&child->pipes[OUT]);
    AUTO_FD int errors = open_pipe(&child->pipes[ERR]);
    if (output < 0 || errors < 0)
        return false;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (!is_interactive)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!isatty(STDERR_FILENO))
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int cause = posix_spawnp(&child->pid, argv->items[0], &actions, &attributes,
                             (char *const *)argv->items, (char *const *)env->items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause == 0;
}

static bool read_pipes(struct child *child, struct error *err)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        int *fd = &child->pipes[i].fd;
        char chunk[4096];
        ssize_t count = -1;
        while (*fd >= 0 && (count = read(*fd, chunk, sizeof chunk)) > 0) {
            buf_add(&child->texts[i], chunk, (size_t)count);
            if (child->texts[i].len > OUTPUT_MAX)
                return fail(err, REASON_FORBIDDEN, "it printed more than 1Mi");
        }
        if (count == 0)
            fd_close(fd);
    }
    return true;
}

/* Until it exits, and not until its pipes close: it may leave an agent or a browser behind. */
static bool await_exit(struct child *child, struct wait_limit wait, struct error *err)
{
    wait.wait.deadline_ms = MIN(wait.wait.deadline_ms, steady_ms() + RUN_MAX_MS);
    while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
        if (!read_pipes(child, err) || !wait_may_continue(&wait, err))
            return false;
        wait_poll(&wait, child->pipes, STREAM_COUNT, steady_ms() + EXIT_LOOK_MS);
    }
    child->pid = 0;
    return read_pipes(child, err);
}

static bool fail_with_text(struct error *err, const char *text)
{
    AUTO_BUF struct buf escaped = {0};
    size_t len = strnlen(text, 600);
    text_add_escaped(&escaped, (struct bytes){text, len - (len > 0 && text[len - 1] == '\n')},
                     ESCAPE_LINE_BREAKS);
    return fail(err, REASON_FORBIDDEN, "%s%s%s", err->message, len ? "; " : "", buf_text(&escaped));
}

bool plugin_process_run(const struct kube_plugin *plugin, const struct strings *env,
                        bool is_interactive, const struct wait_limit *wait, struct buf *output,
                        struct error *err)
{
    CLEANUP(child_free) struct child child = {.pipes = {{.fd = -1}, {.fd = -1}}};
    if (!spawn(&child, &plugin->argv, env, is_interactive)) {
        error_set_errno(err, REASON_FORBIDDEN, "cannot run it");
        return fail_with_text(err, plugin->install_hint ? plugin->install_hint : "");
    }
    if (!await_exit(&child, *wait, err))
        return err->reason != REASON_CANCELLED && fail_with_text(err, buf_text(&child.texts[ERR]));
    if (child.status != 0) {
        bool has_exited = WIFEXITED(child.status);
        error_set(err, REASON_FORBIDDEN, "it ended with %s %d", has_exited ? "code" : "signal",
                  has_exited ? WEXITSTATUS(child.status) : WTERMSIG(child.status));
        return fail_with_text(err, buf_text(&child.texts[ERR]));
    }
    buf_add(output, child.texts[OUT].data, child.texts[OUT].len);
    return true;
}
