#include "ops/audit/verify.h"

#include <inttypes.h>
#include <string.h>

#include "state/audit_origin.h"

enum { PROBLEMS_KEPT_MAX = 100 };

/* Records that are missing where they belong. They may yet turn up elsewhere. */
struct gap {
    int64_t first;
    int64_t last;
    int64_t missing;
    json_t *problem;
};

struct verifier {
    struct pool *pool;
    const struct audit_reader *reader;
    const struct audit_link *kept;
    const struct audit_origin *origin; /* or NULL */
    bool has_checkpoint;               /* the chain holds the origin's */
    struct audit_link head;            /* the furthest record so far */
    bool is_head_sound;                /* if not, the next record is not blamed for its link */
    int64_t previous_seq;
    int64_t records;
    json_t *problems;
    int64_t omitted;
    struct gap gaps[PROBLEMS_KEPT_MAX];
    size_t gap_count;
    json_t *crashes;
    int64_t crashes_omitted;
    /* The lines since the last record. They are problems until the chain proves whole. */
    struct unfinished {
        size_t listed; /* the last of `problems` */
        int64_t omitted;
    } unfinished;
};

/* At the line last read. NULL once there are too many to keep. */
static json_t *report(struct verifier *verifier, const char *kind, int64_t seq, const char *message)
{
    if (json_array_size(verifier->problems) == PROBLEMS_KEPT_MAX) {
        verifier->omitted++;
        return NULL;
    }
    json_t *problem = append_object(verifier->problems);
    put_text(problem, "problem", kind);
    put_text(problem, "file", verifier->reader->file.name);
    put_integer(problem, "line", verifier->reader->line);
    put_measure(problem, "seq", seq);
    put_text(problem, "message", message);
    return problem;
}

static void report_gap(struct verifier *verifier, int64_t first, int64_t last)
{
    json_t *problem = report(verifier, "removed", first, "");
    if (problem)
        verifier->gaps[verifier->gap_count++] =
            (struct gap){first, last, last - first + 1, problem};
}

static void report_out_of_order(struct verifier *verifier, int64_t seq)
{
    struct gap *gap = verifier->gaps;
    const struct gap *end = gap + verifier->gap_count;
    while (gap < end && (seq < gap->first || seq > gap->last || gap->missing == 0))
        gap++;
    if (gap < end)
        gap->missing--;
    if (seq != verifier->previous_seq + 1)
        report(verifier, gap < end ? "reordered" : "repeated", seq,
               gap < end ? "this record belongs earlier" : "the log has passed this number");
}

static void describe_gaps(struct verifier *verifier)
{
    for (const struct gap *gap = verifier->gaps; gap < verifier->gaps + verifier->gap_count;
         gap++) {
        put_text(gap->problem, "message",
                 pool_printf(verifier->pool,
                             "%" PRId64 " of the records %" PRId64 " to %" PRId64
                             " should come before this line, and are not in the log",
                             gap->missing, gap->first, gap->last));
        for (size_t i = 0; gap->missing == 0 && i < json_array_size(verifier->problems); i++)
            if (json_array_get(verifier->problems, i) == gap->problem) {
                json_array_remove(verifier->problems, i);
                break;
            }
    }
}

static void report_torn(struct verifier *verifier, struct bytes line)
{
    const bool is_listed = report(verifier, "torn", -1, "this line is not a whole record");
    if (!audit_line_is_unfinished(line))
        verifier->unfinished = (struct unfinished){0};
    else if (is_listed)
        verifier->unfinished.listed++;
    else
        verifier->unfinished.omitted++;
}

/* No record is missing where the unfinished lines are, so they are no more than crashes. */
static void count_as_crashes(struct verifier *verifier)
{
    const size_t first = json_array_size(verifier->problems) - verifier->unfinished.listed;
    for (; verifier->unfinished.listed > 0; verifier->unfinished.listed--) {
        json_t *torn = json_array_get(verifier->problems, first);
        if (json_array_size(verifier->crashes) < PROBLEMS_KEPT_MAX)
            json_array_append_new(verifier->crashes,
                                  json_pack("{sOsO}", "file", json_object_get(torn, "file"), "line",
                                            json_object_get(torn, "line")));
        else
            verifier->crashes_omitted++;
        json_array_remove(verifier->problems, first);
    }
    verifier->omitted -= verifier->unfinished.omitted;
    verifier->crashes_omitted += verifier->unfinished.omitted;
    verifier->unfinished.omitted = 0;
}

static void report_rewritten(struct verifier *verifier, int64_t seq)
{
    report(verifier, "rewritten", seq,
           "this is not the record that the given head names, so the log is another");
}

static void check_place(struct verifier *verifier, const struct audit_link *link, const char *prev)
{
    if (link->seq <= verifier->head.seq) {
        report_out_of_order(verifier, link->seq);
        return;
    }
    const bool is_linked = strcmp(prev, verifier->head.hash.hex) == 0;
    if (link->seq > verifier->head.seq + 1)
        report_gap(verifier, verifier->head.seq + 1, link->seq - 1);
    else if (!is_linked && verifier->records == 1 && verifier->kept &&
             audit_link_equal(verifier->kept, &verifier->head))
        report_rewritten(verifier, verifier->head.seq);
    else if (verifier->is_head_sound && !is_linked)
        report(verifier, "edited", link->seq,
               "this record does not link to the one before: one of the two was written anew");
    else if (verifier->is_head_sound)
        count_as_crashes(verifier);
    verifier->head = *link;
    verifier->is_head_sound = true;
}

