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
    int stop_fd;         /* or -1. Once it is readable, no further document is waited for */
    int64_t empty_at_ms; /* when the input last had no document to give, by the calendar */
};

enum source_event {
    SOURCE_ITEM,
    SOURCE_EMPTY, /* an operand held no document, which `err` reports */
    SOURCE_END,   /* also on cancellation, a stop or the deadline, once nothing more is ready */
};

/* With no paths, reads standard input. */
void source_init(struct source *source, struct strings paths);
/* Closes the operand that is being read. */
void source_free(struct source *source);
bool source_reads_stdin(const struct source *source);
/* After SOURCE_END: whether a part of a document, or another operand, was left. */
bool source_has_more(const struct source *source);
enum source_event source_next(struct source *source, struct source_item *item);
