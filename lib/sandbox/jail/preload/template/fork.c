/* A template's interpreter. It forks once for each init that asks, and never sees a run. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/preload/preload.h"
#include "sandbox/jail/python/stable_abi.h"
#include "sandbox/jail/template_requests.h"

enum { EXIT_REFUSED_FORK = 1, EXIT_TORN_FORK = 2, EXIT_NOT_STARTED = 127 };

static struct fork_request request;
static struct inside inside;

static _Noreturn void give_up(void)
{
    report_send(&inside, failure_report(JAIL_STEP_FORK, NULL, errno), NULL, 0);
    _exit(EXIT_REFUSED_FORK);
}

/* Those between borrow the template's memory, and one that was killed may have held its locks. */
static bool ended_whole(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) != EXIT_TORN_FORK;
}

/* The fork must be a child of the jail's init, and a pid namespace can be entered only by being
 * born in it. So one process enters the namespaces, and a second is born there, forks and exits.
 * Neither copies the heap. The fork is libc's, so that libraries' own handlers run, and its pid is
 * never the template's, which is how OpenSSL and others learn that they must seed again.
 *
 * Returns true in the fork, on its copy of this stack. */
// NOLINTBEGIN(clang-analyzer-unix.Vfork,clang-analyzer-security.insecureAPI.vfork)
static bool fork_into_jail(const int fds[])
{
    const pid_t outer = vfork();
    if (outer < 0)
        report_send(&inside, failure_report(JAIL_STEP_FORK, NULL, errno), NULL, 0);
    if (outer > 0 && !ended_whole(outer))
        _exit(EXIT_TORN_FORK);
    if (outer != 0)
        return false;

    for (int i = FORK_FD_USER; i <= FORK_FD_UTS; i++)
        if (setns(fds[i], 0) != 0)
            give_up();
    const pid_t inner = vfork();
    if (inner < 0)
        give_up();
    if (inner > 0)
        _exit(ended_whole(inner) ? 0 : EXIT_TORN_FORK);

    const pid_t program = setsid() < 0 ? -1 : fork();
    if (program < 0)
        give_up();
    if (program > 0)
        _exit(0);
    return true;
}
// NOLINTEND(clang-analyzer-unix.Vfork,clang-analyzer-security.insecureAPI.vfork)

/* Until then, the process that forked it is in the jail, with the template's memory. */
static void await_adoption(void)
{
    while (getppid() != 1)
        usleep(50);
}

/* What execve(2) would do. The gate goes last, since init takes its end for that moment. */
static void release_run(void)
{
    (void)munmap(inside.mapped_run, inside.message.command_bytes);
    for (size_t i = 0; i < inside.run_fds.count; i++)
        fd_close(&inside.run_fds.items[i]);
    fd_close(&inside.resolver);
    fd_close(&inside.notifications);
    fd_close(&inside.control);
    fd_close(&inside.gate);
}

static _Noreturn void execute_instead(void)
{
    static const struct step steps[] = {
        {"reset the signals", .call = reset_signals},
        {JAIL_STEP_EXECUTE, execute_command},
    };
    report_send(&inside, (struct jail_report){JAIL_NOT_FORKED}, NULL, 0);
    (void)steps_apply(&inside, steps, LEN(steps));
    _exit(EXIT_NOT_STARTED);
}

static _Noreturn void become_program(const sigset_t *signals)
{
    if (!forked_program_enter(&inside))
        _exit(EXIT_NOT_STARTED);
    const int keep[] = {STDIN_FILENO,   STDOUT_FILENO, STDERR_FILENO,
                        inside.control, inside.gate,   inside.resolver};
    if (!close_all_but(keep, LEN(keep)))
        give_up();
    await_adoption();
    (void)sigprocmask(SIG_SETMASK, signals, NULL);
    PyOS_AfterFork_Child();
    preload_prepare_child();

    if (!forked_program_await(&inside))
        _exit(EXIT_NOT_STARTED);
    const struct jail_run *run = &inside.message.run;
    const bool can_run = preload_can_run(&run->argv, &run->env);
    if (!forked_program_finish(&inside))
        _exit(EXIT_NOT_STARTED);
    if (!can_run)
        execute_instead();
    preload_run(&run->argv, &run->env, release_run);
}

static void serve(const struct passed_fds *passed)
{
    struct jail_cgroups *cgroups = &request.spec.cgroups;
    const int *fds = passed->items;
    if (passed->count != FORK_FD_TASK_FILES + cgroups->task_file_count)
        return;
    memcpy(cgroups->task_files, fds + FORK_FD_TASK_FILES, cgroups->task_file_count * sizeof *fds);
    inside = (struct inside){&request.spec, fds[FORK_FD_CONTROL], fds[FORK_FD_GATE],
                             .user_order = request.user_order};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    PyOS_BeforeFork();
    (void)sigprocmask(SIG_SETMASK, &all, &before);
    if (fork_into_jail(fds))
        become_program(&before);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    PyOS_AfterFork_Parent();
}

/* Its first and only message says that it is ready. */
void preload_serve(int socket)
{
    int changes = preload_prepare_template(socket);
    const bool is_heard = fds_send(socket, (struct iovec){&(char){0}, 1}, &changes, 1);
    fd_close(&changes);
    const struct iovec body = {&request, sizeof request};
    for (struct passed_fds passed;
         is_heard && fds_receive(socket, body, 0, &passed) == sizeof request;) {
        serve(&passed);
        for (size_t i = 0; i < passed.count; i++)
            close(passed.items[i]);
    }
    _exit(0);
}
