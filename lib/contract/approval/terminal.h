/* Asks the person at /dev/tty. Never stdin, which whoever wrote the contract controls. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"

/* Shows `review`, and returns whether the answer was yes. If not, `err` has the reason given. */
MUST_USE bool terminal_ask(struct bytes review, struct error *err);
