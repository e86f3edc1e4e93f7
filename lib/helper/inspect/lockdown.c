/* After this, the process can compute, use the descriptors that it has or is sent, and exit. */
#include <fcntl.h>

#include "helper/common/lockdown.h"
#include "helper/inspect/protocol.h"

/* None opens anything. */
static const struct allowed_call calls[] = {
    {SCMP_SYS(read)},
    {SCMP_SYS(pread64)},
    {SCMP_SYS(write)},
    {SCMP_SYS(lseek)},
    {SCMP_SYS(ftruncate)},
    {SCMP_SYS(fstat)},
    {SCMP_SYS(close)},
    {SCMP_SYS(recvmsg)},
    {SCMP_SYS(sendmsg)},
    {SCMP_SYS(brk)},
    {SCMP_SYS(mmap)},
    {SCMP_SYS(munmap)},
    {SCMP_SYS(mremap)},
    {SCMP_SYS(madvise)},
    {SCMP_SYS(futex)},
    {SCMP_SYS(exit_group)},
    /* glibc's fstat. A filter cannot see that its path is empty, so this can tell whether a file
     * is there, though nothing of what it holds. */
    {SCMP_SYS(newfstatat), 3, UINT64_MAX, AT_EMPTY_PATH},
};

bool inspector_lock_down(int64_t file_bytes_max, int64_t cpu_ms, struct error *err)
{
    const struct resource_limit limits[] = {
        {RLIMIT_CORE, 0},
        {RLIMIT_FSIZE, (rlim_t)file_bytes_max},
        {RLIMIT_CPU, (rlim_t)cpu_ms / 1000 + 1},
        {RLIMIT_NOFILE, 32},
        {RLIMIT_AS, 512 * MIB},
    };
    const struct lockdown lockdown = {limits, LEN(limits), calls, LEN(calls),
                                      .dies_with_parent = true};
    return lockdown_apply(&lockdown, err);
}
