/* Keeps a program's inputs as they were given. Their mode refuses writes, and the monitor refuses
 * the calls of sandbox/jail/file_calls.h. A program can race the monitor or hide from it, and there
 * may be none, so the inputs are also compared at the end. */
#pragma once

#include <linux/seccomp.h>
#include <sys/stat.h>

#include "core/base/list.h"

struct kept_input {
    const char *path;
    struct stat info;
};

struct kept_inputs {
    struct kept_input *items;
    size_t count;
};

/* Once all are written and have their paths. False with errno set. */
MUST_USE bool inputs_note(struct kept_inputs *inputs, int disk_fd);
/* The errno that the call gets for naming an input, or 0. */
int inputs_refusal(const struct kept_inputs *inputs, int proc_fd, const struct seccomp_notif *call);
bool inputs_have_changed(const struct kept_inputs *inputs, int disk_fd);
