/* A stream of documents that arrives in pieces, and the canonical form of each. */
#include "core/json/canonical.h"
#include "documents.h"

static void check_canonical_form(json_t *doc)
{
    AUTO_BUF struct buf form = {0};
    struct error err;
    if (!canonical_add(&form, doc, &err))
        return;
    json_auto_t *read = doc_parse(buf_bytes(&form), 1, &err);
    require(json_equal(doc, read), "the canonical form means the same");
}

/* Against jansson's own reader and writer. */
static void check_parser_and_writer(struct bytes text)
{
    json_auto_t *ours = doc_parse(text, 1, &(struct error){0});
    json_auto_t *theirs =
        json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    require(ours ? json_equal(ours, theirs) : !theirs, "it is read as jansson reads it");
    if (!ours)
        return;
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, ours);
    json_auto_t *again = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    require(json_equal(ours, again), "its line means the same");
}

static void read_in_pieces(struct bytes rest, size_t piece)
{
    CLEANUP(stream_free) struct stream stream;
    stream_init(&stream);
    struct source_item item;
    size_t items_left = rest.len + 1;
    for (enum stream_event event; (event = stream_next(&stream, &item)) != STREAM_END;) {
        json_auto_t *doc = item.doc;
        if (event == STREAM_NEEDS_INPUT) {
            require(!stream.is_at_end, "nothing is awaited after the end");
            size_t len = MIN(piece, rest.len);
            stream_feed(&stream, (struct bytes){rest.data, len});
            rest = (struct bytes){rest.data + len, rest.len - len};
            continue;
        }
        require(items_left-- > 0, "every item uses up input");
        require(json_is_object(doc) == (event == STREAM_DOCUMENT), "a document is an object");
        if (doc)
            check_canonical_form(doc);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct bytes text = {(const char *)data, len};
    check_parser_and_writer(text);
    read_in_pieces(text, len);
    read_in_pieces(text, 1 + len % 7);
    return 0;
}
