#include "run/changes/line_diff.h"

#include <string.h>

enum {
    LINES_MAX = 2000000,  /* between the first difference and the last; more make one edit */
    DISTANCE_MAX = 1024,  /* one search looks this many edits ahead */
    STEPS_PER_LINE = 256, /* once these are spent, the rest is one edit */
};

struct line {
    struct bytes text;
    uint64_t hash;
};

struct lines {
    struct line *items;
    int count;
};

struct search {
    struct pool *pool;
    struct lines a, b; /* what is left of each side */
    int64_t steps_left;
    int *furthest;               /* see `reach` */
    const char *a_done, *b_done; /* the ends of the last pair of equal lines */
    struct edits edits;
};

size_t line_len(struct bytes text)
{
    const char *end = memchr(text.data, '\n', text.len);
    return end ? (size_t)(end + 1 - text.data) : text.len;
}

static struct bytes take_line(struct bytes *text)
{
    const struct bytes line = {text->data, line_len(*text)};
    *text = (struct bytes){text->data + line.len, text->len - line.len};
    return line;
}

size_t line_count(struct bytes text)
{
    size_t count = 0;
    for (; text.len > 0; count++)
        take_line(&text);
    return count;
}

static void trim_equal_lines(struct bytes *a, struct bytes *b)
{
    size_t head = 0, tail = 0;
    for (size_t i = 0; i < MIN(a->len, b->len) && a->data[i] == b->data[i]; i++)
        head = a->data[i] == '\n' ? i + 1 : head;
    for (size_t i = 1;
         i <= MIN(a->len, b->len) - head && a->data[a->len - i] == b->data[b->len - i]; i++)
        tail = a->data[a->len - i] == '\n' ? i - 1 : tail;
    *a = (struct bytes){a->data + head, a->len - head - tail};
    *b = (struct bytes){b->data + head, b->len - head - tail};
}

static struct lines split(struct pool *pool, struct bytes text, size_t count)
{
    const struct lines lines = {pool_alloc(pool, count, sizeof *lines.items), (int)count};
    for (struct line *line = lines.items; text.len > 0; line++) {
        *line = (struct line){take_line(&text), UINT64_C(0xcbf29ce484222325)}; /* FNV-1a */
        for (size_t i = 0; i < line->text.len; i++)
            line->hash = (line->hash ^ (uint8_t)line->text.data[i]) * UINT64_C(0x100000001b3);
    }
    return lines;
}

/* Drops most of the lines that the other side lacks, so that a rewrite needs no search. */
static void drop_unmatched(struct pool *pool, struct lines *lines, struct lines other)
{
    const size_t size = 32 * (size_t)other.count + 1;
    uint8_t *bits = pool_alloc(pool, size / 8 + 1, 1);
    for (int i = 0; i < other.count; i++)
        bits[other.items[i].hash % size / 8] |= (uint8_t)(1U << other.items[i].hash % size % 8);
    int kept = 0;
    for (int i = 0; i < lines->count; i++)
        if (bits[lines->items[i].hash % size / 8] & 1U << lines->items[i].hash % size % 8)
            lines->items[kept++] = lines->items[i];
    lines->count = kept;
}

static void add_edit_up_to(struct search *search, const char *a, const char *b)
{
    if (a > search->a_done || b > search->b_done)
        POOL_PUSH(search->pool, &search->edits,
                  (struct edit){{search->a_done, (size_t)(a - search->a_done)},
                                {search->b_done, (size_t)(b - search->b_done)}});
}

/* The search goes by hashes, so only here are the lines known to be equal. */
static void pair(struct search *search, struct bytes a, struct bytes b)
{
    if (!bytes_equal(a, b))
        return;
    add_edit_up_to(search, a.data, b.data);
    search->a_done = a.data + a.len;
    search->b_done = b.data + b.len;
}

/* The greatest x that `d` edits reach on the diagonal k = x - y, or -1. */
static int *reach(const struct search *search, int d, int k)
{
    return &search->furthest[d * (d + 1) / 2 + (k + d) / 2];
}

/* Where edit number `d` best arrives on diagonal `k`, or -1, and the diagonal that it leaves. */
static int arrival(const struct search *search, int d, int k, int *from)
{
    if (d == 0)
        return 0;
    int removing = k > -d ? *reach(search, d - 1, k - 1) : -1;
    int adding = k < d ? *reach(search, d - 1, k + 1) : -1;
    removing = removing >= 0 && removing < search->a.count ? removing + 1 : -1;
    adding = adding - k <= search->b.count ? adding : -1;
    *from = removing > adding ? k - 1 : k + 1;
    return MAX(removing, adding);
}

static void pair_path(struct search *search, int d, int k)
{
    int from = 0;
    int x = arrival(search, d, k, &from);
    if (d > 0)
        pair_path(search, d - 1, from);
    for (; x < *reach(search, d, k); x++)
        pair(search, search->a.items[x].text, search->b.items[x - k].text);
}

/* Goes to the end of both sides, or as far as DISTANCE_MAX edits lead. */
static void advance(struct search *search)
{
    const struct lines a = search->a, b = search->b;
    int best_d = 0, best_k = 0, best = -1;
    for (int d = 0; d <= DISTANCE_MAX && best < a.count + b.count; d++) {
        for (int k = -d, from; k <= d; k += 2) {
            const int start = arrival(search, d, k, &from);
            int x = start;
            while (x >= 0 && x < a.count && x - k < b.count &&
                   a.items[x].hash == b.items[x - k].hash)
                x++;
            *reach(search, d, k) = x;
            search->steps_left -= x - start + 1;
            if (x >= 0 && 2 * x - k > best)
                best_d = d, best_k = k, best = 2 * x - k;
        }
    }
    pair_path(search, best_d, best_k);
    const int x = *reach(search, best_d, best_k), y = x - best_k;
    search->a = (struct lines){a.items + x, a.count - x};
    search->b = (struct lines){b.items + y, b.count - y};
}

struct edits line_diff(struct pool *pool, struct bytes before, struct bytes after)
{
    trim_equal_lines(&before, &after);
    struct search search = {pool, .a_done = before.data, .b_done = after.data};
    const size_t a_count = line_count(before), b_count = line_count(after);
    if (a_count > 0 && b_count > 0 && a_count + b_count <= LINES_MAX) {
        AUTO_POOL struct pool scratch = {0};
        search.a = split(&scratch, before, a_count);
        search.b = split(&scratch, after, b_count);
        drop_unmatched(&scratch, &search.a, search.b);
        drop_unmatched(&scratch, &search.b, search.a);
        const size_t rows = MIN(a_count + b_count, DISTANCE_MAX) + 1;
        search.furthest = pool_alloc(&scratch, rows * (rows + 1) / 2, sizeof *search.furthest);
        search.steps_left = (int64_t)(a_count + b_count) * STEPS_PER_LINE;
        while (search.a.count > 0 && search.b.count > 0 && search.steps_left > 0)
            advance(&search);
    }
    add_edit_up_to(&search, before.data + before.len, after.data + after.len);
    return search.edits;
}
