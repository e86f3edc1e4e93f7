#include "core/os/encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/os/fd.h"

enum { UNIT = 2, UTF8_PER_UNIT_MAX = 3 };

bool starts_as_utf16(struct bytes text)
{
    return text.len >= UNIT &&
           (memcmp(text.data, "\xff\xfe", UNIT) == 0 || memcmp(text.data, "\xfe\xff", UNIT) == 0);
}

static void wipe(struct buf *text)
{
    if (text->data)
        explicit_bzero(text->data, text->capacity);
    buf_free(text);
}

void decoder_free(struct decoder *decoder)
{
    if (decoder->encoding == ENCODING_UTF16)
        iconv_close(decoder->converter);
    wipe(&decoder->held);
    *decoder = (struct decoder){0};
}

/* Where the C library has no converter, the text stays as it is, and its reader refuses it. */
static void choose_encoding(struct decoder *decoder)
{
    decoder->encoding = ENCODING_UTF8;
    if (!starts_as_utf16(buf_bytes(&decoder->held)))
        return;
    decoder->converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)decoder->converter != -1)
        decoder->encoding = ENCODING_UTF16;
}

static void convert_held(struct decoder *decoder, bool is_last, struct buf *out)
{
    char *from = decoder->held.data;
    size_t left = decoder->held.len;
    size_t room = (left / UNIT + 1) * UTF8_PER_UNIT_MAX;
    char *to = buf_reserve(out, room);
    while (left > 0 && iconv(decoder->converter, &from, &left, &to, &room) == SIZE_MAX &&
           (errno != EINVAL || is_last)) {
        *to++ = '\xff';
        room--;
        from += MIN(left, UNIT);
        left -= MIN(left, UNIT);
    }
    buf_resize(out, (size_t)(to - out->data));
    buf_drop_front(&decoder->held, decoder->held.len - left);
}

void decoder_feed(struct decoder *decoder, struct bytes piece, struct buf *out)
{
    struct buf *held = &decoder->held;
    if (decoder->encoding == ENCODING_UTF8) {
        buf_add(out, piece.data, piece.len);
        return;
    }
    buf_add(held, piece.data, piece.len);
    if (decoder->encoding == ENCODING_UNSEEN && (held->len >= UNIT || piece.len == 0))
        choose_encoding(decoder);
    if (decoder->encoding == ENCODING_UTF16)
        convert_held(decoder, piece.len == 0, out);
    else if (decoder->encoding == ENCODING_UTF8)
        buf_add(out, held->data, held->len);
}

void text_decode(struct buf *text)
{
    if (starts_as_utf16(buf_bytes(text))) {
        CLEANUP(decoder_free) struct decoder decoder = {.held = *text};
        *text = (struct buf){0};
        decoder_feed(&decoder, bytes_of(""), text);
    }
    buf_drop_front(text, text->len - utf8_without_bom(buf_bytes(text)).len);
}

bool text_file_read(const char *path, int64_t max, struct buf *out, enum reason failure,
                    struct error *err)
{
    if (!file_read(AT_FDCWD, path, (size_t)max, out))
        return errno == EFBIG ? fail(err, failure, "larger than the limit of %s",
                                     quantity_format(max, UNIT_BYTES).text)
                              : fail(err, failure, "%s", strerror(errno));
    text_decode(out);
    return true;
}

const char *encoding_hint(struct bytes text)
{
    /* Every other byte of ASCII in UTF-16 is NUL. */
    const char *nul = text.len > 0 ? memchr(text.data, '\0', text.len) : NULL;
    const bool is_utf16 = nul && text.data + text.len - nul > UNIT && nul[1] && !nul[UNIT];
    return is_utf16 ? "; this looks like UTF-16, so save the whole file as UTF-8" : "";
}
