/* Reads the audit log from its oldest segment on, a line at a time and in bounded memory, while
 * others append to it and rotate it. */
#pragma once

#include "state/audit.h"

/* Set `state` and an `fd` of -1, and leave the rest zero. */
struct audit_reader {
    const struct state *state;
    int fd;
    struct audit_file file;    /* with `line`, the place of the last line read */
    int64_t line;              /* from 1 */
    struct audit_file segment; /* the last that was opened */
    bool is_current;           /* the file was audit.jsonl when it was opened */
    off_t offset;
    off_t size; /* as far as writers have finished */
    struct buf text;
    size_t taken;     /* of `text` */
    bool is_overlong; /* the start of this line was dropped */
    bool is_mid_line; /* the last line had no end yet, so the next byte is that */
};

void audit_reader_free(struct audit_reader *reader);

/* `line` is valid until the next call, and empty if it was too long for a record. Its data is NULL
 * at the end of the log; a later call finds what has been added since. */
MUST_USE bool audit_reader_next(struct audit_reader *reader, struct bytes *line, struct error *err);

/* Moves `segment` on to the next in order. False if there is none, with errno 0. */
bool audit_next_segment(const struct state *state, struct audit_file *segment);

/* NULL unless `line` is a whole record, with an event and its links. The caller owns it. */
json_t *audit_record_parse(struct bytes line);
/* Whether `line` is what a crash leaves: the start of a record, then perhaps the zeros of blocks
 * that never reached the disk. */
bool audit_line_is_unfinished(struct bytes line);
/* -1 where the member is no number. `object` may be NULL. */
int64_t record_number(const json_t *object, const char *key);
/* Whether the member is that text. */
bool record_says(const json_t *object, const char *key, const char *text);
/* In Unix milliseconds; 0 where the member is no time. */
int64_t record_time(const json_t *object, const char *key);
