#include "core/secret/redact.h"

#include <ctype.h>
#include <string.h>

#include "core/base/base64.h"

/* Shorter pieces of base64 turn up by chance. */
enum { BASE64_LEN_MIN = 8 };
/* And a shorter last word may be prose, or be guessed by seeing what gets masked. */
enum { TOKEN_LEN_MIN = 16 };

/* Returns the spelling. */
static const char *add_in_url(struct pool *pool, struct strings *literals, const char *value,
                              const char *kept)
{
    AUTO_BUF struct buf text = {0};
    percent_encode_except(value, kept, &text);
    const char *spelling = buf_keep(&text, pool).data;
    strings_add_once(pool, literals, spelling);
    return spelling;
}

static void add_escaped(struct pool *pool, struct strings *literals, const char *value,
                        const char *specials)
{
    AUTO_BUF struct buf text = {0};
    for (; *value; value++) {
        if (strchr(specials, *value))
            buf_add_char(&text, '\\');
        if (*value == '\n')
            buf_add_text(&text, "\\n");
        else
            buf_add_char(&text, *value);
    }
    strings_add_once(pool, literals, buf_keep(&text, pool).data);
}

/* The characters that the value alone decides, when `shift` other bytes come before it. */
static void add_base64(struct pool *pool, struct strings *literals, const char *value, size_t shift)
{
    AUTO_BUF struct buf shifted = {0};
    AUTO_BUF struct buf text = {0};
    buf_printf(&shifted, "%*s%s", (int)shift, "", value);
    base64_encode(buf_bytes(&shifted), &text);
    const size_t start = (shift * 8 + 5) / 6;
    const size_t end = shifted.len * 8 / 6;
    if (end >= start + BASE64_LEN_MIN)
        strings_add_once(pool, literals, pool_strndup(pool, text.data + start, end - start));
}

static void add_spellings(struct pool *pool, struct strings *literals, const char *value)
{
    strings_add_once(pool, literals, value);
    add_in_url(pool, literals, value, "/");
    /* Twice, as when a redirect carries the URL that was asked for. */
    add_in_url(pool, literals, add_in_url(pool, literals, value, ""), "");
    add_escaped(pool, literals, value, "\"\\");
    add_escaped(pool, literals, value, "\"\\/");
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(pool, literals, value, shift);
}

/* What follows an authentication scheme, or else all of `value`. */
static const char *without_scheme(const char *value)
{
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token "};
    for (size_t i = 0; i < LEN(schemes); i++)
        if (strncasecmp(value, schemes[i], strlen(schemes[i])) == 0)
            return value + strlen(schemes[i]);
    return value;
}

bool redact_is_long_enough(const char *value)
{
    size_t count = 0;
    for (const char *at = without_scheme(value); *at; at++)
        count += !isspace((uint8_t)*at);
    return count >= SECRET_LEN_MIN;
}

void redact_add_spellings(struct pool *pool, struct strings *literals, const char *value)
{
    const char *blank = strrchr(value, ' ');
    if (*value)
        add_spellings(pool, literals, value);
    if (without_scheme(value) != value && redact_is_long_enough(value))
        add_spellings(pool, literals, without_scheme(value));
    if (blank && strlen(blank + 1) >= TOKEN_LEN_MIN)
        add_spellings(pool, literals, blank + 1);
}

void redactor_free(struct redactor *redactor)
{
    buf_free(&redactor->held);
}

/* Where the end that must wait for more of `literal` starts. */
static size_t unsettled_from(const struct redactor *redactor, struct bytes literal)
{
    const struct bytes text = buf_bytes(&redactor->held);
    if (literal.len == 0)
        return text.len;
    size_t at = text.len - MIN(text.len, literal.len - 1);
    if (redactor->is_watched && !strpbrk(literal.data, "\r\n")) {
        size_t end = text.len; /* a server-sent event's lines may end in either */
        while (end > at && text.data[end - 1] != '\n' && text.data[end - 1] != '\r')
            end--;
        return end;
    }
    while (at < text.len && (text.data[at] != *literal.data ||
                             memcmp(text.data + at, literal.data, text.len - at) != 0))
        at++;
    return at;
}

/* Passes on the first `count` held bytes. The search is in the unmasked text, so that literals
 * which overlap are all hidden. */
static void release(struct redactor *redactor, size_t count, struct buf *out)
{
    const struct buf *held = &redactor->held;
    if (count == 0)
        return;
    buf_add(out, held->data, count);
    char *copy = out->data + out->len - count;
    memset(copy, SECRET_MASK, MIN(redactor->covered, count));
    for (size_t i = 0; i < redactor->literals->count; i++) {
        const struct bytes literal = bytes_of(redactor->literals->items[i]);
        for (size_t at = 0; literal.len > 0 && at < count; at++) {
            const char *found = memmem(held->data + at, held->len - at, literal.data, literal.len);
            if (!found || found >= held->data + count)
                break;
            at = (size_t)(found - held->data);
            memset(copy + at, SECRET_MASK, MIN(literal.len, count - at));
            redactor->covered = MAX(redactor->covered, at + literal.len);
            redactor->has_masked = true;
        }
    }
    redactor->covered -= MIN(redactor->covered, count);
    buf_drop_front(&redactor->held, count);
}

void redactor_feed(struct redactor *redactor, struct bytes data, struct buf *out)
{
    if (data.len == 0)
        return;
    buf_add(&redactor->held, data.data, data.len);
    size_t settled = redactor->held.len;
    for (size_t i = 0; i < redactor->literals->count; i++) {
        const size_t from = unsettled_from(redactor, bytes_of(redactor->literals->items[i]));
        settled = MIN(settled, from);
    }
    release(redactor, settled, out);
}

void redactor_end(struct redactor *redactor, struct buf *out)
{
    release(redactor, redactor->held.len, out);
}

bool redact(const struct strings *literals, struct bytes text, struct buf *out)
{
    AUTO_REDACTOR struct redactor redactor = {literals};
    redactor_feed(&redactor, text, out);
    redactor_end(&redactor, out);
    return redactor.has_masked;
}
