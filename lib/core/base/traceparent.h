/* The traceparent header of W3C Trace Context. */
#pragma once

#include "core/base/macros.h"

enum { TRACE_ID_LEN = 32, SPAN_ID_LEN = 16 };

/* In lower-case hex. */
struct trace_context {
    char trace_id[TRACE_ID_LEN + 1];
    char span_id[SPAN_ID_LEN + 1];
};

MUST_USE bool traceparent_parse(const char *text, struct trace_context *out);
bool is_w3c_trace_id(const char *text);
