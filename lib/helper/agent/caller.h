/* A thread of the program that waits for the monitor's answer. */
#pragma once

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <unistd.h>

#include "core/os/fd.h"

/* A read that meets the end of a mapping is short. Another thread can change what was read before
 * the kernel reads it, so no boundary may rest on this. */
static inline ssize_t caller_read(int proc_fd, const struct seccomp_notif *call, uint64_t address,
                                  void *out, size_t size)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%u/mem", call->pid);
    AUTO_FD int memory = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    return pread(memory, out, size, (off_t)address);
}
