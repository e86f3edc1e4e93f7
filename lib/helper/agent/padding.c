#include "helper/agent/padding.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "core/os/packet.h"
#include "sandbox/wire/layout.h"

#define PADDING_NAME "padding"

static bool shrink(int file, int64_t from, int64_t to)
{
    return to >= from || ftruncate(file, to) == 0;
}

static bool grow(int file, int64_t from, int64_t to)
{
    return to <= from || fallocate(file, 0, from, to - from) == 0;
}

/* Under gVisor, fallocate(2) takes no memory, and the program could truncate a memfd. The mapping
 * has a byte more, since none can be empty. */
static bool resize_mapping(struct padding *padding, size_t from, size_t to)
{
    char *pages = padding->pages ? mremap(padding->pages, from + 1, to + 1, MREMAP_MAYMOVE)
                                 : mmap(NULL, to + 1, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    padding->pages = pages;
    for (size_t at = from / PAGE_BYTES * PAGE_BYTES; at < to; at += PAGE_BYTES)
        pages[at] = 1;
    return madvise(pages, to + 1, MADV_DONTFORK) == 0;
}

static bool resize_memory(struct padding *padding, int64_t to)
{
    const int64_t from = padding->sizes.other_bytes;
    padding->sizes.other_bytes = to;
    if (kernel_is_gvisor())
        return resize_mapping(padding, (size_t)from, (size_t)to);
    return shrink(padding->memory_file, from, to) && grow(padding->memory_file, from, to);
}

static bool open_memory(struct padding *padding)
{
    *padding = (struct padding){-1, -1};
    return kernel_is_gvisor() ||
           (padding->memory_file = memfd_create(PADDING_NAME, MFD_CLOEXEC)) >= 0;
}

bool padding_open(struct padding *padding, int disk_fd)
{
    AUTO_FD int sender = -1;
    AUTO_FD int file = openat(disk_fd, PADDING_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    return file >= 0 && unlinkat(disk_fd, PADDING_NAME, 0) == 0 && open_memory(padding) &&
           packet_pair_open(&padding->disk_socket, &sender) &&
           fds_send(sender, (struct iovec){&(char){0}, 1}, &file, 1);
}

static bool resize_disk(struct padding *padding, int64_t to)
{
    const int64_t from = padding->sizes.disk_bytes;
    struct passed_fds passed;
    padding->sizes.disk_bytes = to;
    if (to == from)
        return true;
    if (fds_receive(padding->disk_socket, (struct iovec){&(char){0}, 1}, MSG_PEEK, &passed) != 1 ||
        passed.count != 1)
        return false;
    AUTO_FD int file = passed.items[0];
    return shrink(file, from, to) && grow(file, from, to);
}

/* Both are memory, so one shrinks before the other grows. */
bool padding_resize(struct padding *padding, struct wire_padding sizes)
{
    if (sizes.disk_bytes < padding->sizes.disk_bytes)
        return resize_disk(padding, sizes.disk_bytes) && resize_memory(padding, sizes.other_bytes);
    return resize_memory(padding, sizes.other_bytes) && resize_disk(padding, sizes.disk_bytes);
}

bool padding_hold(int64_t bytes)
{
    struct padding padding;
    return open_memory(&padding) && resize_memory(&padding, bytes);
}

int padding_reserve(void)
{
    AUTO_FD int file = memfd_create(PADDING_NAME, MFD_CLOEXEC);
    return file >= 0 && grow(file, 0, LAYOUT_RESERVE_BYTES) ? fd_take(&file) : -1;
}
