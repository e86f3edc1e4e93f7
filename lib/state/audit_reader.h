/* Reads the audit log a line at a time and in bounded memory, while others append to it, rotate it
 * and prune it. Records that were pruned before the reader got to them come from the archive. */
#pragma once

#include "core/json/tape.h"
#include "state/audit.h"

/* Set `state` and an `fd` of -1, and leave the rest zero. It then starts at the oldest record that
 * is not pruned, unless audit_reader_seek names another. */
struct audit_reader {
    const struct state *state;
    int fd;
    struct audit_file file; /* with `line`, the place of the last line read */
    int64_t line;           /* from 1 */
    bool is_archived;       /* the file is not in `state`, but in an archive of it */
    bool is_current;        /* the file was audit.jsonl when it was opened */

    bool has_begun;
    int64_t passed_seq; /* the last record before this file, or before those wanted of it */
    off_t offset;
    off_t size; /* as far as writers have finished */
    struct buf text;
    size_t taken;     /* of `text` */
    bool is_overlong; /* the start of this line was dropped */
    bool is_mid_line; /* the last line had no end yet, so the next byte is that */
    bool may_grow;    /* without the writers' lock, a line that has no end may yet get one */
};

/* The next record will be the one after `seq`. */
void audit_reader_seek(struct audit_reader *reader, int64_t seq);
void audit_reader_free(struct audit_reader *reader);

/* Opens the next file, as audit_reader_next does by itself. `fd` is -1 if there is none yet. */
MUST_USE bool audit_reader_open(struct audit_reader *reader, struct error *err);

/* `line` is valid until the next call, and empty if it was too long for a record. Its data is NULL
 * at the end of the log; a later call finds what has been added since. */
MUST_USE bool audit_reader_next(struct audit_reader *reader, struct bytes *line, struct error *err);

/* Where in its file the next line begins. */
off_t audit_reader_tell(const struct audit_reader *reader);

/* The seq that a segment is named by. */
int64_t audit_segment_seq(const struct audit_file *segment);
/* Moves `segment` on to the next in order. False if there is none, with errno 0. */
bool audit_next_segment(const struct state *state, struct audit_file *segment);

/* NULL unless `line` is a whole record, with an event and its links. The caller owns it. */
json_t *audit_record_parse(struct bytes line);
/* The same, for a reader that only looks at it. */
const struct tape_value *audit_record_scan(struct tape *tape, struct bytes line);
/* Moves a whole record's hash into `link`. Returns whether it is the hash of what is left. */
bool audit_record_take_hash(json_t *record, struct audit_link *link);
/* Whether `line` is what a crash leaves: the start of a record, then perhaps the zeros of blocks
 * that never reached the disk. */
bool audit_line_is_unfinished(struct bytes line);
/* -1 where the member is no number. `object` may be NULL. */
int64_t record_number(const json_t *object, const char *key);
/* Whether the member is that text. */
bool record_says(const json_t *object, const char *key, const char *text);
/* In Unix milliseconds; 0 where the member is no time. */
int64_t record_time(const json_t *object, const char *key);
