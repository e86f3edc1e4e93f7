/* Private to this directory: reads well-formed JSON as jansson does, at the speed of memory.
 * jansson takes a character at a time, which for a large input or output costs many seconds. */
#pragma once

#include "core/json/json.h"

/* NULL for all that it is not sure of. jansson then has the last word, and the message. */
json_t *parse_quickly(struct bytes text);
