#include "ops/audit/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "state/audit_access.h"
#include "state/audit_reader.h"

/* Only an empty directory changes hands, whatever someone has put under that name. */
static bool give_away(int fd, const struct stat *owner)
{
    struct stat info;
    return fstat(fd, &info) == 0 &&
           (geteuid() != 0 || info.st_uid != 0 || owner->st_uid == 0 || !dir_is_empty(fd, ".") ||
            fchown(fd, owner->st_uid, owner->st_gid) == 0);
}

bool archive_prepare(struct pool *pool, const char *top, const char *state_path, struct state *out,
                     struct error *err)
{
    struct state state;
    struct stat owner;
    if (!(state_path ? state_open_foreign : state_open)(pool, state_path, &state, err))
        return false;
    if (fstat(state.fd, &owner) != 0 || (geteuid() != 0 && geteuid() != owner.st_uid))
        return fail(err, REASON_STATE, "only its owner and root can prune %s", state.path);
    if (faccessat(state.fd, AUDIT_ARCHIVE_MANIFEST, F_OK, 0) == 0)
        return fail(err, REASON_BAD_INPUT, "%s is an archive, which cannot be pruned", state.path);
    const char *real = dirs_make(top, 0755) ? path_resolve(pool, top) : NULL;
    AUTO_FD int parent = real ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO_FD int fd = parent >= 0 ? dir_open(parent, state.id, 0700) : -1;
    AUTO_FD int readable = fd >= 0 ? openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (readable < 0 || !give_away(readable, &owner) || fsync(parent) != 0)
        return fail_errno(err, REASON_STATE, "--archive: cannot make %s/%s", top, state.id);
    *out = (struct state){fd_keep(pool, fd_take(&readable)), path_join(pool, real, state.id),
                          state.id};
    return true;
}

static bool cannot_write(const struct archive *archive, struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot write to the archive %s", archive->dir.path);
}

static bool write_manifest(const struct archive *archive)
{
    json_auto_t *doc = audit_archive_manifest(&archive->holds);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    return audit_replace_file(&archive->dir, AUDIT_ARCHIVE_MANIFEST, buf_bytes(&text),
                              archive->model);
}

static bool remove_uncommitted(const struct archive *archive)
{
    (void)unlinkat(archive->dir.fd, AUDIT_DRAFT, 0);
    struct audit_file segment = audit_segment(archive->holds.last.seq);
    while (audit_next_segment(&archive->dir, &segment))
        if (unlinkat(archive->dir.fd, segment.name, 0) != 0)
            return false;
    return errno == 0;
}

/* The manifest comes before the identity, so that it never passes for a state directory. */
static bool set_up(const struct archive *archive, const struct state *state)
{
    AUTO_BUF struct buf identity = {0};
    if (!write_manifest(archive) || !file_read(state->fd, STATE_IDENTITY, KIB, &identity) ||
        !audit_replace_file(&archive->dir, STATE_IDENTITY, buf_bytes(&identity), archive->model))
        return false;
    AUTO_FD int segments = state_open_to_read(&archive->dir, AUDIT_SEGMENTS);
    audit_copy_access(segments, archive->model);
    audit_copy_access(archive->dir.fd, archive->model);
    return remove_uncommitted(archive);
}

static bool check_place(const struct archive *archive, const struct audit_origin *origin,
                        struct error *err)
{
    const struct audit_origin *holds = &archive->holds;
    const int64_t seq = origin->after.seq;
    if (holds->after.seq <= seq &&
        (holds->last.seq > seq || audit_link_equal(&holds->last, &origin->after)))
        return true;
    return fail(err, REASON_BAD_INPUT,
                "--archive: %s holds the records %" PRId64 " to %" PRId64
                ", and the log, which begins at %" PRId64
                ", does not continue them; name the archive that was used last, or a new one",
                archive->dir.path, holds->after.seq + 1, holds->last.seq, seq + 1);
}

bool archive_open(struct pool *pool, const struct state *dir, const struct state *state,
                  const struct audit_origin *origin, struct archive *out, struct error *err)
{
    struct archive archive = {*dir, .model = state_open_to_read(state, AUDIT_LOG), .draft = -1};
    struct stat info;
    fd_keep(pool, archive.model);
    if (fstat(dir->fd, &info) != 0 || info.st_uid != geteuid() || !is_same_text(dir->id, state->id))
        return fail(err, REASON_STATE, "--archive: %s does not belong to the log's owner",
                    dir->path);
    /* Copies of a state directory have one id, and each its own lock. */
    const int lock = fd_keep(pool, state_open_file(dir, AUDIT_PRUNE_LOCK, O_RDONLY));
    if (lock < 0 || flock(lock, LOCK_EX) != 0)
        return cannot_write(&archive, err);
    if (!audit_origin_require(pool, dir, &archive.holds, err))
        return false;
    if (!archive.holds.is_archive && (faccessat(dir->fd, STATE_IDENTITY, F_OK, 0) == 0 ||
                                      audit_next_segment(dir, &(struct audit_file){""})))
        return fail(err, REASON_BAD_INPUT, "--archive: %s is in use, and has no %s", dir->path,
                    AUDIT_ARCHIVE_MANIFEST);
    if (!archive.holds.is_archive || archive.holds.last.seq == archive.holds.after.seq)
        archive.holds = (struct audit_origin){origin->after, origin->earlier, .is_archive = true,
                                              .state_id = state->id, .last = origin->after};
    if (!check_place(&archive, origin, err))
        return false;
    archive.name = archive.holds.last.seq;
    *out = archive;
    return set_up(out, state) || cannot_write(out, err);
}

static bool write_out(struct archive *archive)
{
    if (archive->draft < 0)
        archive->draft = audit_create_file(&archive->dir, AUDIT_DRAFT, archive->model);
    const bool ok = archive->draft >= 0 &&
                    fd_write_all(archive->draft, archive->unwritten.data, archive->unwritten.len);
    buf_resize(&archive->unwritten, 0);
    return ok;
}

static bool end_segment(struct archive *archive, int64_t seq)
{
    const bool ok = write_out(archive) &&
                    audit_commit_draft(&archive->dir, archive->draft, audit_segment(seq).name);
    fd_close(&archive->draft);
    archive->size = 0;
    archive->name = seq;
    return ok;
}

bool archive_add(struct archive *archive, struct bytes line, int64_t seq, struct error *err)
{
    if (archive->size >= AUDIT_SEGMENT_BYTES && seq > archive->name && !end_segment(archive, seq))
        return cannot_write(archive, err);
    buf_add(&archive->unwritten, line.data, line.len);
    buf_add_char(&archive->unwritten, '\n');
    archive->size += (off_t)line.len + 1;
    return archive->unwritten.len < 256 * KIB || write_out(archive) || cannot_write(archive, err);
}

bool archive_commit(struct archive *archive, const struct audit_link *last, struct error *err)
{
    if (last->seq <= archive->holds.last.seq)
        return true;
    if (last->seq > archive->name && !end_segment(archive, last->seq))
        return cannot_write(archive, err);
    archive->holds.last = *last;
    return write_manifest(archive) || cannot_write(archive, err);
}

void archive_close(struct archive *archive)
{
    if (!archive->dir.path)
        return;
    (void)remove_uncommitted(archive);
    fd_close(&archive->draft);
    buf_free(&archive->unwritten);
}
