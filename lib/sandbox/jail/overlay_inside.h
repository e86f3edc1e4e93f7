/* Private to this directory: init's part in the overlays. Nothing here allocates. */
#pragma once

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "sandbox/jail/overlay.h"

/* The mask travels in a memfd, as these. The path and its NUL follow each, and then the content. */
struct mask_record {
    enum mask_kind kind;
    size_t overlay;
    size_t path_size;
    size_t content_len;
};

struct overlay_mounts {
    int lowers[OVERLAYS_MAX];
    dev_t devices[OVERLAYS_MAX]; /* that each overlay's directories have */
    size_t count;                /* of those that are mounted */
    int64_t memory_bytes;
};

struct inside;

/* overlay_mount.c: two of init's steps. */
bool overlays_open_sources(struct inside *inside);
bool overlays_mount(struct inside *inside);

/* overlay_mask.c */
bool mask_take_entry(struct bytes *rest, struct mask_entry *entry);
bool mask_write_entry(int lower, int layer, const struct mask_entry *entry);
/* Gives `to` the mode and the times of `from`. */
bool mask_copy_attributes(int from, int to);

#ifdef SYS_rename
#define RENAME_CALL SYS_rename
#else
#define RENAME_CALL SYS_renameat /* the architecture has no call without directories */
#endif

/* overlay_rename.c: makes it so that overlayfs can do this call, if it renames a directory.
 * Returns 0 if the call may go on, and otherwise its errno. */
int overlay_prepare_rename(const struct overlay_mounts *mounts, int proc_fd,
                           const struct seccomp_notif *call);
