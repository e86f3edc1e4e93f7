/* What the pod's object must provide for sbx-agent. Nothing of a contract's program is in it.
 *
 *   agent    the ConfigMap, mode 0555, read-only at LAYOUT_AGENT_DIR
 *   disk     one emptyDir in memory, of `disk_bytes`, with a subPath at each of `layout_places`,
 *            so that they share one size
 *   user     a downwardAPI volume of two annotations, which hold layout_passwd and layout_group,
 *            with a read-only subPath at /etc/passwd and one at /etc/group
 *
 * The container's command is {LAYOUT_AGENT_PATH, LAYOUT_SERVE}, with no stdin, terminal or env.
 * The agent must be process 1, so the pod may not share its process namespace. */
#pragma once

#include "core/base/pool.h"
#include "sandbox/wire/frames.h"

#define LAYOUT_AGENT_DIR "/.sbx/bin"
#define LAYOUT_AGENT_KEY "sbx-agent"
#define LAYOUT_AGENT_PATH LAYOUT_AGENT_DIR "/" LAYOUT_AGENT_KEY
#define LAYOUT_SERVE "serve" /* the argument of the first process */
#define LAYOUT_RELAY "relay" /* and of the one that sbx-pod starts by exec */

#define LAYOUT_HOSTNAME "sandbox"
/* It is a world-writable file on the node's disk. Outside /dev, Landlock keeps the program off. */
#define LAYOUT_TERMINATION_LOG "/.sbx/termination-log"

/* Time for sbx-pod to learn why a pod is being stopped. The program is killed at once. */
enum { LAYOUT_GRACE_SECONDS = 3 };

struct layout_place {
    const char *sub_path;
    const char *mount_path;
};

extern const struct layout_place layout_places[5];

/* The agent holds this much memory while the program runs, and so has it for an export, however
 * much the workspace has taken. */
#define LAYOUT_RESERVE_BYTES MIB

struct layout_sizes {
    int64_t disk_bytes;   /* the emptyDir's sizeLimit */
    int64_t memory_bytes; /* the container's request and limit */
};

/* The contract's limits, with room for the agent and for the files that the program is given. */
struct layout_sizes layout_sizes(int64_t given_bytes, int64_t given_count, int64_t workspace_bytes,
                                 int64_t memory_bytes);

/* What makes a pod of the sizes `made` into one of `wanted`. Negative where it is too small. */
struct wire_padding layout_padding(struct layout_sizes made, struct layout_sizes wanted);

/* `id` is both runAsUser and runAsGroup. RLIMIT_NPROC counts across a node, so each pod needs its
 * own. */
const char *layout_passwd(struct pool *pool, int64_t id);
const char *layout_group(struct pool *pool, int64_t id);
