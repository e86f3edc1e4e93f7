#include "helper/agent/padding.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/wire/layout.h"

#define PADDING_NAME "padding"

bool padding_open(struct padding *padding, int disk_fd)
{
    *padding = (struct padding){
        openat(disk_fd, PADDING_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0), -1};
    return padding->disk_file >= 0 && unlinkat(disk_fd, PADDING_NAME, 0) == 0 &&
           (padding->memory_file = memfd_create(PADDING_NAME, MFD_CLOEXEC)) >= 0;
}

static bool shrink(int file, int64_t from, int64_t to)
{
    return to >= from || ftruncate(file, to) == 0;
}

static bool grow(int file, int64_t from, int64_t to)
{
    return to <= from || fallocate(file, 0, from, to - from) == 0;
}

/* Both are memory, so one shrinks before the other grows. */
bool padding_resize(struct padding *padding, struct wire_padding sizes)
{
    const struct wire_padding old = padding->sizes;
    padding->sizes = sizes;
    return shrink(padding->disk_file, old.disk_bytes, sizes.disk_bytes) &&
           shrink(padding->memory_file, old.other_bytes, sizes.other_bytes) &&
           grow(padding->disk_file, old.disk_bytes, sizes.disk_bytes) &&
           grow(padding->memory_file, old.other_bytes, sizes.other_bytes);
}

bool padding_hold(int64_t bytes)
{
    const int file = memfd_create(PADDING_NAME, MFD_CLOEXEC);
    return file >= 0 && grow(file, 0, bytes);
}

int padding_reserve(void)
{
    AUTO_FD int file = memfd_create(PADDING_NAME, MFD_CLOEXEC);
    return file >= 0 && grow(file, 0, LAYOUT_RESERVE_BYTES) ? fd_take(&file) : -1;
}
