/* inspect_confine FILE: confines itself as sbx-inspect does, and says what still works. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inspect/protocol.h"

static void show(const char *what, long outcome)
{
    printf("%s %s\n", what, outcome < 0 ? strerrorname_np(errno) : "ok");
}

int main(int argc, char **argv)
{
    const int handed = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    const pid_t self = getpid();
    struct error err;
    if (handed < 0 || !inspector_lock_down(MIB, 10000, &err))
        return EXIT_HOST;
    show("read", read(handed, (char[1]){0}, 1));
    show("write", write(handed, "x", 1));
    show("chmod", fchmod(handed, 0700));
    show("open", open(argv[1], O_RDONLY));
    show("unlink", unlink(argv[1]));
    show("socket", socket(AF_INET, SOCK_STREAM, 0));
    show("signal", kill(self, 0));
    show("fork", fork());
    show("exec", execl("/bin/false", "false", NULL));
    fflush(stdout);
    _exit(0);
}
