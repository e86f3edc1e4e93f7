/* What a start record says of the program that ran and of what it was given. The log is kept longer
 * and read more widely than a contract, so all text is masked and bounded. */
#pragma once

#include "contract/request/request.h"

/* The request's files must have their hashes. */
void invocation_put(json_t *record, const struct policy *policy, const struct request *request);
