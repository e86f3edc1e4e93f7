#include "state/audit_origin.h"

#include <errno.h>

#include "core/os/fd.h"
#include "state/audit_reader.h"

/* Leaves `text` without data if there is no such file. */
static bool read_if_there(const struct state *state, const char *name, struct buf *text)
{
    AUTO_FD int fd = state_open_to_read(state, name);
    if (fd < 0)
        return errno == ENOENT;
    buf_reserve(text, 0);
    return fd_read_all(fd, AUDIT_RECORD_MAX, text) || errno == EFBIG;
}

static bool take_checkpoint(struct pool *pool, struct bytes text, struct audit_origin *out)
{
    json_t *record = doc_keep(pool, audit_record_parse(text));
    if (!record_says(record, "event", "checkpoint") ||
        !audit_record_take_hash(record, &out->checkpoint_link) ||
        !audit_link_parse(doc_text(record, "pruned"), &out->after))
        return false;
    out->checkpoint = record;
    out->earlier = doc_text(record, "archive");
    return out->checkpoint_link.seq > out->after.seq;
}

static bool take_manifest(struct pool *pool, struct bytes text, struct audit_origin *out)
{
    const json_t *doc = doc_keep(pool, doc_parse(text, 1, &(struct error){0}));
    out->is_archive = true;
    out->state_id = doc_text(doc, "state_id");
    out->earlier = doc_text(doc, "earlier");
    return doc_is(doc, "archive") && audit_link_parse(doc_text(doc, "after"), &out->after) &&
           audit_link_parse(doc_text(doc, "last"), &out->last);
}

json_t *audit_archive_manifest(const struct audit_origin *archive)
{
    json_t *doc = doc_new("archive");
    put_text(doc, "state_id", archive->state_id);
    put_text(doc, "after", audit_link_format(&archive->after).text);
    put_text(doc, "last", audit_link_format(&archive->last).text);
    put_text(doc, "earlier", archive->earlier);
    return doc;
}

bool audit_origin_read(struct pool *pool, const struct state *state, struct audit_origin *out)
{
    AUTO_BUF struct buf checkpoint = {0};
    AUTO_BUF struct buf manifest = {0};
    *out = (struct audit_origin){audit_link_zero()};
    if (!read_if_there(state, AUDIT_CHECKPOINT, &checkpoint) ||
        !read_if_there(state, AUDIT_ARCHIVE_MANIFEST, &manifest))
        return false;
    if (checkpoint.data ? !take_checkpoint(pool, buf_bytes(&checkpoint), out)
                        : manifest.data && !take_manifest(pool, buf_bytes(&manifest), out))
        *out = (struct audit_origin){audit_link_zero(), .is_damaged = true,
                                     .is_archive = out->is_archive};
    return true;
}

bool audit_origin_require(struct pool *pool, const struct state *state, struct audit_origin *out,
                          struct error *err)
{
    if (!audit_origin_read(pool, state, out))
        return fail_errno(err, REASON_STATE, "cannot read the audit log in %s", state->path);
    return !out->is_damaged || fail(err, REASON_STATE,
                                    "%s: " AUDIT_CHECKPOINT " or " AUDIT_ARCHIVE_MANIFEST
                                    " is damaged; see PRUNING in sbx-audit(1)",
                                    state->path);
}
