/* sbx-inspect's side of protocol.h. */
#pragma once

#include "core/base/error.h"

/* Returns once the runner hangs up. */
MUST_USE bool inspect_serve(struct error *err);
