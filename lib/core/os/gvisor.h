/* Whether the kernel is gVisor. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/utsname.h>

/* It always gives this build stamp, which no container or program can set. A Linux that had it
 * would be years too old for Kubernetes. */
static inline bool kernel_is_gvisor(void)
{
    struct utsname kernel;
    return uname(&kernel) == 0 &&
           strcmp(kernel.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") == 0;
}
