#include "helper/steps/stdio.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/stdout_buffer.h"

#define INPUT_NAME ".sbx-step-stdin"

bool stdio_open(struct shared_stdio *streams, int home)
{
    *streams = (struct shared_stdio){0};
    streams->input_writer =
        openat(home, INPUT_NAME, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (streams->input_writer < 0)
        return false;
    streams->fds[0] = openat(home, INPUT_NAME, O_RDONLY | O_CLOEXEC);
    if (streams->fds[0] < 0 || unlinkat(home, INPUT_NAME, 0) != 0)
        return false;
    for (size_t i = 0; i < LEN(streams->readers); i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0 || !pipe_open_to_all(ends[0]) ||
            fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0)
            return false;
        streams->readers[i] = ends[0];
        streams->fds[i + 1] = ends[1];
    }
    return true;
}

bool stdio_add_input(struct shared_stdio *streams, struct bytes piece)
{
    streams->has_input = true;
    return fd_write_all(streams->input_writer, piece.data, piece.len);
}

/* All processes share the offset and the flags, and Node makes its pipes non-blocking. */
void stdio_begin_step(const struct shared_stdio *streams)
{
    (void)lseek(streams->fds[0], 0, SEEK_SET);
    (void)fcntl(streams->fds[1], F_SETFL, 0);
    (void)fcntl(streams->fds[2], F_SETFL, 0);
}

void stdio_clear_input(struct shared_stdio *streams)
{
    if (streams->has_input)
        streams->has_input = ftruncate(streams->input_writer, 0) != 0;
}

static size_t forward(const struct shared_stdio *streams, unsigned index, struct link *link,
                      size_t most)
{
    static char chunk[FRAME_CHUNK_BYTES];
    const ssize_t count = read(streams->readers[index], chunk, MIN(most, sizeof chunk));
    if (count <= 0)
        return 0;
    step_put_text(link, STEP_FRAME_OUTPUT, index, (struct bytes){chunk, (size_t)count});
    return (size_t)count;
}

void stdio_forward(const struct shared_stdio *streams, unsigned index, struct link *link)
{
    (void)forward(streams, index, link, SIZE_MAX);
}

void stdio_end_step(struct shared_stdio *streams)
{
    for (size_t i = 0; i < LEN(streams->readers); i++) {
        int count = 0;
        streams->bytes_left[i] = ioctl(streams->readers[i], FIONREAD, &count) ? 0 : (size_t)count;
    }
}

void stdio_recover(struct shared_stdio *streams, int home)
{
    const ino_t pipe = pipe_inode(streams->readers[0]);
    char name[sizeof STDOUT_BUFFER_PREFIX + 20];
    (void)snprintf(name, sizeof name, STDOUT_BUFFER_PREFIX "%ju", (uintmax_t)pipe);
    stdout_buffer_recover(home, pipe, &streams->recovered);
    (void)unlinkat(home, name, 0);
}

bool stdio_drain(struct shared_stdio *streams, struct link *link)
{
    for (unsigned i = 0; i < LEN(streams->readers); i++)
        for (size_t *left = &streams->bytes_left[i]; *left > 0;) {
            if (link_is_busy(link))
                return false;
            *left -= forward(streams, i, link, *left) ?: *left;
        }
    if (streams->recovered.len > 0)
        step_put_text(link, STEP_FRAME_OUTPUT, 0, buf_bytes(&streams->recovered));
    buf_free(&streams->recovered);
    return true;
}
