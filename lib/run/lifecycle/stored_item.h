/* A source's item while it waits in a queue. */
#pragma once

#include "core/json/source.h"

struct stored_item {
    struct source_item *whole; /* NULL once it is compact */
    char *text;                /* then: its place, a NUL, and its document */
    size_t len;
    int64_t sent_after_ms;
};

/* Takes over the item's document. */
struct stored_item item_store(const struct source_item *item);
/* Keeps the document as text, which takes a tenth of the memory. Returns the size in bytes. */
size_t item_compact(struct stored_item *stored);
/* Hands the document back, and frees the rest. */
void item_restore(struct stored_item *stored, struct source_item *out);
