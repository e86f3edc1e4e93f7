#include "sandbox/wire/layout.h"

#include <inttypes.h>

const struct layout_place layout_places[] = {
    {"workspace", "/workspace"}, {"home", "/home/sandbox"}, {"tmp", "/tmp"},
    {"tmp", "/var/tmp"},         {"shm", "/dev/shm"},
};

enum { PAGE_BYTES = 4096 };

struct layout_sizes layout_sizes(int64_t given_bytes, int64_t given_count, int64_t workspace_bytes,
                                 int64_t memory_bytes)
{
    const int64_t agent_bytes = 2 * MIB + LAYOUT_RESERVE_BYTES;
    /* The kernel also charges for each inode and name, and for its index of pages. */
    const int64_t kernel_bytes = given_count * 2 * KIB + given_bytes / 256;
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
