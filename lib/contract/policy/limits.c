#include "contract/policy/limits.h"

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)
#define TIB (1024 * GIB)

const struct limit_spec limit_specs[LIMIT_COUNT] = {
    [LIMIT_WALL_CLOCK] = {"wall_clock_ms",
                          "timeout",
                          "DURATION",
                          "time by the clock, as 8s",
                          {UNIT_MILLISECONDS, 1, YEAR_MS}},
    [LIMIT_START_TIMEOUT] = {"start_timeout_ms",
                             "start-timeout",
                             "DURATION",
                             "time to start, apart from --timeout",
                             {UNIT_MILLISECONDS, 1, YEAR_MS},
                             .is_optional = true},
    [LIMIT_CPU_TIME] = {"cpu_time_ms",
                        "cpu-time",
                        "DURATION",
                        "CPU time of all processes",
                        {UNIT_MILLISECONDS, 1, YEAR_MS},
                        .is_optional = true},
    /* The kernel's smallest quota is 1 ms in each period of 100 ms. */
    [LIMIT_CPU_RATE] =
        {"cpu_millis", "cpu", "RATE", "CPUs at once, as 500m or 2", {UNIT_MILLICPUS, 10, 4096000}},
    [LIMIT_MEMORY] = {"memory_bytes",
                      "memory",
                      "SIZE",
                      "memory of all processes, as 512Mi",
                      {UNIT_BYTES, 4 * MIB, 64 * TIB}},
    [LIMIT_PIDS] = {"pids", "pids", "N", "processes and threads at once", {UNIT_COUNT, 1, 1000000}},
    [LIMIT_OPEN_FILES] =
        {"open_files", "open-files", "N", "descriptors in each process", {UNIT_COUNT, 8, 1048576}},
    [LIMIT_WORKSPACE_BYTES] = {"workspace_bytes",
                               "workspace",
                               "SIZE",
                               "all writable space",
                               {UNIT_BYTES, 4 * KIB, 64 * TIB}},
    [LIMIT_WORKSPACE_FILES] = {"workspace_files",
                               "workspace-files",
                               "N",
                               "files and directories the program may add",
                               {UNIT_COUNT, 1, 100000000}},
    [LIMIT_OUTPUT] =
        {"output_bytes", "max-output", "SIZE", "stdout plus stderr", {UNIT_BYTES, 1, GIB}},
};

struct quantity_text limit_format(const struct limits *limits, enum limit limit)
{
    return quantity_format(limits->of[limit], limit_specs[limit].range.unit);
}

bool limits_check_names(const struct node *object, struct error *err)
{
    const char *wall_clock = limit_specs[LIMIT_WALL_CLOCK].field;
    return read_misnomer(FIELD(object, "timeout"), wall_clock, err) &&
           read_misnomer(FIELD(object, "timeout_ms"), wall_clock, err) &&
           read_misnomer(FIELD(object, "max_output"), limit_specs[LIMIT_OUTPUT].field, err);
}

void limits_put(json_t *object, const struct limits *limits)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        put_measure(object, limit_specs[i].field, limits->of[i] ? limits->of[i] : -1);
}
