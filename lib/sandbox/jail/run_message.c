#include "sandbox/jail/run_message.h"

#include <string.h>
#include <sys/mman.h>

#include "core/os/fd.h"

enum { WORD_BYTES = 8, BATCH_BYTES = 64 * 1024 };

/* Each piece is followed by zeros, which align the next and end a string or a list of pointers. */
static size_t padded(size_t len)
{
    return len + WORD_BYTES - len % WORD_BYTES;
}

struct packer {
    int fd;
    struct buf batch; /* of small pieces, to save system calls */
    size_t total_bytes;
    bool has_failed;
};

static void write_out(struct packer *packer, const void *data, size_t len)
{
    if (!packer->has_failed)
        packer->has_failed = !fd_write_all(packer->fd, data, len);
}

static void flush(struct packer *packer)
{
    write_out(packer, packer->batch.data, packer->batch.len);
    buf_resize(&packer->batch, 0);
}

static void put(struct packer *packer, const void *data, size_t len)
{
    static const char zeros[WORD_BYTES];
    if (packer->batch.len + len > BATCH_BYTES)
        flush(packer);
    if (len > BATCH_BYTES)
        write_out(packer, data, len);
    else
        buf_add(&packer->batch, data, len);
    buf_add(&packer->batch, zeros, padded(len) - len);
    packer->total_bytes += padded(len);
}

static void *take(char **at, size_t len)
{
    void *piece = *at;
    *at += padded(len);
    return piece;
}

static void put_strings(struct packer *packer, const struct strings *list)
{
    put(packer, list->items, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++)
        put(packer, list->items[i], strlen(list->items[i]));
}

static void take_strings(char **at, struct strings *list)
{
    list->items = take(at, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = take(at, strlen(*at));
}

static void put_files(struct packer *packer, const struct files *list)
{
    put(packer, list->items, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        put(packer, list->items[i].path, strlen(list->items[i].path));
        put(packer, list->items[i].content.data, list->items[i].content.len);
    }
}

static void take_files(char **at, struct files *list)
{
    list->items = take(at, list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].path = take(at, strlen(*at));
        list->items[i].content.data = take(at, list->items[i].content.len);
        list->items[i].source = NULL;
    }
}

int run_message_pack(const struct jail_run *run, struct run_message *out)
{
    AUTO_FD int fd = memfd_create("run", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    struct packer packer = {fd};
    put_strings(&packer, &run->argv);
    put_strings(&packer, &run->env);
    const size_t command_bytes = packer.total_bytes;
    put_files(&packer, &run->files);
    put_files(&packer, &run->inputs);
    put_files(&packer, &run->root_files);
    put(&packer, run->endpoints.items, run->endpoints.count * sizeof *run->endpoints.items);
    flush(&packer);
    buf_free(&packer.batch);
    *out = (struct run_message){*run, command_bytes, packer.total_bytes};
    return packer.has_failed ? -1 : fd_take(&fd);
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
