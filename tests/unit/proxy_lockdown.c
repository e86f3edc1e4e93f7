/* proxy_lockdown FILE: confines itself as the proxy does, and says what still works. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/os/landlock.h"
#include "helper/egress/lockdown.h"

static void show(const char *what, int outcome)
{
    printf("%s %s\n", what, outcome < 0 ? strerrorname_np(errno) : "ok");
}

int main(int argc, char **argv)
{
    const bool has_landlock = landlock_abi() > 0;
    struct error err = {.message = "usage: proxy_lockdown FILE"};
    if (argc != 2 || !egress_lock_down(&err)) {
        puts(err.message);
        return EXIT_HOST;
    }
    show("read-hosts", open("/etc/hosts", O_RDONLY));
    show("ip-socket", socket(AF_INET, SOCK_STREAM, 0));
    show("write", open(argv[1], O_WRONLY));
    show("unix-socket", socket(AF_UNIX, SOCK_STREAM, 0));
    show("fork", fork());
    show("exec", execl("/bin/false", "false", NULL));
    if (has_landlock)
        show("read-other", open(argv[1], O_RDONLY));
    else
        puts("read-other no-landlock");
    return 0;
}
