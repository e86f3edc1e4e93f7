/* json_text SEED: holds our JSON reader and writers against jansson's, and base64 against its
 * inverse, on random documents and on damaged copies of them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/base/text.h"
#include "core/json/canonical.h"
#include "core/json/parse.h"
#include "core/json/stream.h"

enum { ROUNDS = 1500, DAMAGED_COPIES = 8, FLAGS = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL };

static size_t below(size_t count)
{
    return count > 0 ? (size_t)random() % count : 0;
}

#define ANY(array) (array)[below(LEN(array))]

static void require(bool holds, const char *promise, struct bytes text)
{
    if (holds)
        return;
    (void)fprintf(stderr, "broken: %s: %.*s\n", promise, (int)MIN(text.len, 2000), text.data);
    exit(EXIT_FAILURE);
}

/* A few are long enough for a character to straddle a slice, and the text a piece. */
static void add_string(struct buf *out)
{
    static const char *const pieces[] = {
        "a",
        "0123456",
        "0123456789abcdefg",
        "\\n",
        "\\\"",
        "\\\\",
        "\\/",
        "\\b\\f",
        "\\r\\t",
        "\\u0000",
        "\\u001F",
        "\\u00e9",
        "\\u2028",
        "\\ud83d\\uDE00",
        "\\uffff",
        "\x7f",
        "\xc2\x85",
        "é",
        "漢",
        "😀",
        "\\u061c",
    };
    buf_add_char(out, '"');
    for (size_t count = below(below(100) ? 12 : 40000); count > 0; count--)
        buf_add_text(out, ANY(pieces));
    buf_add_char(out, '"');
}

static void add_container(struct buf *out, bool is_object, int depth)
{
    static const char *const words[] = {"0", "-0", "17", "-9007199254740991", "true", "null"};
    static const char *const spaces[] = {"", "", " ", "\r\n\t"};
    buf_add_char(out, is_object ? '{' : '[');
    for (size_t i = 0, count = below(5); i < count; i++) {
        buf_printf(out, "%s%s", i ? "," : "", ANY(spaces));
        if (is_object)
            buf_printf(out, "\"%s%zu\"%s:", below(2) ? "k" : "\\u006b", i, ANY(spaces));
        const size_t kind = below(depth > 0 ? 4 : 3);
        if (kind == 0)
            buf_add_text(out, below(50) ? ANY(words) : "1.5e+3");
        else if (kind < 3)
            add_string(out);
        else
            add_container(out, below(2), depth - 1);
    }
    buf_printf(out, "%s%c", ANY(spaces), is_object ? '}' : ']');
}

/* jansson's line, in which we also escape what could steer a terminal. */
static void add_expected_line(struct buf *out, const json_t *doc)
{
    AUTO_FREE char *theirs = json_dumps(doc, JSON_COMPACT);
    const size_t len = strlen(theirs);
    for (size_t at = 0, width; at < len; at += width) {
        uint32_t c;
        width = utf8_decode(theirs + at, len - at, &c);
        if (width > 1 && steers_display(c))
            buf_printf(out, "\\u%04x", c);
        else
            buf_add(out, theirs + at, width);
    }
    buf_add_char(out, '\n');
}

static bool add_piece(void *out, struct bytes piece)
{
    buf_add(out, piece.data, piece.len);
    return true;
}

static void check_writers(json_t *doc, struct bytes text)
{
    AUTO_BUF struct buf expected = {0};
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf pieces = {0};
    add_expected_line(&expected, doc);
    doc_add_line(&whole, doc);
    require(strcmp(buf_text(&whole), buf_text(&expected)) == 0, "the line is jansson's", text);
    require(doc_write_line(&(struct doc_sink){add_piece, &pieces}, doc) &&
                strcmp(buf_text(&pieces), buf_text(&expected)) == 0,
            "the pieces make the line", text);

    AUTO_BUF struct buf form = {0};
    struct sha256 hash;
    struct error err;
    if (canonical_add(&form, doc, &err))
        require(canonical_sha256(doc, &hash, &err) &&
                    strcmp(hash.hex, sha256_of(buf_bytes(&form)).hex) == 0,
                "the hash is that of the canonical form", text);
}

/* Returns whether it is well formed. */
static bool check_reader(struct bytes text)
{
    json_auto_t *ours = parse_quickly(text);
    json_auto_t *theirs = json_loadb(text.data, text.len, FLAGS, NULL);
    /* jansson passes over a NUL that follows a number or a word. */
    require(ours ? json_equal(ours, theirs) : !theirs || memchr(text.data, '\0', text.len),
            "it is read as jansson reads it", text);
    return ours != NULL;
}

static void check_base64(struct bytes data)
{
    AUTO_BUF struct buf encoded = {0};
    AUTO_BUF struct buf wrapped = {0};
    AUTO_BUF struct buf decoded = {0};
    base64_encode(data, &encoded);
    for (size_t at = 0, width = 1 + below(80); at < encoded.len; at += width)
        buf_printf(&wrapped, "%.*s\r\n", (int)width, encoded.data + at);
    require(base64_decode(buf_bytes(&wrapped), &decoded) && decoded.len == data.len &&
                memcmp(decoded.data, data.data, data.len) == 0,
            "base64 reads back at any width", data);
    encoded.data[below(encoded.len)] = '*';
    require(!base64_decode(buf_bytes(&encoded), &decoded), "a foreign character is refused", data);
}

int main(int argc, char *argv[])
{
    static const char damage[] = "\"\\,:{}[]u01dD-e \n\x1f\x80\xc0\xed\xf4\xff";
    doc_init();
    srandom(argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1);
    size_t refused = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf text = {0};
        add_container(&text, true, 3);
        require(check_reader(buf_bytes(&text)), "it is well formed", buf_bytes(&text));
        json_auto_t *doc = stream_parse_one(buf_bytes(&text), &(struct error){0});
        require(doc, "its end is found", buf_bytes(&text));
        check_writers(doc, buf_bytes(&text));
        check_base64(buf_bytes(&text));
        for (size_t copy = 0; copy < DAMAGED_COPIES; copy++) {
            char *place = text.data + below(text.len);
            const char sound = *place;
            *place = ANY(damage);
            refused += !check_reader(buf_bytes(&text));
            *place = sound;
        }
    }
    require(refused > ROUNDS, "damage is often refused", bytes_of(""));
    return EXIT_SUCCESS;
}
