#include "core/base/traceparent.h"

#include <string.h>

#include "core/base/text.h"

enum {
    BYTE_LEN = 2,
    TRACE_ID_AT = BYTE_LEN + 1,
    SPAN_ID_AT = TRACE_ID_AT + TRACE_ID_LEN + 1,
    FLAGS_AT = SPAN_ID_AT + SPAN_ID_LEN + 1,
};

static bool is_hex(const char *text, size_t len)
{
    return strspn(text, "0123456789abcdef") == len;
}

static bool is_id(const char *text, size_t len, char next)
{
    return is_hex(text, len) && text[len] == next && strspn(text, "0") < len;
}

bool is_w3c_trace_id(const char *text)
{
    return is_id(text, TRACE_ID_LEN, '\0');
}

bool traceparent_parse(const char *text, struct trace_context *out)
{
    if (!is_hex(text, BYTE_LEN) || text[BYTE_LEN] != '-' || starts_with(text, "ff") ||
        !is_id(text + TRACE_ID_AT, TRACE_ID_LEN, '-') ||
        !is_id(text + SPAN_ID_AT, SPAN_ID_LEN, '-') || !is_hex(text + FLAGS_AT, BYTE_LEN))
        return false;
    /* Only a later version may have more fields. */
    const char next = text[FLAGS_AT + BYTE_LEN];
    if (next && (next != '-' || starts_with(text, "00")))
        return false;
    *out = (struct trace_context){0};
    memcpy(out->trace_id, text + TRACE_ID_AT, TRACE_ID_LEN);
    memcpy(out->span_id, text + SPAN_ID_AT, SPAN_ID_LEN);
    return true;
}
