/* Text that someone else wrote: is it UTF-8, how to show it safely, what it may have meant. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/list.h"

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* False if either is NULL. */
bool is_same_text(const char *text, const char *other);

/* Whether `text` is not empty and holds only ASCII letters, digits and `others`. */
bool is_word(const char *text, const char *others);

/* The number after `key` on the first line that starts with it, or -1. */
int64_t number_after(const char *text, const char *key);

/* The length of the character at the start of `text`, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, size_t len, uint32_t *code_point);
/* Writes at most four bytes, and returns their end. A surrogate is encoded as it is. */
char *utf8_put(char *to, uint32_t code_point);
void text_add_utf8(struct buf *out, uint32_t code_point);
/* How many bytes at the start of `text` are valid UTF-8. */
size_t utf8_valid_prefix(struct bytes text);
/* How much of `text` is left without a last character that may be incomplete. */
size_t utf8_whole_len(struct bytes text);
bool utf8_is_valid(struct bytes text);
struct bytes utf8_without_bom(struct bytes text);

/* Valid UTF-8 without a NUL, which rules out UTF-16. */
bool is_utf8_text(struct bytes text);
#define NOT_UTF8_TEXT "it is not UTF-8 text; save it as UTF-8"

/* Appends `text` with U+FFFD in place of each byte that is not UTF-8. */
void text_add_repaired(struct buf *out, struct bytes text);

/* Whether a character could steer a terminal, break a line or reorder one. */
bool steers_display(uint32_t c);

enum line_breaks { ESCAPE_LINE_BREAKS, KEEP_LINE_BREAKS };

/* Appends `text` with each of those spelled out, and each byte that is not UTF-8. */
void text_add_escaped(struct buf *out, struct bytes text, enum line_breaks breaks);

/* Appends the first `max` bytes of another program's message, escaped, as one line. */
void text_add_excerpt(struct buf *out, const char *message, size_t max);

/* Appends `text` with %XX in place of all but a URL's unreserved characters, and those `kept`. */
void percent_encode_except(const char *text, const char *kept, struct buf *out);
void percent_encode(const char *text, struct buf *out);

/* Appends a plain word as it is, and any other text escaped and in double quotes, so that a reader
 * sees where it ends. */
void text_add_quoted(struct buf *out, struct bytes text);

/* Appends the first `most` names, quoted, as "a, b and 3 more". */
void text_add_names(struct buf *out, const struct strings *names, size_t most);

/* The name that `word` is most likely a typo for, or NULL. */
const char *nearest_name(const char *word, const char *const names[], size_t count);

/* Appends "a, b or c". */
void text_add_choices(struct buf *out, const char *const names[], size_t count);
/* The position of `text` among `choices`. */
MUST_USE bool choice_parse(const char *text, struct names choices, unsigned *out,
                           struct error *err);
