#include "ops/audit/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/json/canonical.h"
#include "state/audit_reader.h"

enum { PROBLEMS_KEPT_MAX = 100 };

/* Records that are missing where they belong. They may yet turn up elsewhere. */
struct gap {
    int64_t first;
    int64_t last;
    int64_t missing;
    json_t *problem;
};

struct check {
    struct pool *pool;
    struct audit_reader reader;
    const struct audit_link *kept;
    struct audit_link head; /* the furthest record so far */
    bool is_head_sound;     /* if not, the next record is not blamed for its link */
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

void head_add(struct buf *out, const struct audit_link *head)
{
    buf_printf(out, "%" PRId64 ":%s", head->seq, head->hash.hex);
}

bool head_parse(const char *text, struct audit_link *out, struct error *err)
{
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 16 || text[digits] != ':' || !is_sha256_hex(text + digits + 1))
        return fail(err, REASON_BAD_INPUT,
                    "\"%.100s\" is not a head; give what sbx-audit --head printed", text);
    out->seq = strtoll(text, NULL, 10);
    memcpy(out->hash.hex, text + digits + 1, sizeof out->hash.hex);
    return true;
}

/* At the line last read. NULL once there are too many to keep. */
static json_t *report(struct check *check, const char *kind, int64_t seq, const char *message)
{
    if (json_array_size(check->problems) == PROBLEMS_KEPT_MAX) {
        check->omitted++;
        return NULL;
    }
    json_t *problem = append_object(check->problems);
    put_text(problem, "problem", kind);
    put_text(problem, "file", check->reader.file);
    put_integer(problem, "line", check->reader.line);
    put_measure(problem, "seq", seq);
    put_text(problem, "message", message);
    return problem;
}

static void note_gap(struct check *check, int64_t first, int64_t last)
{
    json_t *problem = report(check, "removed", first, "");
    if (problem)
        check->gaps[check->gap_count++] = (struct gap){first, last, last - first + 1, problem};
}

static void note_straggler(struct check *check, int64_t seq)
{
    struct gap *gap = check->gaps;
    const struct gap *end = gap + check->gap_count;
    while (gap < end && (seq < gap->first || seq > gap->last || gap->missing == 0))
        gap++;
    if (gap < end)
        gap->missing--;
    if (seq != check->previous_seq + 1)
        report(check, gap < end ? "reordered" : "repeated", seq,
               gap < end ? "this record belongs earlier" : "the log has passed this number");
}

static void settle_gaps(struct check *check)
{
    for (const struct gap *gap = check->gaps; gap < check->gaps + check->gap_count; gap++) {
        put_text(gap->problem, "message",
                 pool_printf(check->pool,
                             "%" PRId64 " of the records %" PRId64 " to %" PRId64
                             " should come before this line, and are not in the log",
                             gap->missing, gap->first, gap->last));
        for (size_t i = 0; gap->missing == 0 && i < json_array_size(check->problems); i++)
            if (json_array_get(check->problems, i) == gap->problem) {
                json_array_remove(check->problems, i);
                break;
            }
    }
}

static void note_torn(struct check *check, struct bytes line)
{
    const bool is_listed = report(check, "torn", -1, "this line is not a whole record");
    if (!audit_line_is_unfinished(line))
        check->unfinished = (struct unfinished){0};
    else if (is_listed)
        check->unfinished.listed++;
    else
        check->unfinished.omitted++;
}

/* No record is missing where the unfinished lines are, so they are no more than crashes. */
static void excuse_unfinished(struct check *check)
{
    const size_t first = json_array_size(check->problems) - check->unfinished.listed;
    for (; check->unfinished.listed > 0; check->unfinished.listed--) {
        json_t *torn = json_array_get(check->problems, first);
        if (json_array_size(check->crashes) < PROBLEMS_KEPT_MAX)
            json_array_append_new(check->crashes,
                                  json_pack("{sOsO}", "file", json_object_get(torn, "file"), "line",
                                            json_object_get(torn, "line")));
        else
            check->crashes_omitted++;
        json_array_remove(check->problems, first);
    }
    check->omitted -= check->unfinished.omitted;
    check->crashes_omitted += check->unfinished.omitted;
    check->unfinished.omitted = 0;
}

static void check_place(struct check *check, const struct audit_link *link, const char *prev)
{
    if (link->seq <= check->head.seq) {
        note_straggler(check, link->seq);
        return;
    }
    if (link->seq > check->head.seq + 1)
        note_gap(check, check->head.seq + 1, link->seq - 1);
    else if (check->is_head_sound && strcmp(prev, check->head.hash.hex) != 0)
        report(check, "edited", link->seq,
               "this record does not link to the one before: one of the two was written anew");
    else if (check->is_head_sound)
        excuse_unfinished(check);
    check->head = *link;
    check->is_head_sound = true;
}

static void check_record(struct check *check, json_t *record)
{
    struct audit_link link = {record_number(record, "seq")};
    memcpy(link.hash.hex, doc_text(record, "hash"), sizeof link.hash.hex);
    json_object_del(record, "hash");
    check->records++;

    struct sha256 actual;
    if (canonical_sha256(record, &actual, &(struct error){0}) &&
        strcmp(actual.hex, link.hash.hex) == 0) {
        check_place(check, &link, doc_text(record, "prev"));
    } else { /* its seq may be what was changed */
        link.seq = ++check->head.seq;
        check->is_head_sound = false;
        report(check, "edited", link.seq, "this record is not what its hash was made from");
    }
    check->unfinished = (struct unfinished){0};
    check->previous_seq = link.seq;
    if (check->kept && check->kept->seq == link.seq &&
        strcmp(check->kept->hash.hex, link.hash.hex) != 0)
        report(check, "rewritten", link.seq,
               "this is not the record that the given head names, so the log is another");
}

static json_t *conclude(struct check *check)
{
    if (check->kept && check->kept->seq > check->head.seq)
        report(check, "truncated", check->head.seq + 1,
               pool_printf(check->pool,
                           "the log ends here, but the given head names record %" PRId64,
                           check->kept->seq));
    else
        excuse_unfinished(check);
    settle_gaps(check);
    AUTO_BUF struct buf head = {0};
    head_add(&head, &check->head);
    json_t *doc = doc_keep(check->pool, doc_new("verification"));
    put(doc, "ok", json_boolean(json_array_size(check->problems) == 0 && check->omitted == 0));
    put_integer(doc, "records", check->records);
    put_text(doc, "head", buf_text(&head));
    put(doc, "problems", json_incref(check->problems));
    put_integer(doc, "problems_omitted", check->omitted);
    put(doc, "crashes", json_incref(check->crashes));
    put_integer(doc, "crashes_omitted", check->crashes_omitted);
    return doc;
}

json_t *verify_log(struct pool *pool, const struct state *state, const struct audit_link *kept,
                   struct error *err)
{
    struct check check = {pool, {state, -1}, kept, .is_head_sound = true};
    check.problems = doc_keep(pool, json_array());
    check.crashes = doc_keep(pool, json_array());
    memset(check.head.hash.hex, '0', SHA256_HEX_LEN);
    struct bytes line;
    bool ok;
    while ((ok = audit_reader_next(&check.reader, &line, err)) && line.data) {
        json_auto_t *record = audit_record_parse(line);
        if (record)
            check_record(&check, record);
        else
            note_torn(&check, line);
    }
    audit_reader_free(&check.reader);
    return ok ? conclude(&check) : NULL;
}
