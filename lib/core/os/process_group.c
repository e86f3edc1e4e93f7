#include "core/os/process_group.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The parent may have threads, so nothing here allocates. */
static _Noreturn void watch(pid_t parent)
{
    sigset_t death;
    sigemptyset(&death);
    sigaddset(&death, SIGUSR1);
    closefrom(0); /* it must hold no lock or pipe of its parent's */
    if (setpgid(0, 0) != 0)
        _exit(1);
    (void)prctl(PR_SET_NAME, "sbx-watchdog", 0UL, 0UL, 0UL);
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1, 0UL, 0UL, 0UL) == 0 && getppid() == parent)
        (void)TEMP_FAILURE_RETRY(sigwaitinfo(&death, NULL));
    (void)kill(0, SIGKILL);
    _exit(1);
}

pid_t process_group_start(void)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0)
        watch(parent);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid > 0) /* here too, so that the group is there before anything joins it */
        (void)setpgid(pid, pid);
    return pid;
}

void process_group_stop(const pid_t *group)
{
    if (*group <= 0)
        return;
    (void)kill(-*group, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(*group, NULL, 0));
}
