/* attach_client get|command: stands in for a runner that says INPUT_TAKEN unasked, and prints the
 * input that sbx-attach sends it. */
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/attach/client.h"
#include "core/os/fd.h"
#include "core/os/packet.h"

static bool serve(int control)
{
    struct packet packet;
    AUTO_FD int fd = -1;
    AUTO_BUF struct buf said = {0};
    AUTO_BUF struct buf heard = {0};
    attach_put(&said, ATTACH_ACCEPTED, bytes_of(""));
    attach_put(&said, ATTACH_INPUT_TAKEN, bytes_of(""));
    if (!packet_receive(control, 0, &packet, &fd) || !fd_write_all(fd, said.data, said.len) ||
        shutdown(fd, SHUT_WR) != 0 || shutdown(control, SHUT_WR) != 0 ||
        !fd_read_all(fd, MIB, &heard))
        return false;
    struct bytes rest = buf_bytes(&heard);
    for (struct attach_frame frame; attach_take(&rest, &frame);)
        if (!fd_write_all(STDOUT_FILENO, frame.payload.data, frame.payload.len))
            return false;
    return true;
}

int main(int argc, char *argv[])
{
    int ends[2];
    if (argc != 2 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return EXIT_USAGE;
    const pid_t client = fork();
    if (client == 0) {
        AUTO_POOL struct pool pool = {0};
        const bool is_get = strcmp(argv[1], "get") == 0;
        (void)client_run(&pool, ends[1],
                         &(struct attach_request){is_get ? ACTION_GET : ACTION_COMMAND, "user"});
        return EXIT_WELL;
    }
    return client > 0 && serve(ends[0]) && waitpid(client, NULL, 0) == client ? EXIT_WELL
                                                                              : EXIT_HOST;
}
