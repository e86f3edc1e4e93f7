/* sbx-inspect's side of protocol.h. */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "contract/policy/egress.h"
#include "core/base/build_id.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "helper/common/lockdown.h"
#include "helper/inspect/examine.h"

#define SETUP_BYTES_MAX (16 * MIB)

/* With these it can compute, use the descriptors that it has or is sent, and exit. */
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

static bool read_setup(struct pool *pool, struct examiner *examiner, int64_t *timeout_ms,
                       struct error *err)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    AUTO_BUF struct buf text = {0};
    if (!fd_read_all(STDIN_FILENO, SETUP_BYTES_MAX, &text))
        return fail_errno(err, REASON_ISOLATION, "cannot read its set-up");
    const struct node root = {doc_keep(pool, doc_parse(buf_bytes(&text), 1, err))};
    if (!build_id_check(doc_text(root.value, "build_id"), err))
        return false;
    struct data_loss_policy data_loss = {0};
    if (!data_loss_policy_read(pool, FIELD(&root, "data_loss"), &data_loss, err))
        return false;
    examiner->secrets = data_loss.table;
    return read_strings(FIELD(&root, "credentials"), pool, &examiner->credentials, err) &&
           read_quantity(FIELD(&root, "max_expanded_bytes"), &any, &examiner->max_expanded_bytes,
                         err) &&
           read_quantity(FIELD(&root, "max_expansion_ratio"), &any, &examiner->max_expansion_ratio,
                         err) &&
           read_quantity(FIELD(&root, "timeout"), &any, timeout_ms, err);
}

static bool answer_next(const struct examiner *examiner)
{
    struct packet packet;
    AUTO_FD int fd = -1;
    (void)packet_receive(INSPECT_SOCKET_FD, 0, &packet, &fd);
    if (packet.type != INSPECT_FILE || fd < 0)
        return false;
    packet.payload[MIN(packet.len, sizeof packet.payload - 1)] = '\0';
    const struct file_verdict verdict = examine(examiner, fd, packet.payload);
    return packet_send(INSPECT_SOCKET_FD, INSPECT_VERDICT,
                       (struct bytes){(const char *)&verdict, sizeof verdict}, -1);
}

bool inspector_serve(struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct examiner examiner = {0};
    int64_t timeout_ms = 0;
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* for libarchive, which gives names in the locale's */
    if (!lockdown_begin(INSPECT_SOCKET_FD, err) ||
        !read_setup(&pool, &examiner, &timeout_ms, err) || !examiner_open(&examiner, err))
        return false;
    close(STDIN_FILENO);
    if (!inspector_lock_down(examiner.max_expanded_bytes, timeout_ms, err))
        return false;
    (void)packet_send(INSPECT_SOCKET_FD, INSPECT_READY, bytes_of(""), -1);
    while (answer_next(&examiner))
        continue;
    return true;
}
