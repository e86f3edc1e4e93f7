/* Masks known values in a stream, wherever its reads happen to end. A mask is as long as what it
 * hides, so sizes and offsets stay true. */
#pragma once

#include "core/base/text.h"

enum { SECRET_MASK = '*' };

/* A shorter value turns up in ordinary text, which its mask would then alter. */
enum { SECRET_LEN_MIN = 8 };
/* Blanks do not count, nor does a scheme such as "Bearer". */
bool redact_is_long_enough(const char *value);

/* Adds `value`, and how it reads in a URL, in a JSON string and inside base64. Of a value such as
 * "Bearer TOKEN", it adds the token alone too. */
void redact_add_spellings(struct pool *pool, struct strings *literals, const char *value);

/* Set `literals` and `is_watched`, and leave the rest zero. */
struct redactor {
    const struct strings *literals;
    /* Someone who chooses the text and sees what waits could guess a literal a byte at a time. With
     * this, the end of any unfinished line waits, and not only one that a literal starts with. */
    bool is_watched;
    struct buf held;
    size_t covered; /* how much of it lies in a literal already found */
    bool has_masked;
};

void redactor_free(struct redactor *redactor);
#define AUTO_REDACTOR CLEANUP(redactor_free)

/* Both append to `out`. After the end, the redactor can take another stream. */
void redactor_feed(struct redactor *redactor, struct bytes data, struct buf *out);
void redactor_end(struct redactor *redactor, struct buf *out);

/* For text that is all there. Appends to `out`, and returns whether anything was masked. */
bool redact(const struct strings *literals, struct bytes text, struct buf *out);
