/* Text as an editor or PowerShell saves it: UTF-8, or UTF-16 after a byte order mark. */
#pragma once

#include <iconv.h>

#include "core/base/buf.h"
#include "core/base/error.h"

bool starts_as_utf16(struct bytes text);

/* Start it zeroed. */
struct decoder {
    enum { ENCODING_UNSEEN, ENCODING_UTF8, ENCODING_UTF16 } encoding;
    iconv_t converter;
    struct buf held; /* the start of a character or of a mark */
};

void decoder_free(struct decoder *decoder);

/* Appends `piece` as UTF-8; an empty one ends the text. What is not UTF-16 though it claims to be
 * becomes a byte that is not UTF-8, so a reader refuses it at its own place. */
void decoder_feed(struct decoder *decoder, struct bytes piece, struct buf *out);

/* Makes a whole text UTF-8 without a mark. It wipes its copies, since the text may be a key. */
void text_decode(struct buf *text);

/* file_read, then text_decode. The error has only the cause, so the caller names the file.
 * errno has it too. */
MUST_USE bool text_file_read(const char *path, int64_t max, struct buf *out, enum reason failure,
                             struct error *err);

/* For the end of a message about text that could not be read: why, if it is in UTF-16, or "". */
const char *encoding_hint(struct bytes text);
