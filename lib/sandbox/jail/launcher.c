/* Process 1 of a template. Only the runner speaks to it. Every signal is blocked, as init left it.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/os/fd.h"
#include "sandbox/jail/template.h"
#include "sandbox/jail/template_requests.h"

static const struct inside to_runner = {.control = LAUNCHER_CONTROL_FD};

static void take_view(struct launch_request *request)
{
    static struct view_entry entries[LAUNCH_VIEW_ENTRIES_MAX];
    const char *at = request->view;
    for (size_t i = 0; i < request->spec.view.count; i++) {
        const char *path = at + 1;
        const char *source = strchr(path, '\0') + 1;
        entries[i] = (struct view_entry){(enum view_kind)at[0], path, source, -1};
        at = strchr(source, '\0') + 1;
    }
    request->spec.view.items = entries;
}

static bool map_user(pid_t init, unsigned id)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", init);
    AUTO_FD int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return process >= 0 && write_id_map(process, "uid_map", id, "") &&
           write_id_map(process, "gid_map", id, "");
}

/* It answers on the new jail's socket, so the runner's threads need not take turns. */
static void launch(struct launch_request *request, const struct passed_fds *passed)
{
    int *places[SPEC_FDS_MAX];
    const size_t count = spec_fds(&request->spec, places);
    if (passed->count != 1 + count)
        return;
    for (size_t i = 0; i < count; i++)
        *places[i] = passed->items[1 + i];
    take_view(request);

    const struct inside asker = {.control = passed->items[0]};
    AUTO_FD int pidfd = -1;
    const pid_t init = init_clone(&request->spec, asker.control, &pidfd);
    if (init > 0 && map_user(init, request->user_id)) {
        report_send(&asker, (struct jail_report){JAIL_LAUNCHED}, &pidfd, 1);
        return;
    }
    const char *step = init > 0 ? JAIL_STEP_MAP : JAIL_STEP_NAMESPACES;
    report_send(&asker, failure_report(step, NULL, errno), NULL, 0);
}

/* Returns whether the interpreter, if it was alive, still is. */
static bool reap(bool has_interpreter)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        if (has_interpreter && pid == INTERPRETER_PID) {
            report_send(&to_runner, (struct jail_report){JAIL_ENDED, .wait_status = status}, NULL,
                        0);
            has_interpreter = false;
        }
    return has_interpreter;
}

/* False once the runner has gone. */
static bool obey(bool has_interpreter)
{
    static struct launch_request request;
    struct passed_fds passed;
    const ssize_t len =
        fds_receive(LAUNCHER_CONTROL_FD, (struct iovec){&request, sizeof request}, 0, &passed);
    if (len > 1)
        launch(&request, &passed);
    else if (has_interpreter)
        (void)kill(INTERPRETER_PID, SIGKILL);
    for (size_t i = 0; i < passed.count; i++)
        close(passed.items[i]);
    return len > 0;
}

bool launcher_serve(const char *runners_build_id)
{
    if (strcmp(runners_build_id, build_id) != 0) {
        const struct jail_report failure = failure_report("use sbx-launcher of", build_id, EPROTO);
        report_send(&to_runner, failure, NULL, 0);
        return false;
    }
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct pollfd fds[] = {{signalfd(-1, &child, SFD_NONBLOCK), POLLIN},
                           {LAUNCHER_CONTROL_FD, POLLIN}};
    bool has_interpreter =
        waitid(P_PID, INTERPRETER_PID, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    bool is_serving =
        fds[0].fd >= 0 && report_send(&to_runner, (struct jail_report){JAIL_SERVING}, NULL, 0);
    while (is_serving) {
        (void)poll(fds, LEN(fds), -1);
        struct signalfd_siginfo info;
        if (fds[0].revents && read(fds[0].fd, &info, sizeof info) > 0)
            has_interpreter = reap(has_interpreter);
        is_serving = !fds[1].revents || obey(has_interpreter);
    }
    return fds[0].fd >= 0;
}