static void check_record(struct verifier *verifier, json_t *record)
{
    struct audit_link link;
    verifier->records++;
    if (audit_record_take_hash(record, &link)) {
        check_place(verifier, &link, doc_text(record, "prev"));
    } else { /* its seq may be what was changed */
        link.seq = ++verifier->head.seq;
        verifier->is_head_sound = false;
        report(verifier, "edited", link.seq, "this record is not what its hash was made from");
    }
    verifier->unfinished = (struct unfinished){0};
    verifier->previous_seq = link.seq;
    if (verifier->kept && verifier->kept->seq == link.seq &&
        strcmp(verifier->kept->hash.hex, link.hash.hex) != 0)
        report_rewritten(verifier, link.seq);
    if (verifier->origin && audit_link_equal(&verifier->origin->checkpoint_link, &link))
        verifier->has_checkpoint = true;
}

struct verifier *verifier_new(struct pool *pool, const struct audit_reader *reader,
                              const struct audit_link *after)
{
    struct verifier *verifier = pool_alloc(pool, 1, sizeof *verifier);
    *verifier = (struct verifier){pool, reader, .head = *after, .is_head_sound = true};
    verifier->problems = doc_keep(pool, json_array());
    verifier->crashes = doc_keep(pool, json_array());
    return verifier;
}

void verifier_take(struct verifier *verifier, struct bytes line, json_t *record)
{
    if (record)
        check_record(verifier, record);
    else
        report_torn(verifier, line);
}

bool verifier_head(const struct verifier *verifier, struct audit_link *out)
{
    *out = verifier->head;
    return verifier->is_head_sound;
}

static void report_in(struct verifier *verifier, const char *file, const char *kind, int64_t seq,
                      const char *message)
{
    json_t *problem = report(verifier, kind, seq, message);
    if (problem) {
        put_text(problem, "file", file);
        put_integer(problem, "line", 1);
    }
}

/* Only a checkpoint that is in the chain excuses the records before it. */
static void check_origin(struct verifier *verifier, const struct audit_origin *origin)
{
    const char *file = origin->is_archive ? AUDIT_ARCHIVE_MANIFEST : AUDIT_CHECKPOINT;
    if (origin->is_damaged)
        report_in(verifier, file, "edited", -1, "this file does not say where the log begins");
    else if (origin->checkpoint && !verifier->has_checkpoint)
        report_in(verifier, file, "removed", origin->checkpoint_link.seq,
                  "the log does not hold this checkpoint, so nothing explains where it begins");
    else if (origin->is_archive && !audit_link_equal(&origin->last, &verifier->head))
        report_in(verifier, file, origin->last.seq > verifier->head.seq ? "truncated" : "rewritten",
                  origin->last.seq, "the archive does not end with the record that this names");
}

json_t *verifier_conclude(struct verifier *verifier)
{
    if (verifier->kept && verifier->kept->seq > verifier->head.seq)
        report(verifier, "truncated", verifier->head.seq + 1,
               pool_printf(verifier->pool,
                           "the log ends here, but the given head names record %" PRId64,
                           verifier->kept->seq));
    else
        count_as_crashes(verifier);
    describe_gaps(verifier);
    if (verifier->origin)
        check_origin(verifier, verifier->origin);
    json_t *doc = doc_keep(verifier->pool, doc_new("verification"));
    put(doc, "ok",
        json_boolean(json_array_size(verifier->problems) == 0 && verifier->omitted == 0));
    put_integer(doc, "records", verifier->records);
    put_text(doc, "head", audit_link_format(&verifier->head).text);
    put(doc, "problems", json_incref(verifier->problems));
    put_integer(doc, "problems_omitted", verifier->omitted);
    put(doc, "crashes", json_incref(verifier->crashes));
    put_integer(doc, "crashes_omitted", verifier->crashes_omitted);
    return doc;
}

static json_t *walk(struct verifier *verifier, struct audit_reader *reader, struct error *err)
{
    audit_reader_seek(reader, verifier->head.seq);
    for (struct bytes line; audit_reader_next(reader, &line, err);) {
        if (!line.data)
            return verifier_conclude(verifier);
        json_auto_t *record = audit_record_parse(line);
        verifier_take(verifier, line, record);
    }
    return NULL;
}

json_t *verify_from(struct pool *pool, const struct state *state, const struct audit_link *after,
                    const struct audit_link *kept, struct error *err)
{
    CLEANUP(audit_reader_free) struct audit_reader reader = {state, -1};
    struct verifier *verifier = verifier_new(pool, &reader, after);
    verifier->kept = kept;
    return walk(verifier, &reader, err);
}

json_t *verify_log(struct pool *pool, const struct state *state, const struct audit_link *kept,
                   struct error *err)
{
    CLEANUP(audit_reader_free) struct audit_reader reader = {state, -1};
    struct audit_origin origin;
    if (!audit_origin_read(pool, state, &origin)) {
        error_set_errno(err, REASON_STATE, "cannot read the audit log in %s", state->path);
        return NULL;
    }
    const bool is_pruned = kept && kept->seq > 0 && kept->seq <= origin.after.seq;
    struct verifier *verifier = verifier_new(pool, &reader, is_pruned ? kept : &origin.after);
    verifier->kept = kept;
    verifier->origin = &origin;
    json_t *doc = walk(verifier, &reader, err);
    if (doc) {
        put_integer(doc, "pruned", origin.after.seq);
        put_integer(doc, "pruned_problems", MAX(record_number(origin.checkpoint, "problems"), 0));
    }
    return doc;
}
