#include "core/json/stream.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"

void stream_init(struct stream *stream)
{
    *stream = (struct stream){.at.line = 1};
}

void stream_free(struct stream *stream)
{
    buf_free(&stream->text);
}

void stream_feed(struct stream *stream, struct bytes piece)
{
    buf_add(&stream->text, piece.data, piece.len);
    stream->is_at_end = piece.len == 0;
}

static struct bytes unread(const struct stream *stream)
{
    return (struct bytes){buf_text(&stream->text) + stream->at.offset,
                          stream->text.len - stream->at.offset};
}

static void advance(struct stream *stream, size_t count)
{
    const char *from = unread(stream).data;
    const char *end = from + count;
    for (const char *newline; (newline = memchr(from, '\n', (size_t)(end - from)));) {
        stream->at.line++;
        stream->at.column = 0;
        from = newline + 1;
    }
    stream->at.column += (size_t)(end - from);
    stream->at.offset += count;
}

/* Moves to the end of the line, or as far towards it as the input has come. */
static void skip_line(struct stream *stream)
{
    struct bytes rest = unread(stream);
    const size_t available = rest.len;
    struct bytes line = bytes_take_line(&rest);
    const bool has_ended = line.len < available;
    while (line.len > 0 && is_space(line.data[line.len - 1]))
        line.len--;
    struct stream_skip *skip = &stream->skip;
    if (line.len > 0)
        skip->last_token = line.data[line.len - 1];
    if (has_ended) {
        skip->is_wrapped |= is_one_of(skip->last_token, ",:{[");
        skip->what = skip->is_wrapped ? SKIP_CONTINUATION : SKIP_NOTHING;
    }
    advance(stream, available - rest.len);
}

/* Drops the rest of a bad line. If the document was wrapped, the lines that look like its
 * continuation go too, so that an object nested in it is never taken for a request. */
static void skip_remains(struct stream *stream)
{
    struct stream_skip *skip = &stream->skip;
    while (skip->what != SKIP_NOTHING && unread(stream).len > 0) {
        const char c = *unread(stream).data;
        if (skip->what == SKIP_EVERYTHING) {
            advance(stream, unread(stream).len);
        } else if (skip->what == SKIP_LINE) {
            skip_line(stream);
        } else if (is_space(c)) {
            advance(stream, 1);
        } else {
            const bool continues = stream->at.column > stream->top_column ||
                                   is_one_of(c, "}]\",") ||
                                   (skip->is_in_array && skip->last_token == ',');
            skip->what = continues ? SKIP_LINE : SKIP_NOTHING;
        }
    }
}

/* In the order in which they get room. */
static const char *const identity_fields[] = {"execution_id", "tenant_id",   "subject",
                                              "trace_id",     "traceparent", "labels"};

/* Up to the comma or bracket that ends the member at the start of `text`. */
static size_t member_length(struct bytes text)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.len; i++) {
        const char c = text.data[i];
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if (depth == 0 && is_one_of(c, ",}]"))
            return i;
        else if (is_one_of(c, "{["))
            depth++;
        else if (is_one_of(c, "}]"))
            depth--;
    }
    return text.len;
}

/* What follows the member's value does not matter. Of two with one key, the first stays. */
static void keep_member(json_t *found, struct bytes member)
{
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    const size_t len = MIN(member.len, sizeof(struct salvage));
    const char *colon = memchr(member.data, ':', len);
    if (!colon)
        return;
    const size_t key_len = (size_t)(colon - member.data);
    json_auto_t *key = json_loadb(member.data, key_len, flags, NULL);
    const char *name = json_string_value(key);
    if (!name || name_index(identity_fields, LEN(identity_fields), name) < 0 ||
        json_object_get(found, name))
        return;
    json_t *value = json_loadb(colon + 1, len - key_len - 1, flags, NULL);
    if (value)
        put(found, name, value);
}

/* The members that name a request, where each is well formed by itself. */
static void salvage_identity(struct bytes text, struct salvage *out)
{
    json_auto_t *found = json_object();
    for (size_t at = 0; at < text.len && text.data[at] == (at ? ',' : '{');) {
        struct bytes member = {text.data + at + 1, text.len - at - 1};
        member.len = member_length(member);
        keep_member(found, member);
        at += member.len + 1;
    }
    for (size_t i = LEN(identity_fields); i-- > 0;) {
        const size_t len = json_dumpb(found, out->json, sizeof out->json - 1, JSON_COMPACT);
        if (len < sizeof out->json) {
            out->json[len] = '\0';
            return;
        }
        json_object_del(found, identity_fields[i]);
    }
    *out->json = '\0';
}

