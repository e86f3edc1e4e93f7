/* Private to this directory: reads well-formed JSON as jansson does. jansson takes a character at a
 * time, which is ten times slower on long strings and twice as slow on many small values. */
#pragma once

#include "core/json/json.h"

/* NULL for all that it is not sure of. jansson then has the last word, and the message. */
json_t *parse_quickly(struct bytes text);
