/* Each tool of a pipe would print a lint refusal again. The first notes where it printed it, so
 * that a later one leaves it out there, and only there. */
#pragma once

#include "core/json/node.h"

/* Call after the message of `result` went to stderr. Does nothing unless stdout is a pipe. */
void lint_refusal_mark_printed(json_t *result);

/* A new reference: `doc` itself, or a copy without what was already printed where `fd` leads. */
json_t *lint_refusal_for(json_t *doc, int fd);
