/* Directories of the host that a jail shows copy-on-write, each at its own path. An overlayfs has
 * three layers here: the host's directory; a mask, which hides or replaces some of its files; and
 * the upper one, which takes the program's writes. The last two are on the jail's tmpfs. */
#pragma once

#include <sys/types.h>

#include "core/base/buf.h"
#include "core/base/list.h"

enum { OVERLAYS_MAX = 2 };

struct jail_overlays {
    struct names paths;   /* the program starts in the first, which the second may hold */
    int socket;           /* init's end; of no meaning without paths */
    int64_t memory_bytes; /* the program's limit, whose cgroup does not count what init copies */
};

enum mask_kind {
    MASK_HIDE,
    MASK_REPLACE,   /* with `content` */
    MASK_COPY,      /* overlayfs cannot copy up what has an owner or a group that is not mapped */
    MASK_READ_ONLY, /* a file that must never be copied up */
};

struct mask_entry {
    enum mask_kind kind;
    size_t overlay;   /* its position among the paths */
    const char *path; /* relative to that; beneath nothing that is hidden */
    struct bytes content;
};

struct mask {
    struct mask_entry *items;
    size_t count;
};

#define JAIL_STEP_OVERLAY "mount an overlay on"
#define JAIL_STEP_XATTR "keep an overlay's attributes in memory for"

/* The runner's side. Failures are -1 or false, with errno. */

/* For root: a detached mount of `dir`, in which what its owner has is `host_id`'s. */
int overlay_map_owner(int dir, unsigned host_id);
/* Before the run. `lowers` are from overlay_map_owner, or else the directories themselves. */
MUST_USE bool overlay_send(int socket, const struct mask *mask, const int lowers[], size_t count);
/* Once the program has started. */
MUST_USE bool overlay_receive_uppers(int socket, int uppers[], size_t count);
