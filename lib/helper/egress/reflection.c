#include "helper/egress/reflection.h"

/* The bound on a body that decodes to nothing. */
#define UNCLEARED_BYTES_MAX MIB

struct reflection_search reflection_search_start(const struct strings *secrets,
                                                 const struct codings *codings, bool is_strict)
{
    struct reflection_search search = {is_strict};
    for (size_t i = 0; i < LEN(search.layers); i++)
        search.layers[i] = (struct search_layer){
            .redactor = {secrets, .is_watched = true},
            .is_labelled = i < codings->count,
            .is_decoding = i < CODINGS_MAX,
            .decompressor = {i < codings->count ? codings->items[codings->count - 1 - i]
                                                : CODING_GZIP},
        };
    return search;
}

void reflection_search_free(struct reflection_search *search)
{
    for (size_t i = 0; i < LEN(search->layers); i++) {
        redactor_free(&search->layers[i].redactor);
        decompressor_free(&search->layers[i].decompressor);
    }
}

/* What the server compressed passes with the lines that it decodes to, so that events stream. What
 * only looks like gzip may be plain text that the program gave such a start. */
static int64_t cleared_in(const struct search_layer *layer)
{
    const int64_t settled = layer->seen - (int64_t)layer->redactor.held.len;
    if (layer->is_labelled)
        return layer->is_decoding ? layer->clean : MAX(settled, layer->clean);
    return layer->is_decoding ? MIN(settled, layer->clean) : settled;
}

int64_t reflection_search_cleared(const struct reflection_search *search)
{
    return cleared_in(search->layers);
}

/* Ends `layer` and all after it. */
static enum reflection end_from(struct reflection_search *search, struct search_layer *layer)
{
    AUTO_BUF struct buf unused = {0};
    for (; layer < search->layers + LEN(search->layers); layer++) {
        redactor_end(&layer->redactor, &unused);
        if (layer->redactor.has_masked)
            return REFLECTION_FOUND;
        layer->is_decoding = false;
        decompressor_free(&layer->decompressor);
    }
    return REFLECTION_NONE;
}

static enum reflection stop_decoding(struct reflection_search *search, struct search_layer *layer,
                                     enum decoding cause)
{
    layer->is_decoding = false;
    decompressor_free(&layer->decompressor);
    const enum reflection verdict = end_from(search, layer + 1);
    return !verdict && cause == DECODING_FAILED && search->is_strict ? REFLECTION_UNKNOWABLE
                                                                     : verdict;
}

/* For when all that the decompressor took has come out of it. */
static void advance_clean(struct search_layer *layer)
{
    const struct search_layer *next = layer + 1;
    const int64_t cleared = cleared_in(next);
    if (cleared == next->seen) {
        layer->clean = layer->decoded;
        layer->awaited = 0;
    } else if (cleared >= layer->awaited) {
        layer->clean = layer->awaited ? layer->next_clean : layer->clean;
        layer->awaited = next->seen;
        layer->next_clean = layer->decoded;
    }
}

static enum reflection feed(struct reflection_search *search, struct search_layer *layer,
                            struct bytes data);

static enum reflection decode(struct reflection_search *search, struct search_layer *layer,
                              struct bytes data)
{
    const int64_t decoded_max = decoded_bytes_max(search->layers->seen);
    AUTO_BUF struct buf text = {0};
    for (bool is_draining = false; data.len > 0 || is_draining;) {
        struct bytes input = {data.data, is_draining ? 0 : data.len};
        const enum decoding outcome = decompressor_step(&layer->decompressor, &input, &text);
        const size_t taken = (size_t)(input.data - data.data);
        data = (struct bytes){input.data, data.len - taken};
        layer->decoded += (int64_t)taken;
        const enum reflection verdict = feed(search, layer + 1, buf_bytes(&text));
        if (verdict)
            return verdict;
        if (outcome != DECODING_GOES_ON)
            return stop_decoding(search, layer, outcome);
        if (layer[1].seen > decoded_max)
            return stop_decoding(search, layer, DECODING_FAILED);
        if (text.len < DECOMPRESSOR_STEP_BYTES && (text.len > 0 || is_draining))
            advance_clean(layer);
        is_draining = text.len == DECOMPRESSOR_STEP_BYTES;
    }
    return layer->seen - layer->clean > UNCLEARED_BYTES_MAX
               ? stop_decoding(search, layer, DECODING_FAILED)
               : REFLECTION_NONE;
}

static enum reflection feed(struct reflection_search *search, struct search_layer *layer,
                            struct bytes data)
{
    AUTO_BUF struct buf unused = {0};
    layer->seen += (int64_t)data.len;
    redactor_feed(&layer->redactor, data, &unused);
    if (layer->redactor.has_masked)
        return REFLECTION_FOUND;
    return layer->is_decoding ? decode(search, layer, data) : REFLECTION_NONE;
}

enum reflection reflection_search_feed(struct reflection_search *search, struct bytes data)
{
    return feed(search, search->layers, data);
}

enum reflection reflection_search_end(struct reflection_search *search)
{
    return end_from(search, search->layers);
}
