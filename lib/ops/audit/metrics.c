#include "ops/audit/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "ops/audit/alerts.h"
#include "state/audit_reader.h"

/* Past either bound, a label's value is "", which no tenant or reason has. */
enum { SERIES_MAX = 200, LABEL_MAX = 256 };

enum family {
    REJECTIONS,
    APPROVALS,
    EXECUTIONS,
    STARTS,
    TIMEOUTS,
    OOM_KILLS,
    DENIALS,
    EGRESS_DENIALS,
    ARTIFACTS,
    ARTIFACT_BYTES,
    QUARANTINES,
    SCANS,
    SCAN_FINDS,
    TENANT_EXECUTIONS,
    TENANT_CPU,
    TENANT_RUN,
    DAMAGED_LINES,
    CLEANUPS_PENDING,
    RUNS_LIVE,
    RUNS_ORPHANED,
    PODS_IDLE,
    SANDBOXES_IDLE,
    TEMPLATES_LIVE,
    SESSIONS_LIVE,
    FAMILY_COUNT,
};

/* One that ends in _total is a counter, and any other a gauge. Seconds are kept as milliseconds. */
static const struct {
    const char *name;
    const char *label;
    const char *help;
} families[FAMILY_COUNT] = {
    [REJECTIONS] = {"rejections_total", "reason", "Requests and contracts that were refused."},
    [APPROVALS] = {"approvals_total", NULL, "Approvals that were given here."},
    [EXECUTIONS] = {"executions_total", "status", "Executions that have ended."},
    [STARTS] = {"starts_total", "start", "Programs that have ended, by how they were started."},
    [TIMEOUTS] = {"timeouts_total", NULL, "Executions killed for wall clock or CPU time."},
    [OOM_KILLS] = {"oom_kills_total", NULL, "Executions killed for memory."},
    [DENIALS] = {"denials_total", "limit", "Limits that programs ran into and survived."},
    [EGRESS_DENIALS] = {"egress_denials_total", "rule", "Requests that the proxy denied."},
    [ARTIFACTS] = {"artifacts_total", "status", "Files that contracts selected."},
    [ARTIFACT_BYTES] = {"artifact_bytes_total", NULL, "Bytes that were exported."},
    [QUARANTINES] = {"quarantines_total", "reason", "Artifacts that were quarantined."},
    [SCANS] = {"scans_total", "outcome", "Scans of a run's artifacts, inputs or packages."},
    [SCAN_FINDS] = {"scan_finds_total", "of", "Files in which the scanner found something."},
    [TENANT_EXECUTIONS] = {"tenant_executions_total", "tenant", "Executions that were started."},
    [TENANT_CPU] = {"tenant_cpu_seconds_total", "tenant", "CPU time used."},
    [TENANT_RUN] = {"tenant_run_seconds_total", "tenant", "Time for which programs ran."},
    [DAMAGED_LINES] = {"audit_damaged_lines", NULL, "Lines of the log that are not records."},
    [CLEANUPS_PENDING] = {"cleanups_pending", NULL, "Clean-ups that are left to sbx-reap."},
    [RUNS_LIVE] = {"runs_live", NULL, "Runs that wait or run now."},
    [RUNS_ORPHANED] = {"runs_orphaned", NULL, "Runs without a runner that are not cleaned up."},
    [PODS_IDLE] = {"pods_idle", NULL, "Warm pods that wait for a run."},
    [SANDBOXES_IDLE] = {"sandboxes_idle", NULL, "Warm local sandboxes that wait for a run."},
    [TEMPLATES_LIVE] = {"templates_live", NULL, "Templates that local sandboxes are made from."},
    [SESSIONS_LIVE] = {"sessions_live", NULL, "Sessions that have a live sandbox."},
};

enum phase { QUEUE, START, RUN, SCAN, CLEANUP_LAG, PHASE_COUNT };

static const struct pair phases[PHASE_COUNT] = {
    [QUEUE] = {"queue", "From a contract's arrival to its turn."},
    [START] = {"start", "From its turn to the program's start."},
    [RUN] = {"run", "From the program's start to its end."},
    [SCAN] = {"scan", "The scanner's time over a run's artifacts, inputs or packages."},
    [CLEANUP_LAG] = {"cleanup_lag", "From the end to a complete clean-up."},
};

