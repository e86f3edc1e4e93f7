/* What every tool does alike: start in a known state, choose a format, speak on stderr. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/format.h"
#include "core/base/tool_name.h"

/* Call first. Repairs closed standard descriptors, and turns signals from I/O into errors. */
void tool_start(const char *name);

/* One line on stderr, after the tool's name, with control characters spelled out. */
void tool_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Text on a terminal and JSON elsewhere, unless one was asked for. */
enum format tool_format(enum format asked);

/* Writes all of `text` to stdout, and says so if it cannot. A reader that has stopped reading is
 * waited for until shortly after a cancellation. */
MUST_USE bool tool_print(struct bytes text);
