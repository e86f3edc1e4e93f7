#include "run/supervise/stdio_plan.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/os/fd.h"

static bool is_null_device(const struct stat *info)
{
    return S_ISCHR(info->st_mode) && info->st_rdev == makedev(1, 3);
}

static bool is_one_place(int output, int errors)
{
    struct stat first;
    struct stat second;
    return output >= 0 && fstat(output, &first) == 0 && fstat(errors, &second) == 0 &&
           stat_is_same_file(&first, &second) && !is_null_device(&first);
}

/* Input that is known in full can be a file, which has a size and can be mapped. */
static bool plan_input(struct job *job, int relayed, struct error *err)
{
    const struct bytes given = job->request.standard_input;
    struct stat info;
    if (relayed >= 0 && fstat(relayed, &info) != 0)
        return true;
    if (relayed < 0 || is_null_device(&info)) {
        job->resources.stdin_file = given;
        return true;
    }
    if (!S_ISREG(info.st_mode) || info.st_size > FILES_BYTES_MAX)
        return true;
    AUTO_BUF struct buf all = {0};
    buf_add(&all, given.data, given.len);
    if (!fd_read_all(relayed, given.len + FILES_BYTES_MAX, &all))
        return fail_errno(err, REASON_BAD_INPUT, "cannot read the standard input");
    job->resources.stdin_file = buf_keep(&all, job->pool);
    return true;
}

bool stdio_plan(struct job *job, const struct relay *relay, struct error *err)
{
    job->result->has_merged_output = job->resources.merges_output =
        is_one_place(relay->output, relay->errors);
    job->resources.has_terminal = relay->has_terminal;
    return plan_input(job, relay->input, err);
}
