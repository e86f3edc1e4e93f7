#include "helper/agent/padding.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/os/fd.h"

static const char name[] = "padding";

static int filled(int fd, int64_t bytes)
{
    if (fd >= 0 && bytes > 0 && fallocate(fd, 0, 0, bytes) != 0)
        fd_close(&fd);
    return fd;
}

int padding_hold(int64_t bytes)
{
    return filled(memfd_create(name, MFD_CLOEXEC), bytes);
}

/* Both descriptors stay open, which is what keeps their pages. */
bool padding_load(int disk_fd, const struct wire_padding *padding)
{
    const int file = openat(disk_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    return filled(file, padding->disk_bytes) >= 0 && unlinkat(disk_fd, name, 0) == 0 &&
           padding_hold(padding->other_bytes) >= 0;
}
