/* After this, the process can compute, use the descriptors that it has or is sent, and exit. */
#pragma once

#include "core/base/error.h"

/* No spool grows past `file_bytes_max`. The process is killed when the thread that started it ends,
 * and in case that fails, after `cpu_ms`. */
MUST_USE bool inspect_confine(int64_t file_bytes_max, int64_t cpu_ms, struct error *err);
