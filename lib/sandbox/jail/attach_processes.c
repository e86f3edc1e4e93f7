/* Which of a sandbox's processes are sbx-attach's. A supervisor is a subreaper, so ancestry tells.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "sandbox/jail/attach.h"
#include "sandbox/jail/backoff.h"
#include "sandbox/jail/listing.h"

enum { INIT_PID = 1, GENERATIONS_MAX = 2 * ATTACH_TASKS };

/* -1 if it has ended. The kernel escapes the line breaks in a name. */
static int64_t status_of(int proc_fd, pid_t process, const char *label)
{
    char path[32];
    char status[4096];
    (void)snprintf(path, sizeof path, "%d/status", process);
    return file_read_text(proc_fd, path, status, sizeof status) ? number_after(status, label) : -1;
}

/* The child of `ancestor` that it is or descends from, or 0. */
static pid_t branch_of(int proc_fd, pid_t process, pid_t ancestor)
{
    for (int i = 0; i < GENERATIONS_MAX && process > INIT_PID; i++) {
        const pid_t parent = (pid_t)status_of(proc_fd, process, "PPid:");
        if (parent == ancestor)
            return process;
        process = parent;
    }
    return 0;
}

/* Of init's children, only a supervisor has no more seccomp filters than init. */
bool process_is_attached(int proc_fd, pid_t process)
{
    static const char label[] = "Seccomp_filters:";
    const pid_t branch = branch_of(proc_fd, process, INIT_PID);
    const int64_t filters = branch ? status_of(proc_fd, branch, label) : -1;
    return filters >= 0 && filters == status_of(proc_fd, INIT_PID, label);
}

static pid_t next_descendant(int proc_fd, struct listing *processes)
{
    pid_t process;
    while ((process = listing_next_pid(processes)) && !branch_of(proc_fd, process, getpid()))
        continue;
    return process;
}

int64_t descendants_resident_bytes(int proc_fd)
{
    int64_t kib = 0;
    struct listing processes = listing_open(proc_fd, ".");
    for (pid_t process; (process = next_descendant(proc_fd, &processes));) {
        const int64_t private_kib = status_of(proc_fd, process, "RssAnon:");
        const int64_t shared_kib = status_of(proc_fd, process, "RssShmem:");
        kib += MAX(private_kib, 0) + MAX(shared_kib, 0);
    }
    fd_close(&processes.fd);
    return kib * KIB;
}

void descendants_kill(int proc_fd)
{
    for (unsigned pass = 1;; pass++) {
        pid_t reaped;
        while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (reaped < 0 && errno == ECHILD)
            return;
        struct listing processes = listing_open(proc_fd, ".");
        for (pid_t process; (process = next_descendant(proc_fd, &processes));)
            (void)kill(process, SIGKILL);
        fd_close(&processes.fd);
        back_off(pass);
    }
}