json_t *salvage_document(struct pool *pool, const struct salvage *salvage)
{
    return doc_keep(pool, json_loads(salvage->json, 0, NULL));
}

static enum stream_event give_up(struct stream *stream, struct source_item *item, bool is_wrapped)
{
    bool is_in_array = stream->place != STREAM_TOP;
    if (is_in_array)
        error_set(&item->err, REASON_BAD_INPUT, "%s; the rest of this array was not read",
                  item->err.message);
    stream->place = STREAM_TOP;
    stream->scan = (struct extent_scan){0};
    stream->skip = (struct stream_skip){SKIP_LINE, is_wrapped || is_in_array, is_in_array};
    return STREAM_BAD;
}

static enum stream_event refuse(struct stream *stream, struct source_item *item, const char *why)
{
    salvage_identity((struct bytes){unread(stream).data, stream->scan.len}, &item->salvage);
    item->line = stream->at.line;
    error_set(&item->err, REASON_BAD_INPUT, "line %" PRId64 ": %s", item->line, why);
    return give_up(stream, item, memchr(unread(stream).data, '\n', stream->scan.len) != NULL);
}

/* Whether `c` is punctuation of the top-level array, in which case the place moves on. */
static bool follow_array(struct stream *stream, char c)
{
    enum stream_place place = stream->place;
    if (c == '[' && place == STREAM_TOP)
        stream->place = STREAM_ARRAY_START;
    else if (c == ',' && place == STREAM_ARRAY_AFTER_ELEMENT)
        stream->place = STREAM_ARRAY_AFTER_COMMA;
    else if (c == ']' && (place == STREAM_ARRAY_START || place == STREAM_ARRAY_AFTER_ELEMENT))
        stream->place = STREAM_TOP;
    return stream->place != place;
}

/* Moves to where the next document should begin. False if the text runs out first. */
static bool find_document(struct stream *stream)
{
    for (struct bytes rest; (rest = unread(stream)).len > 0;) {
        const bool may_be_cut =
            (*rest.data == '\xef' && rest.len < 3) || (*rest.data == '/' && rest.len < 2);
        if (may_be_cut && !stream->is_at_end)
            return false;
        if (utf8_without_bom(rest).len < rest.len) {
            stream->at.offset += 3;
            continue;
        }
        stream->in_comment = stream->in_comment ? !ends_line(*rest.data)
                                                : *rest.data == '#' || starts_with(rest.data, "//");
        if (!stream->in_comment && !is_space(*rest.data)) {
            if (stream->place == STREAM_TOP)
                stream->top_column = stream->at.column;
            if (!follow_array(stream, *rest.data))
                return true;
        }
        advance(stream, 1);
    }
    return false;
}

static bool is_followed_by_junk(const struct stream *stream)
{
    const char *after = unread(stream).data + stream->scan.len;
    after += strspn(after, " \t\r");
    const bool may_be_comment = *after == '/' && (after[1] == '/' || after[1] == '\0');
    return stream->place == STREAM_TOP && *after != '\0' && !is_one_of(*after, "\n{[#\xef") &&
           !may_be_comment;
}

static enum stream_event take_document(struct stream *stream, struct source_item *item,
                                       enum extent_outcome outcome)
{
    struct bytes text = {unread(stream).data, stream->scan.len};
    const char *first_newline = memchr(text.data, '\n', text.len);
    item->line = stream->at.line;
    if (outcome == EXTENT_CLOSED && is_followed_by_junk(stream)) {
        enum stream_event event = refuse(stream, item, "malformed JSON: text follows the object");
        advance(stream, text.len);
        return event;
    }