static const int64_t bounds_ms[] = {5, 25, 100, 500, 2500, 10000, 60000, 600000, 3600000};

struct histogram {
    int64_t at_most[LEN(bounds_ms)];
    int64_t count;
    int64_t sum_ms;
};

struct metrics {
    json_t *series[FAMILY_COUNT]; /* numbers, by the label's value as it is printed */
    struct histogram histograms[PHASE_COUNT];
    json_t *pending;
    int64_t collect_ms; /* of the record before, if that was an end */
};

static int64_t add_capped(int64_t total, int64_t amount)
{
    return MIN(total + amount, DOC_INTEGER_MAX);
}

static void add_label_value(struct buf *out, const char *value)
{
    AUTO_BUF struct buf plain = {0};
    if (value && strlen(value) <= LABEL_MAX)
        text_add_escaped(&plain, bytes_of(value), ESCAPE_LINE_BREAKS);
    for (const char *at = buf_text(&plain); *at; at++) {
        if (*at == '"' || *at == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, *at);
    }
}

static void count(struct metrics *metrics, enum family family, const char *label, int64_t amount)
{
    json_t *series = metrics->series[family];
    AUTO_BUF struct buf value = {0};
    add_label_value(&value, label);
    const bool fits =
        json_object_get(series, buf_text(&value)) || json_object_size(series) < SERIES_MAX;
    const char *key = fits ? buf_text(&value) : "";
    if (amount >= 0)
        put_integer(series, key,
                    add_capped(json_integer_value(json_object_get(series, key)), amount));
}

static void observe(struct metrics *metrics, enum phase phase, int64_t ms)
{
    struct histogram *histogram = &metrics->histograms[phase];
    if (ms < 0)
        return;
    for (size_t i = 0; i < LEN(bounds_ms); i++)
        histogram->at_most[i] += ms <= bounds_ms[i];
    histogram->count++;
    histogram->sum_ms = add_capped(histogram->sum_ms, ms);
}

struct metrics *metrics_new(struct pool *pool)
{
    struct metrics *metrics = pool_alloc(pool, 1, sizeof *metrics);
    *metrics = (struct metrics){.pending = doc_keep(pool, json_object())};
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        metrics->series[family] = doc_keep(pool, json_object());
        if (!families[family].label)
            count(metrics, family, NULL, 0);
    }
    return metrics;
}

static void count_end(struct metrics *metrics, const json_t *record)
{
    const json_t *timings = json_object_get(record, "timings");
    const char *tenant = doc_text(record, "tenant_id");
    count(metrics, EXECUTIONS, doc_text(record, "status"), 1);
    if (doc_text(record, "start"))
        count(metrics, STARTS, doc_text(record, "start"), 1);
    count(metrics, TIMEOUTS, NULL,
          record_says(record, "reason", "wall_clock") || record_says(record, "reason", "cpu_time"));
    count(metrics, OOM_KILLS, NULL, record_says(record, "reason", "memory"));
    count(metrics, TENANT_CPU, tenant, record_number(json_object_get(record, "usage"), "cpu_ms"));
    count(metrics, TENANT_RUN, tenant, record_number(timings, "run_ms"));
    observe(metrics, QUEUE, record_number(timings, "queue_ms"));
    observe(metrics, START, record_number(timings, "start_ms"));
    observe(metrics, RUN, record_number(timings, "run_ms"));
    metrics->collect_ms = MAX(record_number(timings, "collect_ms"), 0);
    size_t i;
    const json_t *denial;
    json_array_foreach (json_object_get(record, "denials"), i, denial)
        count(metrics, DENIALS, doc_text(denial, "limit"), 1);
}

static void count_artifact(struct metrics *metrics, const json_t *artifact)
{
    count(metrics, ARTIFACTS, doc_text(artifact, "status"), 1);
    if (record_says(artifact, "status", "exported"))
        count(metrics, ARTIFACT_BYTES, NULL, record_number(artifact, "size"));
    if (record_says(artifact, "status", "quarantined"))
        count(metrics, QUARANTINES, doc_text(artifact, "reason"), 1);
}

static void count_scan(struct metrics *metrics, const json_t *scan)
{
    count(metrics, SCANS, doc_text(scan, "outcome"), 1);
    count(metrics, SCAN_FINDS, doc_text(scan, "of"), record_number(scan, "finds"));
    observe(metrics, SCAN, record_number(scan, "duration_ms"));
}

