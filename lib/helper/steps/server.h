/* The step server: the one long job of a live sandbox, which runs each step inside it. It has no
 * more rights than the steps have, and enforces nothing. */
#pragma once

#include "core/base/error.h"

#define STEP_SERVER_ARGUMENT "steps" /* of sbx-agent */

/* Speaks helper/steps/protocol.h on stdin and stdout, until stdin ends. */
MUST_USE bool steps_serve(struct error *err);
