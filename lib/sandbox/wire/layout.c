#include "sandbox/wire/layout.h"

#include <inttypes.h>

const struct layout_place layout_places[] = {
    {"workspace", "/workspace"}, {"home", "/home/sandbox"}, {"tmp", "/tmp"},
    {"tmp", "/var/tmp"},         {"shm", "/dev/shm"},
};

enum { PAGE_BYTES = 4096 };

static int64_t pages_of(const struct files *files)
{
    int64_t pages = 0;
    for (size_t i = 0; i < files->count; i++)
        pages += ((int64_t)files->items[i].content.len + PAGE_BYTES - 1) / PAGE_BYTES;
    return pages;
}

struct layout_sizes layout_sizes(const struct files *files, const struct files *inputs,
                                 int64_t workspace_bytes, int64_t memory_bytes)
{
    const int64_t agent_bytes = 2 * MIB + LAYOUT_RESERVE_BYTES;
    const int64_t given_bytes = (pages_of(files) + pages_of(inputs)) * PAGE_BYTES;
    /* The kernel charges for an inode and a name too, a directory's among them, and for its index.
     */
    const int64_t kernel_bytes =
        (int64_t)(files->count + inputs->count) * 2 * KIB + given_bytes / 256;
    const int64_t total = memory_bytes + agent_bytes + given_bytes + kernel_bytes;
    return (struct layout_sizes){
        .disk_bytes = MAX(given_bytes + workspace_bytes / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES),
        .memory_bytes = total / PAGE_BYTES * PAGE_BYTES,
    };
}

struct wire_padding layout_padding(struct layout_sizes made, struct layout_sizes wanted)
{
    const int64_t disk_bytes = made.disk_bytes - wanted.disk_bytes;
    return (struct wire_padding){disk_bytes, made.memory_bytes - wanted.memory_bytes - disk_bytes};
}

const char *layout_passwd(struct pool *pool, int64_t id)
{
    return pool_printf(pool,
                       "root:x:0:0::/:/bin/false\n"
                       "sandbox:x:%" PRId64 ":%" PRId64 "::/home/sandbox:/bin/sh\n",
                       id, id);
}

const char *layout_group(struct pool *pool, int64_t id)
{
    return pool_printf(pool, "root:x:0:\nsandbox:x:%" PRId64 ":\n", id);
}
