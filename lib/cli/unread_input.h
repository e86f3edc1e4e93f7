/* Data that was piped to a tool which does not read it. */
#pragma once

#include "core/base/macros.h"

/* Whether standard input looks meant for the program. Never reads it, and never waits. */
bool stdin_has_unread_input(void);
