/* The front end for a warm pod. The agent has locked this process down as it does any program, and
 * it serves one run itself, without a fork. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/packet.h"
#include "sandbox/jail/jail.h"
#include "sandbox/jail/preload/pod/protocol.h"
#include "sandbox/jail/preload/preload.h"
#include "sandbox/jail/run_message.h"

static struct run_message message;
static void *command;

static bool say(int socket, enum preload_message what)
{
    return fds_send(socket, (struct iovec){&(char){(char)what}, 1}, NULL, 0);
}

static bool receive_run(int socket)
{
    struct passed_fds passed;
    if (fds_receive(socket, (struct iovec){&message, sizeof message}, 0, &passed) !=
            sizeof message ||
        passed.count < RUN_FD_PROGRAM_COUNT)
        return false;
    command = run_message_map_command(&message, passed.items[RUN_FD_CONTENT]);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(passed.items[RUN_FD_STDIO + fd], fd) != fd)
            return false;
    for (size_t i = 0; i < passed.count; i++)
        fd_close(&passed.items[i]);
    return command && chdir(JAIL_WORKSPACE) == 0;
}

static void release(void)
{
    (void)munmap(command, message.command_bytes);
}

void preload_serve(int socket)
{
    char order = 0;
    if (!say(socket, PRELOAD_IMPORTED) || !receive_run(socket) ||
        !preload_can_run(&message.run.argv, &message.run.env) || !say(socket, PRELOAD_ACCEPTED) ||
        TEMP_FAILURE_RETRY(read(socket, &order, 1)) != 1 || order != PRELOAD_GO)
        _exit(1); /* without a word, since stderr may be the run's */
    fd_close(&socket);
    preload_run(&message.run.argv, &message.run.env, release);
}
