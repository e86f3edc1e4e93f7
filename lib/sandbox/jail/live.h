/* A live jail's program runs only during steps. Between them its init sleeps. */
#pragma once

#include "sandbox/jail/endpoint.h"
#include "sandbox/jail/jail.h"

/* How long a step outlasts its wall clock, or the last jail_extend_step. */
enum { JAIL_STEP_GRACE_MS = 5000 };

struct jail_step {
    int64_t disk_blocks; /* for all of the writable places; both 0 if they stay as they are */
    int64_t disk_inodes;
    int64_t tasks;       /* as in the spec */
    int64_t deadline_ms; /* on the steady clock */
    size_t endpoint_count;
    struct ip_endpoint endpoints[ENDPOINTS_MAX];
};

/* Both after JAIL_STARTED, in turn, and the second first. The first is answered by a report for
 * each endpoint and then JAIL_STEP_BEGUN, and the second by JAIL_STEP_ENDED. With a freezer, the
 * cgroup tells when that holds. */
void jail_begin_step(struct jail *jail, const struct jail_step *step);
void jail_end_step(struct jail *jail);
void jail_extend_step(const struct jail *jail);
