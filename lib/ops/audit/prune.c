#include "ops/audit/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "ops/audit/archive.h"
#include "ops/audit/metrics.h"
#include "ops/audit/verify.h"
#include "state/audit_access.h"
#include "state/owner.h"
#include "state/run_record.h"

struct pruner {
    struct pool *pool;
    const struct prune_request *request;
    struct audit_origin origin;
    struct archive archive;
    struct audit_link head; /* later records may be those of a run that `active` lacks */
    json_t *active;         /* the digests of the runs that are not cleaned up */
    struct metrics *metrics;

    struct audit_link last; /* the last record that goes */
    bool is_last_current;   /* it was in audit.jsonl */
    bool is_copying;        /* false among the records that a killed prune has archived already */
    const char *held_by;
    int64_t output_until_ms;
    int64_t problems;
    bool is_damaged;
};

/* A warm sandbox or a template may last for ever, and nothing depends on its first record. */
static bool list_active(struct pruner *pruner, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct run_entries runs;
    if (!audit_read_head(pruner->request->state, &pruner->head, err) ||
        !run_list(&pool, pruner->request->state, &runs, err))
        return false;
    pruner->active = doc_keep(pruner->pool, json_object());
    for (size_t i = 0; i < runs.count; i++)
        if (!runs.items[i].is_warm && runs.items[i].contract_digest)
            put(pruner->active, runs.items[i].contract_digest, json_true());
    return true;
}

static bool stays(struct pruner *pruner, const json_t *record)
{
    const char *digest = doc_text(record, "contract_digest");
    if (record_number(record, "seq") > pruner->head.seq ||
        record_time(record, "time") >= pruner->request->before_ms)
        return true;
    if (!digest || !json_object_get(pruner->active, digest))
        return false;
    pruner->held_by = pool_strdup(pruner->pool, doc_text(record, "execution_id") ?: digest);
    return true;
}

/* Readers find the first record that stays by its number, so that must be in order. */
static bool judge(struct pruner *pruner, struct verifier *verifier, int64_t next_seq,
                  struct error *err)
{
    const bool is_clean_cut = verifier_head(verifier, &pruner->last) && next_seq > pruner->last.seq;
    const json_t *verdict = verifier_conclude(verifier);
    const json_t *problems = json_object_get(verdict, "problems");
    const json_t *first = json_array_get(problems, 0);
    pruner->problems =
        (int64_t)json_array_size(problems) + record_number(verdict, "problems_omitted");
    pruner->is_damaged = !is_clean_cut || (first && !pruner->request->accepts_damage);
    if (!is_clean_cut)
        return fail(err, REASON_STATE,
                    "%s was not pruned, since it is damaged at the very record where it would be "
                    "cut; see --verify, and give a shorter age",
                    pruner->request->state->path);
    return !pruner->is_damaged ||
           fail(err, REASON_STATE,
                "%s was not pruned, since that would hide damage from --verify (%s:%" PRId64
                ": %s); once you know the cause, add --accept-damage",
                pruner->request->state->path, doc_text(first, "file"), record_number(first, "line"),
                doc_text(first, "problem"));
}

static void take_record(struct pruner *pruner, struct tape *tape, struct bytes line,
                        const json_t *record)
{
    metrics_count(pruner->metrics, audit_record_scan(tape, line));
    if (record_says(record, "event", "output"))
        pruner->output_until_ms = MAX(pruner->output_until_ms, record_time(record, "expires_at"));
}

/* Verifies, counts and copies the records that go. */
static bool scan(struct pruner *pruner, struct error *err)
{
    CLEANUP(audit_reader_free) struct audit_reader reader = {pruner->request->state, -1};
    CLEANUP(tape_free) struct tape tape = {0};
    struct verifier *verifier = verifier_new(pruner->pool, &reader, &pruner->origin.after);
    for (struct bytes line;;) {
        if (!audit_reader_next(&reader, &line, err))
            return false;
        json_auto_t *record = line.data ? audit_record_parse(line) : NULL;
        if (!line.data || (record && stays(pruner, record)))
            return judge(pruner, verifier, record ? record_number(record, "seq") : INT64_MAX, err);
        pruner->is_copying |= audit_link_equal(&pruner->last, &pruner->archive.holds.last);
        if (pruner->is_copying && !archive_add(&pruner->archive, line, pruner->last.seq, err))
            return false;
        if (record) {
            take_record(pruner, &tape, line, record);
            pruner->is_last_current = reader.is_current;
        }
        verifier_take(verifier, line, record);
        (void)verifier_head(verifier, &pruner->last);
    }
}

/* What a killed prune left in the archive is read back, since it is not written again. */
static bool check_archived(struct pruner *pruner, struct error *err)
{
    const struct archive *archive = &pruner->archive;
    if (archive->holds.last.seq == pruner->origin.after.seq)
        return true;
    const struct audit_link *shared = pruner->is_copying ? &archive->holds.last : &pruner->last;
    const json_t *verdict =
        verify_from(pruner->pool, &archive->dir, &pruner->origin.after, shared, err);
    return verdict && (json_is_true(json_object_get(verdict, "ok")) ||
                       fail(err, REASON_BAD_INPUT,
                            "--archive: the records in %s after %" PRId64
                            " are not those of the log; name a new archive",
                            archive->dir.path, pruner->origin.after.seq));
}