void metrics_count(struct metrics *metrics, json_t *record)
{
    const json_t *request = json_object_get(record, "request");
    const int64_t collect_ms = metrics->collect_ms;
    int64_t waited_ms;
    metrics->collect_ms = 0;
    if (record_says(record, "status", "rejected"))
        count(metrics, REJECTIONS, doc_text(record, "reason"), 1);
    else if (record_says(record, "event", "approval"))
        count(metrics, APPROVALS, NULL, 1);
    else if (record_says(record, "event", "start"))
        count(metrics, TENANT_EXECUTIONS, doc_text(record, "tenant_id"), 1);
    else if (record_says(record, "event", "end"))
        count_end(metrics, record);
    else if (record_says(record, "event", "artifact"))
        count_artifact(metrics, json_object_get(record, "artifact"));
    else if (record_says(record, "event", "scan"))
        count_scan(metrics, json_object_get(record, "scan"));
    else if (record_says(request, "decision", "deny"))
        count(metrics, EGRESS_DENIALS, doc_text(request, "rule"), 1);
    else if (cleanups_track(metrics->pending, record, &waited_ms) == CLEANUP_COMPLETED)
        observe(metrics, CLEANUP_LAG, collect_ms + waited_ms);
}

static void add_seconds(struct buf *out, int64_t ms)
{
    buf_printf(out, "%" PRId64 ".%03" PRId64 "\n", ms / 1000, ms % 1000);
}

static void add_family(struct buf *out, enum family family, json_t *series)
{
    const char *name = families[family].name;
    buf_printf(out, "# HELP sbx_%s %s\n# TYPE sbx_%s %s\n", name, families[family].help, name,
               ends_with(name, "_total") ? "counter" : "gauge");
    const char *label;
    json_t *value;
    json_object_foreach (series, label, value) {
        if (families[family].label)
            buf_printf(out, "sbx_%s{%s=\"%s\"} ", name, families[family].label, label);
        else
            buf_printf(out, "sbx_%s ", name);
        if (ends_with(name, "_seconds_total"))
            add_seconds(out, json_integer_value(value));
        else
            buf_printf(out, "%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
    }
}

static void add_histogram(struct buf *out, enum phase phase, const struct histogram *histogram)
{
    const char *name = phases[phase].name;
    buf_printf(out, "# HELP sbx_%s_seconds %s\n# TYPE sbx_%s_seconds histogram\n", name,
               phases[phase].value, name);
    for (size_t i = 0; i < LEN(bounds_ms); i++)
        buf_printf(out, "sbx_%s_seconds_bucket{le=\"%g\"} %" PRId64 "\n", name,
                   (double)bounds_ms[i] / 1000, histogram->at_most[i]);
    buf_printf(out, "sbx_%s_seconds_bucket{le=\"+Inf\"} %" PRId64 "\n", name, histogram->count);
    buf_printf(out, "sbx_%s_seconds_count %" PRId64 "\n", name, histogram->count);
    buf_printf(out, "sbx_%s_seconds_sum ", name);
    add_seconds(out, histogram->sum_ms);
}

static enum family gauge_of(const struct run_entry *run)
{
    if (!run->is_live)
        return RUNS_ORPHANED;
    if (!run->is_warm)
        return RUNS_LIVE;
    if (run->execution_id && starts_with(run->execution_id, "live_"))
        return SESSIONS_LIVE;
    if (is_same_text(run->tool, "sbx-pod"))
        return PODS_IDLE;
    return run->execution_id && starts_with(run->execution_id, "template_") ? TEMPLATES_LIVE
                                                                            : SANDBOXES_IDLE;
}

void metrics_add(struct buf *out, struct metrics *metrics, const struct run_entries *runs,
                 int64_t damaged_lines)
{
    count(metrics, DAMAGED_LINES, NULL, damaged_lines);
    count(metrics, CLEANUPS_PENDING, NULL, (int64_t)json_object_size(metrics->pending));
    for (size_t i = 0; i < runs->count; i++)
        count(metrics, gauge_of(&runs->items[i]), NULL, 1);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        add_family(out, family, metrics->series[family]);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        add_histogram(out, phase, &metrics->histograms[phase]);
}
