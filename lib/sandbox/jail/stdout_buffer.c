#include "sandbox/jail/stdout_buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/fd.h"

ino_t pipe_inode(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? info.st_ino : 0;
}

void stdout_buffer_recover(int home_fd, ino_t pipe, struct buf *out)
{
    char name[sizeof STDOUT_BUFFER_PREFIX + 20];
    (void)snprintf(name, sizeof name, STDOUT_BUFFER_PREFIX "%ju", (uintmax_t)pipe);
    AUTO_FD int fd = openat(home_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stdout_buffer buffer;
    if (pread(fd, &buffer, sizeof buffer, 0) == sizeof buffer && buffer.len <= sizeof buffer.text)
        buf_add(out, buffer.text, buffer.len);
}
