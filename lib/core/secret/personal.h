/* Numbers that identify a person or their money. */
#pragma once

#include "core/secret/shapes.h"

/* Finds the next one after `secret`, which starts zeroed. */
bool personal_data_next(struct bytes text, struct secret *secret);
