/* Splits input into documents as it arrives: JSON Lines, pretty-printed, concatenated, or the
 * elements of an array, with comments from # or // to the end of a line. After a bad document it
 * carries on with the next. */
#pragma once

#include "core/json/extent.h"

struct stream {
    struct buf text;
    bool is_at_end;
    struct {           /* the first byte not yet dealt with */
        size_t offset; /* into `text` */
        int64_t line;
        size_t column;
    } at;
    enum stream_place {
        STREAM_TOP,
        STREAM_ARRAY_START,
        STREAM_ARRAY_AFTER_ELEMENT,
        STREAM_ARRAY_AFTER_COMMA,
    } place;
    size_t top_column; /* where the current document or array began */
    bool in_comment;   /* between documents */

    struct extent_scan scan; /* of a document that is not complete yet */

    struct stream_skip { /* progress through the remains of a bad document */
        enum { SKIP_NOTHING, SKIP_LINE, SKIP_CONTINUATION, SKIP_EVERYTHING } what;
        bool is_wrapped;
        bool is_in_array;
        char last_token;
    } skip;
};

enum stream_event { STREAM_DOCUMENT, STREAM_BAD, STREAM_NEEDS_INPUT, STREAM_END };

/* What can still be read of a malformed document, so that its refusal says whose it was. */
struct salvage {
    char json[4096]; /* an object, or empty */
};

/* Kept in the pool; NULL if there is nothing. */
json_t *salvage_document(struct pool *pool, const struct salvage *salvage);

struct source_item {
    json_t *doc; /* an object, which the caller owns; NULL if it is bad, and then `err` says why */
    int64_t line;
    struct error err;
    struct salvage salvage; /* of a bad document */

    /* source_next sets these. */
    char place[256];       /* such as "requests.jsonl: line 3" */
    int64_t sent_after_ms; /* by the calendar: before this, it was not waiting in the input */
    int64_t waited_ms;     /* how long it took to come */
    size_t bytes_read;     /* for it, to within one read */
};

void stream_init(struct stream *stream);
void stream_free(struct stream *stream);

/* The next piece of input. An empty one is its end. */
void stream_feed(struct stream *stream, struct bytes piece);
/* On STREAM_NEEDS_INPUT, feed it and call again. */
enum stream_event stream_next(struct stream *stream, struct source_item *item);

/* Exactly one document, held to the same bounds. NULL on failure. */
json_t *stream_parse_one(struct bytes text, struct error *err);
