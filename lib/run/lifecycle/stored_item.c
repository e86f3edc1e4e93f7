#include "run/lifecycle/stored_item.h"

#include <stdlib.h>
#include <string.h>

struct stored_item item_store(const struct source_item *item)
{
    return (struct stored_item){memcpy(must_malloc(sizeof *item), item, sizeof *item)};
}

size_t item_compact(struct stored_item *stored)
{
    struct source_item *item = stored->whole;
    if (!item->doc)
        return sizeof *item;
    struct buf text = {0};
    buf_add(&text, item->place, strlen(item->place) + 1);
    doc_add_line(&text, item->doc);
    *stored = (struct stored_item){NULL, must_realloc(text.data, text.len + 1), text.len,
                                   item->sent_after_ms};
    json_decref(item->doc);
    free(item);
    return stored->len;
}

void item_restore(struct stored_item *stored, struct source_item *out)
{
    if (stored->whole) {
        *out = *stored->whole;
    } else {
        const size_t place_size = strlen(stored->text) + 1;
        *out = (struct source_item){.sent_after_ms = stored->sent_after_ms};
        memcpy(out->place, stored->text, place_size);
        out->doc = doc_parse((struct bytes){stored->text + place_size, stored->len - place_size}, 1,
                             &out->err);
    }
    free(stored->whole);
    free(stored->text);
    *stored = (struct stored_item){0};
}
