/* What execve would have made of the run's arguments and environment. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/preload/glue.h"

/* The kernel takes the whole layout or none of it. */
static struct prctl_mm_map layout;

void command_line_prepare(void)
{
    __u64 *const fields[] = {
        [26] = &layout.start_code, [27] = &layout.end_code, [28] = &layout.start_stack,
        [45] = &layout.start_data, [46] = &layout.end_data, [47] = &layout.start_brk,
    };
    char text[2048];
    const char *at =
        file_read_text(AT_FDCWD, "/proc/self/stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (size_t field = 3; at && field < LEN(fields) && (at = strchr(at, ' ')); field++)
        for (at++; fields[field] && *at >= '0' && *at <= '9'; at++)
            *fields[field] = *fields[field] * 10 + (__u64)(*at - '0');
}

static size_t size_of(const struct strings *list)
{
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + 1;
    return size;
}

void command_line_replace(const struct strings *argv, const struct strings *env)
{
    char **variables = calloc(1, (env->count + 1) * sizeof(char *) + size_of(argv) + size_of(env));
    if (!variables)
        preload_fail("cannot start the program: out of memory");
    char *at = (char *)(variables + env->count + 1);
    layout.arg_start = (uintptr_t)at;
    for (size_t i = 0; i < argv->count; i++)
        at = stpcpy(at, argv->items[i]) + 1;
    layout.arg_end = layout.env_start = (uintptr_t)at;
    for (size_t i = 0; i < env->count; i++) {
        variables[i] = at;
        at = stpcpy(at, env->items[i]) + 1;
    }
    layout.env_end = (uintptr_t)at;
    environ = variables;
    layout.brk = (__u64)syscall(SYS_brk, 0);
    layout.exe_fd = (__u32)-1;
    /* gVisor lacks it, as does a kernel without CONFIG_CHECKPOINT_RESTORE. */
    (void)prctl(PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout, 0UL);
}
