#include "run/supervise/forwarded_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "core/os/fd.h"

static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                              SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH};
static struct sigaction before[LEN(numbers)];
static int queue[2] = {-1, -1};

static void enqueue(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    const int saved = errno;
    const struct forwarded_signal signal = {number, info->si_code == SI_KERNEL};
    (void)!write(queue[1], &signal, sizeof signal);
    errno = saved;
}

int forwarded_signals_open(void)
{
    if (pipe2(queue, O_NONBLOCK | O_CLOEXEC) != 0)
        return -1;
    const struct sigaction forward = {.sa_sigaction = enqueue, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < LEN(numbers); i++)
        if (sigaction(numbers[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(numbers[i], &forward, NULL);
    return queue[0];
}

bool forwarded_signals_next(struct forwarded_signal *out)
{
    return read(queue[0], out, sizeof *out) == sizeof *out;
}

void forwarded_signals_close(void)
{
    for (size_t i = 0; queue[0] >= 0 && i < LEN(numbers); i++)
        sigaction(numbers[i], &before[i], NULL);
    fd_close(&queue[0]);
    fd_close(&queue[1]);
}

void forwarded_signals_suspend(bool is_for_group)
{
    struct sigaction forward;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &forward);
    (void)kill(is_for_group ? 0 : getpid(), SIGTSTP);
    sigaction(SIGTSTP, &forward, NULL);
}
