/* What a runner and sbx-inspect say. The inspector reads its set-up from stdin, as JSON:
 *
 *   {"build_id", "data_loss", "credentials", "max_expanded_bytes", "max_expansion_ratio",
 *    "timeout"}
 *
 * It confines itself and says so. Then it answers each file, sent as a name and a descriptor that
 * only reads, with a verdict. Hostile bytes may take it over, so the runner trusts no answer's
 * form, and gives it the files of one run only. */
#pragma once

#include "contract/policy/artifacts.h"
#include "core/base/media.h"

enum { INSPECT_SOCKET_FD = 3 };

enum inspect_packet { INSPECT_READY = 1, INSPECT_FAILURE, INSPECT_FILE, INSPECT_VERDICT };

enum { FINDING_MAX = 199 };

struct file_verdict {
    char media_type[MEDIA_TYPE_MAX + 1];
    char findings[HAZARD_COUNT][FINDING_MAX + 1]; /* the first of each hazard, or "" */
};

/* The inspector's side. It returns once the runner hangs up. */
MUST_USE bool inspector_serve(struct error *err);
/* No spool grows past `file_bytes_max`. The process is killed when the thread that started it ends,
 * and in case that fails, after `cpu_ms`. */
MUST_USE bool inspector_lock_down(int64_t file_bytes_max, int64_t cpu_ms, struct error *err);