static json_t *new_checkpoint(const struct pruner *pruner)
{
    json_t *record = doc_new("record");
    put_text(record, "event", "checkpoint");
    put_text(record, "tool", "sbx-audit");
    put(record, "execution_id", NULL);
    put(record, "tenant_id", NULL);
    put(record, "contract_digest", NULL);
    put_text(record, "user", owner_user_name(pruner->pool, owner_caller_uid()));
    put_text(record, "pruned", audit_link_format(&pruner->last).text);
    put_text(record, "archive", pruner->archive.dir.path);
    put_integer(record, "problems",
                pruner->problems + MAX(record_number(pruner->origin.checkpoint, "problems"), 0));
    put_time(record, "output_until", pruner->output_until_ms);
    put(record, "totals", metrics_save(pruner->metrics));
    return record;
}

/* Only a segment can be rewritten, so audit.jsonl becomes one if records of it go. */
static bool append_checkpoint(const struct pruner *pruner, json_t *record, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer writer;
    if (!audit_prepare(pruner->request->state, &record, 1, &writer, err))
        return false;
    writer.rotates |= pruner->is_last_current;
    writer.uses_reserve = true;
    (void)unlinkat(writer.state->fd, AUDIT_RESERVE, 0);
    return audit_commit(&writer, AUDIT_SYNCED, err);
}

static bool move_origin(const struct pruner *pruner, struct error *err)
{
    const struct state *state = pruner->request->state;
    json_auto_t *record = new_checkpoint(pruner);
    AUTO_BUF struct buf line = {0};
    if (!append_checkpoint(pruner, record, err))
        return false;
    doc_add_line(&line, record);
    return audit_replace_file(state, AUDIT_CHECKPOINT, buf_bytes(&line), pruner->archive.model) ||
           fail_errno(err, REASON_STATE, "cannot write %s/" AUDIT_CHECKPOINT, state->path);
}

/* sbx-reap finds the end of a dead runner's run by its offset, which must not move. */
static bool has_unreaped_end(const struct run_entries *runs, int64_t after_seq, int64_t last_seq)
{
    for (size_t i = 0; i < runs->count; i++) {
        const int64_t seq = record_number(runs->items[i].end, "seq");
        if (seq > after_seq && seq <= last_seq)
            return true;
    }
    return false;
}

static bool keep_rest(const struct state *state, const struct audit_reader *reader)
{
    AUTO_FD int fd = audit_create_file(state, AUDIT_DRAFT, reader->fd);
    off_t offset = audit_reader_tell(reader) + reader->is_mid_line;
    ssize_t count = fd < 0 ? -1 : 1;
    while (count > 0)
        count = sendfile(fd, reader->fd, &offset, AUDIT_SEGMENT_BYTES);
    return count == 0 && audit_commit_draft(state, fd, reader->file.name);
}

/* Readers pass over all that is before the origin, so removing it only frees the space. */
static bool remove_pruned(const struct state *state, int64_t seq, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    CLEANUP(audit_reader_free) struct audit_reader reader = {state, -1};
    struct audit_file segment = {""};
    struct run_entries runs;
    while (audit_next_segment(state, &segment) && audit_segment_seq(&segment) <= seq)
        if (unlinkat(state->fd, segment.name, 0) != 0)
            return fail_errno(err, REASON_STATE, "cannot remove %s/%s", state->path, segment.name);
    if (!audit_reader_open(&reader, err) || !run_list(&pool, state, &runs, err))
        return false;
    return reader.fd < 0 || reader.is_current || audit_reader_tell(&reader) == 0 ||
           has_unreaped_end(&runs, seq, audit_segment_seq(&reader.file)) ||
           keep_rest(state, &reader) ||
           fail_errno(err, REASON_STATE, "cannot rewrite %s/%s", state->path, reader.file.name);
}

static bool prune(struct pruner *pruner, struct error *err)
{
    const struct prune_request *request = pruner->request;
    const struct state *state = request->state;
    AUTO_FD int lock = state_open_file(state, AUDIT_PRUNE_LOCK, O_RDONLY);
    if (lock < 0 || flock(lock, LOCK_EX) != 0)
        return fail_errno(err, REASON_STATE, "cannot lock %s/" AUDIT_PRUNE_LOCK, state->path);
    if (!audit_origin_require(pruner->pool, state, &pruner->origin, err))
        return false;
    pruner->last = pruner->origin.after;
    pruner->metrics = metrics_new(pruner->pool, pruner->origin.checkpoint);
    pruner->output_until_ms = record_time(pruner->origin.checkpoint, "output_until");
    bool ok = archive_open(pruner->pool, request->archive, state, &pruner->origin, &pruner->archive,
                           err) &&
              list_active(pruner, err) && scan(pruner, err) &&
              (pruner->last.seq == pruner->origin.after.seq ||
               (check_archived(pruner, err) &&
                archive_commit(&pruner->archive, &pruner->last, err) && move_origin(pruner, err)));
    archive_close(&pruner->archive);
    ok = ok && remove_pruned(state, pruner->last.seq, err);
    (void)unlinkat(state->fd, AUDIT_DRAFT, 0);
    audit_reserve_space(state);
    return ok;
}

json_t *prune_log(struct pool *pool, const struct prune_request *request, bool *is_damaged,
                  struct error *err)
{
    struct pruner pruner = {pool, request};
    const bool ok = prune(&pruner, err);
    *is_damaged = pruner.is_damaged;
    if (!ok)
        return NULL;
    json_t *doc = doc_keep(pool, doc_new("pruned"));
    put_integer(doc, "records", pruner.last.seq - pruner.origin.after.seq);
    put_text(doc, "archive", request->archive->path);
    put_text(doc, "held_by", pruner.held_by);
    return doc;
}
