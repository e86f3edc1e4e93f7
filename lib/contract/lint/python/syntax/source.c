#include "contract/lint/python/syntax/source.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "contract/lint/symbol.h"
#include "core/base/text.h"

enum { MAX_SOURCE = 32 * MIB, MAX_CODEC_NAME = 32 };

/* Only codecs that keep no state and leave ASCII alone. The others, such as UTF-7 and
 * unicode_escape, can hide code in what looks like a comment. */
static const struct codec {
    char iconv_name[12];
    char python_names[84]; /* without their punctuation */
} codecs[] = {
    {"UTF-8", "utf8 u8 utf utf8sig cp65001"},
    {"ASCII", "ascii usascii us 646"},
    {"ISO-8859-1", "latin1 latin l1 iso8859 8859 cp819 isolatin1"},
    {"ISO-8859-2", "latin2 l2"},
    {"ISO-8859-5", "cyrillic"},
    {"ISO-8859-7", "greek"},
    {"ISO-8859-9", "latin5 l5"},
    {"ISO-8859-15", "latin9 l9"},
    {"KOI8-R", "koi8r"},
    {"KOI8-U", "koi8u"},
    {"CP437", "cp437"},
    {"CP850", "cp850"},
    {"CP866", "cp866"},
    {"CP874", "cp874 tis620"},
    {"MACINTOSH", "macroman macintosh"},
    {"CP932", "cp932 ms932 shiftjis sjis"}, /* iconv's own SHIFT_JIS has no backslash */
    {"EUC-JP", "eucjp ujis"},
    {"CP949", "cp949 uhc"},
    {"EUC-KR", "euckr"},
    {"GBK", "gbk cp936 gb2312 euccn"},
    {"GB18030", "gb18030"},
    {"BIG5", "big5 cp950"},
};

static const struct family {
    char python_prefix[12];
    char iconv_prefix[12];
} families[] = {{"iso8859", "ISO-8859-"}, {"cp125", "CP125"}, {"windows125", "CP125"}};

static bool refuse(struct py_error *error, enum rule_id rule, size_t offset, const char *what)
{
    *error = (struct py_error){what, rule, (uint32_t)offset};
    return false;
}

static void add_with_newlines(struct buf *text, struct bytes source)
{
    const char *end = source.data + source.len;
    const char *at = source.data;
    buf_reserve(text, source.len + 1);
    for (const char *cr; at < end && (cr = memchr(at, '\r', (size_t)(end - at))); at = cr + 1) {
        buf_add(text, at, (size_t)(cr - at));
        if (cr + 1 == end || cr[1] != '\n')
            buf_add_char(text, '\n');
    }
    if (at < end)
        buf_add(text, at, (size_t)(end - at));
    if (text->len == 0 || text->data[text->len - 1] != '\n')
        buf_add_char(text, '\n');
}

/* PEP 263: in a comment on the first line, or on the second if the first holds no code. */
static struct bytes find_cookie(const char *text)
{
    for (int line = 0; line < 2; line++) {
        text += strspn(text, " \t\f");
        if (*text != '#' && *text != '\n')
            break;
        const char *end = strchrnul(text, '\n');
        while ((text = memmem(text, (size_t)(end - text), "coding", strlen("coding")))) {
            text += strlen("coding");
            if (*text != ':' && *text != '=')
                continue;
            struct bytes name = {text + 1 + strspn(text + 1, " \t")};
            while (isalnum((uint8_t)name.data[name.len]) || strchr("-_.", name.data[name.len]))
                name.len++;
            if (name.len > 0)
                return name;
        }
        text = end + 1;
    }
    return (struct bytes){0};
}

static bool find_codec(struct bytes cookie, char iconv_name[MAX_CODEC_NAME])
{
    char name[MAX_CODEC_NAME / 2] = "";
    size_t len = 0;
    /* CPython lets any suffix follow two of the names, as in Emacs's utf-8-unix. */
    for (const char *stems = "utf-8- utf_8_ latin-1- iso-8859-1- iso-latin-1-"; *stems;) {
        struct bytes stem = next_word(&stems);
        if (cookie.len >= stem.len && strncasecmp(cookie.data, stem.data, stem.len) == 0)
            cookie.len = stem.len;
    }
    for (size_t i = 0; i < cookie.len; i++) {
        if (len == sizeof name - 1)
            return false;
        if (isalnum((uint8_t)cookie.data[i]))
            name[len++] = (char)tolower((uint8_t)cookie.data[i]);
    }
    for (size_t i = 0; i < LEN(codecs); i++)
        if (is_listed(codecs[i].python_names, bytes_of(name)))
            return snprintf(iconv_name, MAX_CODEC_NAME, "%.11s", codecs[i].iconv_name) > 0;
    for (size_t i = 0; i < LEN(families); i++) {
        const char *number = name + strlen(families[i].python_prefix);
        if (starts_with(name, families[i].python_prefix) && !number[strspn(number, "0123456789")])
            return snprintf(iconv_name, MAX_CODEC_NAME, "%.11s%s", families[i].iconv_prefix,
                            number) > 0;
    }
    return false;
}

static bool convert(struct buf *text, const char *iconv_name, struct py_error *error)
{
    iconv_t converter = iconv_open("UTF-8", iconv_name);
    if ((intptr_t)converter == -1)
        return refuse(error, RULE_ENCODING, 0, "an encoding that this system cannot convert");
    AUTO_BUF struct buf original = *text;
    *text = (struct buf){0};
    char *in = original.data;
    size_t in_left = original.len;
    size_t out_left = 3 * in_left; /* no byte becomes more than three */
    char *out = buf_reserve(text, out_left);
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    buf_resize(text, (size_t)(out - text->data));
    return in_left == 0 ||
           refuse(error, RULE_ENCODING, text->len, "a byte outside the declared encoding");
}

bool py_decode(struct bytes source, struct buf *text, struct py_error *error)
{
    if (source.len > MAX_SOURCE)
        return refuse(error, RULE_TOO_LARGE, 0, "a file of more than 32 MiB");
    struct bytes body = utf8_without_bom(source);
    add_with_newlines(text, body.len ? body : bytes_of(""));
    if (strlen(text->data) < text->len)
        return refuse(error, RULE_SYNTAX, strlen(text->data), "a null byte");

    struct bytes cookie = find_cookie(text->data);
    char codec[MAX_CODEC_NAME] = "UTF-8";
    size_t offset = cookie.data ? (size_t)(cookie.data - text->data) : 0;
    if (cookie.data && !find_codec(cookie, codec))
        return refuse(error, RULE_ENCODING, offset, "the declared encoding");
    if (cookie.data && body.len < source.len && strncasecmp(cookie.data, "utf-8", 5) != 0 &&
        strncasecmp(cookie.data, "utf_8", 5) != 0)
        return refuse(error, RULE_ENCODING, offset, "a name other than utf-8 after a UTF-8 mark");
    if (strcmp(codec, "UTF-8") != 0)
        return convert(text, codec, error);
    offset = utf8_valid_prefix(buf_bytes(text));
    return offset == text->len || refuse(error, RULE_ENCODING, offset, "a byte that is not UTF-8");
}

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

void py_seek(struct py_position *position, const char *text, uint32_t offset)
{
    const char *at = text + position->offset;
    const char *end = text + offset;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        position->line++;
        position->column = 1;
    }
    for (; at < end; at++)
        position->column += (*at & 0xc0) != 0x80;
    position->offset = offset;
}
