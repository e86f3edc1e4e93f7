#include "core/os/thread.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "core/os/fd.h"

bool stoppable_thread_start(struct stoppable_thread *thread, void *(*run)(void *argument),
                            void *argument, struct error *err)
{
    thread->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (thread->stop_fd < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make an eventfd");
    const int cause = pthread_create(&thread->id, NULL, run, argument);
    thread->is_running = cause == 0;
    if (thread->is_running)
        return true;
    fd_close(&thread->stop_fd);
    errno = cause;
    return fail_errno(err, REASON_ISOLATION, "cannot start a thread");
}

void stoppable_thread_stop(struct stoppable_thread *thread)
{
    if (!thread->is_running)
        return;
    (void)eventfd_write(thread->stop_fd, 1);
    pthread_join(thread->id, NULL);
    fd_close(&thread->stop_fd);
    thread->is_running = false;
}
