#include "run/job/audit_critical.h"

#include "core/base/clock.h"

enum { SAMPLES_MAX = 1000, SAMPLE_GAP_MIN_MS = 1000 };

enum durability durability_for(enum risk risk)
{
    return risk == RISK_CRITICAL ? AUDIT_SYNCED : AUDIT_BUFFERED;
}

bool run_is_critical(const struct job *job)
{
    return job->record && job->request.risk == RISK_CRITICAL;
}

void audit_critical_event(const struct job *job, const char *event, json_t *detail)
{
    json_auto_t *record = result_record_head(job->result, event);
    put(record, event, detail);
    (void)!audit_append(job->record->state, &record, 1, AUDIT_SYNCED, &(struct error){0});
}

int64_t audit_critical_sample(const struct job *job, int64_t due_ms)
{
    if (!run_is_critical(job))
        return INT64_MAX;
    const struct run_usage *usage = &job->result->usage;
    if (steady_ms() < due_ms)
        return due_ms;
    if (job->result->started_at_ms && usage->cpu_ms != UNMEASURED) {
        json_t *sample = json_object();
        put_measure(sample, "cpu_ms", usage->cpu_ms);
        put_measure(sample, "memory_peak_bytes", usage->memory_peak_bytes);
        put_measure(sample, "pids_peak", usage->pids_peak);
        audit_critical_event(job, "usage", sample);
    }
    const int64_t wall_clock_ms = job->request.limits.of[LIMIT_WALL_CLOCK];
    return steady_ms() + MAX(wall_clock_ms / SAMPLES_MAX, SAMPLE_GAP_MIN_MS);
}
