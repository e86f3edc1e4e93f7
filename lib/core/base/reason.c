#include "core/base/reason.h"

const char *const status_names[STATUS_COUNT] = {
    [STATUS_SUCCEEDED] = "succeeded", [STATUS_FAILED] = "failed",       [STATUS_KILLED] = "killed",
    [STATUS_REJECTED] = "rejected",   [STATUS_CANCELLED] = "cancelled", [STATUS_ERROR] = "error",
    [STATUS_LOST] = "lost",
};

static const struct {
    const char *name;
    enum status status;
} reasons[REASON_COUNT] = {
    [REASON_NONE] = {"none", STATUS_LOST},
    [REASON_EXITED] = {"exited", STATUS_FAILED},
    [REASON_SIGNAL] = {"signal", STATUS_FAILED},
    [REASON_WALL_CLOCK] = {"wall_clock", STATUS_KILLED},
    [REASON_CPU_TIME] = {"cpu_time", STATUS_KILLED},
    [REASON_MEMORY] = {"memory", STATUS_KILLED},
    [REASON_OUTPUT] = {"output", STATUS_KILLED},
    [REASON_PIDS] = {"pids", STATUS_KILLED},
    [REASON_WORKSPACE] = {"workspace", STATUS_KILLED},
    [REASON_DATA_LOSS] = {"data_loss", STATUS_KILLED},
    [REASON_SESSION_SIZE] = {"session_size", STATUS_KILLED},
    [REASON_BAD_INPUT] = {"bad_input", STATUS_REJECTED},
    [REASON_LINT] = {"lint", STATUS_REJECTED},
    [REASON_POLICY] = {"policy", STATUS_REJECTED},
    [REASON_TIER] = {"tier", STATUS_REJECTED},
    [REASON_DIGEST] = {"digest", STATUS_REJECTED},
    [REASON_SIGNATURE] = {"signature", STATUS_REJECTED},
    [REASON_APPROVAL] = {"approval", STATUS_REJECTED},
    [REASON_EXPIRED] = {"expired", STATUS_REJECTED},
    [REASON_REPLAYED] = {"replayed", STATUS_REJECTED},
    [REASON_NETWORK_UNVERIFIED] = {"network_unverified", STATUS_REJECTED},
    [REASON_SESSION] = {"session", STATUS_REJECTED},
    [REASON_SCAN] = {"scan", STATUS_REJECTED},
    [REASON_CANCELLED] = {"cancelled", STATUS_CANCELLED},
    [REASON_ISOLATION] = {"isolation", STATUS_ERROR},
    [REASON_RUNTIME_MISSING] = {"runtime_missing", STATUS_ERROR},
    [REASON_STATE] = {"state", STATUS_ERROR},
    [REASON_CLUSTER_UNREACHABLE] = {"cluster_unreachable", STATUS_ERROR},
    [REASON_FORBIDDEN] = {"forbidden", STATUS_ERROR},
    [REASON_ADMISSION] = {"admission", STATUS_ERROR},
    [REASON_QUOTA] = {"quota", STATUS_ERROR},
    [REASON_UNSCHEDULABLE] = {"unschedulable", STATUS_ERROR},
    [REASON_IMAGE_PULL] = {"image_pull", STATUS_ERROR},
    [REASON_EVICTED] = {"evicted", STATUS_ERROR},
    [REASON_DELETED] = {"deleted", STATUS_ERROR},
    [REASON_CREDENTIAL] = {"credential", STATUS_ERROR},
    [REASON_INSTALL] = {"install", STATUS_ERROR},
    [REASON_RUNNER_LOST] = {"runner_lost", STATUS_LOST},
    [REASON_SESSION_LOST] = {"session_lost", STATUS_LOST},
};

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

enum status reason_status(enum reason reason)
{
    return reasons[reason].status;
}

enum exit_code status_exit_code(enum status status, enum reason reason)
{
    switch (status) {
    case STATUS_SUCCEEDED:
        return EXIT_WELL;
    case STATUS_FAILED:
    case STATUS_KILLED:
    case STATUS_CANCELLED:
        return EXIT_CODE_FAILED;
    case STATUS_REJECTED:
        return reason == REASON_BAD_INPUT ? EXIT_USAGE : EXIT_REFUSED;
    default:
        return EXIT_HOST;
    }
}
