/* Why an execution ended as it did, and the status and exit code that follow. */
#pragma once

#include "core/base/macros.h"

enum exit_code {
    EXIT_WELL = 0,
    EXIT_CODE_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_REFUSED = 3,
    EXIT_HOST = 4,
};

enum status {
    STATUS_SUCCEEDED,
    STATUS_FAILED,
    STATUS_KILLED,
    STATUS_REJECTED,
    STATUS_CANCELLED,
    STATUS_ERROR,
    STATUS_LOST,
    STATUS_COUNT,
};

enum reason {
    REASON_NONE,
    REASON_EXITED,
    REASON_SIGNAL,
    REASON_WALL_CLOCK,
    REASON_CPU_TIME,
    REASON_MEMORY,
    REASON_OUTPUT,
    REASON_PIDS,
    REASON_WORKSPACE,
    REASON_DATA_LOSS,
    REASON_SESSION_SIZE,
    REASON_BAD_INPUT,
    REASON_LINT,
    REASON_POLICY,
    REASON_TIER,
    REASON_DIGEST,
    REASON_SIGNATURE,
    REASON_APPROVAL,
    REASON_EXPIRED,
    REASON_REPLAYED,
    REASON_NETWORK_UNVERIFIED,
    REASON_SESSION,
    REASON_SCAN,
    REASON_CANCELLED,
    REASON_ISOLATION,
    REASON_RUNTIME_MISSING,
    REASON_STATE,
    REASON_CLUSTER_UNREACHABLE,
    REASON_FORBIDDEN,
    REASON_ADMISSION,
    REASON_QUOTA,
    REASON_UNSCHEDULABLE,
    REASON_IMAGE_PULL,
    REASON_EVICTED,
    REASON_DELETED,
    REASON_CREDENTIAL,
    REASON_INSTALL,
    REASON_RUNNER_LOST,
    REASON_SESSION_LOST,
    REASON_COUNT,
};

extern const char *const status_names[STATUS_COUNT];

const char *reason_name(enum reason reason);

/* REASON_EXITED gives STATUS_FAILED: only the program's exit code can make it a success. */
enum status reason_status(enum reason reason);

enum exit_code status_exit_code(enum status status, enum reason reason);
