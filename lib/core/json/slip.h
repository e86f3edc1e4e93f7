/* The usual slips in a file typed or pasted by hand, which a parser describes only in terms of its
 * grammar. Each hint is for the end of its message, and is "" if no slip explains the fault. */
#pragma once

#include "core/base/buf.h"

const char *json_slip_hint(struct bytes text, size_t offset);
/* `line` and `column` count from 0. */
const char *yaml_slip_hint(struct bytes text, size_t line, size_t column);
