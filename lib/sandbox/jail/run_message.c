#include "sandbox/jail/run_message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/packet.h"

enum { WORD_BYTES = 8, LARGE_BYTES = 16 * 1024, PIPE_BYTES = 1024 * 1024 };

/* Not the root's files, which alone have absolute paths. */
static bool is_piped(const struct file *file)
{
    return file->content.len > LARGE_BYTES && file->kind == FILE_PLAIN && *file->path != '/';
}

static size_t packed_len(const struct file *file)
{
    return is_piped(file) ? 0 : file->content.len;
}

/* Each piece is followed by zeros, which align the next and end a string or a list of pointers. */
static size_t padded(size_t len)
{
    return len + WORD_BYTES - len % WORD_BYTES;
}

static void put(FILE *out, const void *data, size_t len)
{
    static const char zeros[WORD_BYTES];
    if (len > 0)
        (void)fwrite(data, 1, len, out);
    (void)fwrite(zeros, 1, padded(len) - len, out);
}

static void *take(char **at, size_t len)
{
    void *piece = *at;
    *at += padded(len);
    return piece;
}

static void put_strings(FILE *out, const struct strings *list)
{
    put(out, list->items, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++)
        put(out, list->items[i], strlen(list->items[i]));
}

static void take_strings(char **at, struct strings *list)
{
    list->items = take(at, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = take(at, strlen(*at));
}

static void put_files(FILE *out, const struct files *list)
{
    put(out, list->items, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        put(out, list->items[i].path, strlen(list->items[i].path));
        put(out, list->items[i].content.data, packed_len(&list->items[i]));
    }
}

static void take_files(char **at, struct files *list)
{
    list->items = take(at, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].path = take(at, strlen(*at));
        list->items[i].content.data = take(at, packed_len(&list->items[i]));
        list->items[i].source = NULL;
    }
}

static bool pack(const struct jail_run *run, FILE *out, struct run_message *message)
{
    put_strings(out, &run->argv);
    put_strings(out, &run->env);
    *message = (struct run_message){*run, (size_t)ftell(out)};
    put_files(out, &run->files);
    put_files(out, &run->inputs);
    put_files(out, &run->root_files);
    put(out, run->endpoints.items, run->endpoints.count * sizeof *run->endpoints.items);
    message->total_bytes = (size_t)ftell(out);
    return fflush(out) == 0 && !ferror(out);
}

/* The pipe borrows the pages, unless a container's filter refuses vmsplice(2). */
static bool feed(int pipe, struct bytes content, int64_t deadline_ms)
{
    (void)fcntl(pipe, F_SETPIPE_SZ, PIPE_BYTES);
    (void)fcntl(pipe, F_SETFL, O_NONBLOCK);
    for (size_t done = 0; done < content.len;) {
        cancel_poll(&(struct pollfd){pipe, POLLOUT}, 1, poll_timeout_until(deadline_ms));
        errno = ETIME;
        if (cancel_cause() || steady_ms() >= deadline_ms)
            return false;
        const struct iovec rest = {(void *)(content.data + done), content.len - done};
        ssize_t len = vmsplice(pipe, &rest, 1, SPLICE_F_NONBLOCK);
        if (len < 0 && (errno == EPERM || errno == ENOSYS))
            len = write(pipe, rest.iov_base, rest.iov_len);
        if (len < 0 && errno != EAGAIN)
            return false;
        done += (size_t)MAX(len, 0);
    }
    return true;
}

static bool feed_pipe(const struct jail_run *run, int pipe, int64_t deadline_ms)
{
    const struct files lists[] = {run->files, run->inputs};
    for (const struct files *list = lists; list < lists + LEN(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            if (is_piped(&list->items[i]) && !feed(pipe, list->items[i].content, deadline_ms))
                return false;
    return true;
}

static void close_file(FILE **file)
{
    const int cause = errno;
    if (*file)
        (void)fclose(*file);
    errno = cause;
}

bool run_message_send(int socket, const struct jail_run *run, int runner_stat, int64_t deadline_ms)
{
    AUTO_FD int memfd = memfd_create("run", MFD_CLOEXEC);
    CLEANUP(close_file) FILE *content = memfd < 0 ? NULL : fdopen(memfd, "w");
    if (!content)
        return false;
    const int content_fd = fd_take(&memfd);
    struct run_message message;
    int ends[2];
    if (!pack(run, content, &message) || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    AUTO_FD int near_end = ends[1];
    const int fds[RUN_FD_COUNT] = {run->stdio[0], run->stdio[1], run->stdio[2],
                                   content_fd,    runner_stat,   ends[0]};
    const bool is_sent = fds_send(socket, (struct iovec){&message, sizeof message}, fds, LEN(fds));
    fd_close(&ends[0]);
    return is_sent && feed_pipe(run, near_end, deadline_ms);
}

static char *map(int content, size_t len)
{
    char *start = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, content, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *run_message_map_command(struct run_message *message, int content)
{
    char *start = map(content, message->command_bytes);
    if (!start)
        return NULL;
    char *at = start;
    take_strings(&at, &message->run.argv);
    take_strings(&at, &message->run.env);
    return start;
}

void *run_message_map_files(struct run_message *message, int content)
{
    char *start = map(content, message->total_bytes);
    if (!start)
        return NULL;
    struct jail_run *run = &message->run;
    char *at = start + message->command_bytes;
    take_files(&at, &run->files);
    take_files(&at, &run->inputs);
    take_files(&at, &run->root_files);
    run->endpoints.items = take(&at, run->endpoints.count * sizeof *run->endpoints.items);
    return start;
}

bool run_message_copy_file(const struct file *file, int pipe, int fd)
{
    if (!is_piped(file))
        return fd_write_all(fd, file->content.data, file->content.len);
    for (size_t left = file->content.len; left > 0;) {
        errno = ENODATA;
        const ssize_t len = splice(pipe, NULL, fd, NULL, left, 0);
        if (len <= 0)
            return false;
        left -= (size_t)len;
    }
    return true;
}