    item->doc = doc_parse(text, item->line, &item->err);
    if (!item->doc) {
        salvage_identity(text, &item->salvage);
        if (!is_utf8_text(text))
            error_set(&item->err, REASON_BAD_INPUT, "%s; " NOT_UTF8_TEXT, item->err.message);
    }
    if (outcome != EXTENT_CLOSED) {
        bool is_wrapped = first_newline && first_newline < text.data + text.len - 1;
        if (is_wrapped)
            error_prefix(&item->err, "line %" PRId64 ": this object is not closed properly",
                         item->line);
        return give_up(stream, item, is_wrapped);
    }
    advance(stream, text.len);
    stream->scan = (struct extent_scan){0};
    if (stream->place != STREAM_TOP)
        stream->place = STREAM_ARRAY_AFTER_ELEMENT;
    return item->doc ? STREAM_DOCUMENT : STREAM_BAD;
}

/* For text that is no document, where one should begin. */
static enum stream_event refuse_start(struct stream *stream, struct source_item *item)
{
    struct bytes rest = unread(stream);
    /* UTF-16's byte order mark. Every line after it would be refused in the same words. */
    if (stream->at.line == 1 && stream->at.column == 0 && is_one_of(*rest.data, "\xfe\xff")) {
        refuse(stream, item, "none of the input was read: " NOT_UTF8_TEXT);
        stream->skip.what = SKIP_EVERYTHING;
        return STREAM_BAD;
    }
    if (!is_utf8_text(bytes_take_line(&rest)))
        return refuse(stream, item, "malformed JSON: " NOT_UTF8_TEXT);
    if (stream->place == STREAM_ARRAY_AFTER_ELEMENT)
        return refuse(stream, item, "malformed JSON: expected \",\" or \"]\"");
    return refuse(stream, item, "malformed JSON: expected an object, which begins with \"{\"");
}

static enum stream_event next_event(struct stream *stream, struct source_item *item)
{
    skip_remains(stream);
    if (stream->scan.len == 0) {
        if (!find_document(stream)) {
            if (!stream->is_at_end)
                return STREAM_NEEDS_INPUT;
            if (stream->place == STREAM_TOP)
                return STREAM_END;
            stream->place = STREAM_TOP;
            return refuse(stream, item, "malformed JSON: the input ends inside an array");
        }
        if (*unread(stream).data != '{' || stream->place == STREAM_ARRAY_AFTER_ELEMENT)
            return refuse_start(stream, item);
    }

    enum extent_outcome outcome =
        scan_document(&stream->scan, stream->text.data + stream->at.offset, unread(stream).len);
    if (stream->scan.len > DOC_BYTES_MAX)
        return refuse(stream, item, "the document is larger than the limit of 512Mi");
    if (outcome == EXTENT_TOO_DEEP)
        return refuse(stream, item, "the document is nested deeper than the limit of 32");
    if (outcome == EXTENT_TOO_MANY)
        return refuse(stream, item, "the document has more values than the limit of 1000000");
    if (outcome == EXTENT_MORE && !stream->is_at_end)
        return STREAM_NEEDS_INPUT;
    return take_document(stream, item, outcome);
}

enum stream_event stream_next(struct stream *stream, struct source_item *item)
{
    item->doc = NULL;
    *item->salvage.json = '\0';
    enum stream_event event = next_event(stream, item);

    /* Give a large document's memory back at once, and otherwise move bytes only rarely. */
    struct bytes rest = unread(stream);
    if (stream->at.offset > MIB && stream->at.offset > rest.len) {
        struct buf smaller = {0};
        buf_add(&smaller, rest.data, rest.len);
        buf_free(&stream->text);
        stream->text = smaller;
        stream->at.offset = 0;
    } else if (event == STREAM_NEEDS_INPUT) {
        buf_drop_front(&stream->text, stream->at.offset);
        stream->at.offset = 0;
    }
    return event;
}

json_t *stream_parse_one(struct bytes text, struct error *err)
{
    CLEANUP(stream_free) struct stream stream;
    stream_init(&stream);
    stream_feed(&stream, text);
    stream_feed(&stream, bytes_of(""));

    struct source_item item;
    enum stream_event event = stream_next(&stream, &item);
    json_auto_t *first = item.doc;
    if (event == STREAM_DOCUMENT) {
        event = stream_next(&stream, &item);
        json_decref(item.doc);
    }
    if (event == STREAM_END && first)
        return json_incref(first);
    if (event == STREAM_BAD)
        *err = item.err;
    else
        error_set(err, REASON_BAD_INPUT, "expected one JSON object");
    return NULL;
}
