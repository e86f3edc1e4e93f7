/* Characters beyond ASCII in names. */
#include "contract/lint/python/syntax/source.h"
#include "core/base/text.h"

/* Each of `count` characters from `first` folds to `ascii`, whose last letter counts up too. */
struct fold {
    uint32_t first;
    uint8_t count;
    char ascii[7];
};

#include "contract/lint/python/syntax/unicode_tables.inc"

/* `edges` holds the first character of each run, inside and outside by turns. */
static bool is_inside(const uint32_t *edges, size_t count, uint32_t c)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (edges[middle] <= c)
            low = middle + 1;
        else
            count = middle;
    }
    return low % 2 == 1;
}

static void add_folded(struct buf *out, uint32_t c)
{
    for (const struct fold *fold = folds; fold < folds + LEN(folds) && fold->first <= c; fold++) {
        if (c - fold->first < fold->count) {
            buf_add_text(out, fold->ascii);
            out->data[out->len - 1] = (char)((uint8_t)out->data[out->len - 1] + c - fold->first);
            return;
        }
    }
    text_add_utf8(out, c);
}

size_t py_fold_name(struct buf *out, struct bytes name)
{
    size_t at = 0;
    for (size_t width; at < name.len; at += width) {
        uint32_t c;
        width = utf8_decode(name.data + at, name.len - at, &c);
        if (width == 0 || !is_inside(name_edges, LEN(name_edges), c) ||
            (at == 0 && is_inside(never_first_edges, LEN(never_first_edges), c)))
            break;
        add_folded(out, c);
    }
    return at;
}
