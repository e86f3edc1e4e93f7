/* The program as it arrives: its files, its arguments and its environment. */
#pragma once

#include <limits.h>
#include <time.h>

#include "helper/agent/inputs.h"
#include "sandbox/jail/jail.h"
#include "sandbox/wire/link.h"

struct delivered_dir {
    const char *path;
    mode_t mode;
    struct timespec time;
};

struct delivery {
    struct pool pool;
    struct strings argv;
    struct strings env;
    int disk_fd;
    struct timespec time; /* one for all files, so that make(1) does not depend on their order */
    struct {
        struct delivered_dir *items;
        size_t count;
    } dirs; /* which get their modes and times once they are filled */
    struct kept_inputs inputs;

    char path[FILES_PATH_MAX + 1]; /* of the file that is being written */
    struct wire_file head;
    int file;
    char link_text[PATH_MAX];
    int64_t bytes_left;
    bool has_links; /* and so takes no more files or directories */
};

/* These fail with errno set; to EPROTO, for a frame that is out of place. */
MUST_USE bool delivery_open(struct delivery *delivery);
MUST_USE bool delivery_take(struct delivery *delivery, struct frame *frame);
MUST_USE bool delivery_finish(struct delivery *delivery);

/* Whether there is a command, and no file is unfinished. */
bool delivery_is_whole(const struct delivery *delivery);
/* Makes way for a second command, whose files join those that are there. */
void delivery_restart(struct delivery *delivery);
