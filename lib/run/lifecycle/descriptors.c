#include "run/lifecycle/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "sandbox/wire/tunnel.h"
#include "sandbox/workspace/files.h"

/* Measured peaks, with a margin. */
enum { FOR_RUN = 32, FOR_PROXY = 8, FOR_WARM_SANDBOX = 12 };
/* For what one run at a time may need on top: the walk of a deep workspace. */
enum { SHARED = FILES_DEPTH_MAX };

int64_t descriptors_for_run(enum tier tier, const json_t *doc)
{
    if (!doc_is(doc, "contract"))
        return 0;
    const bool has_proxy = !is_same_text(doc_text(doc, "network"), "deny") ||
                           json_array_size(json_object_get(doc, "install")) > 0;
    return FOR_RUN + (!has_proxy ? 0 : tier == TIER_POD ? FOR_PROXY + TUNNEL_STREAMS : FOR_PROXY);
}

static int64_t count_open(void)
{
    int64_t count = 0;
    for (AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, "/proc/self/fd"); dir && dir_next(dir);)
        count++;
    return count;
}

int64_t descriptors_available(int64_t jobs, int64_t warm_count)
{
    struct rlimit limit;
    if (jobs == 1 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return INT32_MAX;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int64_t)MIN(limit.rlim_cur, INT32_MAX) - count_open() - SHARED -
           warm_count * FOR_WARM_SANDBOX;
}
