/* Documents from a tool's operands in turn: files, pipes, or "-" for standard input. */
#pragma once

#include "core/json/stream.h"

struct source {
    struct strings paths;
    size_t next_path;
    int fd;
    const char *name; /* NULL for standard input, which messages need not name */
    struct stream stream;
    bool has_items;      /* of the current path */
    int64_t deadline_ms; /* when to stop waiting for more; 0: never */
    int64_t empty_at_ms; /* when the input last had no document to give, by the calendar */
};

struct source_item {
    json_t *doc; /* owned by the caller; NULL if the document is bad, and then `err` says why */
    struct error err;
    struct salvage salvage; /* of a bad document */
    char place[256];        /* such as "requests.jsonl: line 3" */

    int64_t sent_after_ms; /* by the calendar: before this, it was not waiting in the input */
    int64_t waited_ms;     /* how long it took to come */
    size_t bytes_read;     /* for it, to within one read */
};

enum source_event {
    SOURCE_ITEM,
    SOURCE_EMPTY, /* an operand held no document, which `err` reports */
    SOURCE_END,   /* also on cancellation and at the deadline, once nothing more is ready */
};

/* With no paths, reads standard input. */
void source_init(struct source *source, struct strings paths);
/* Closes the operand that is being read. */
void source_free(struct source *source);
bool source_reads_stdin(const struct source *source);
enum source_event source_next(struct source *source, struct source_item *item);
