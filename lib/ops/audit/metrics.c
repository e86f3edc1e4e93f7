#include "ops/audit/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/clock.h"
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
    FIRST_GAUGE,
    DAMAGED_LINES = FIRST_GAUGE,
    CLEANUPS_PENDING,
    RUNS_LIVE,
    RUNS_ORPHANED,
    PODS_IDLE,
    SANDBOXES_IDLE,
    TEMPLATES_LIVE,
    SESSIONS_LIVE,
    SANDBOXES_KEPT,
    FAMILY_COUNT,
};

/* Seconds are kept as milliseconds. */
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
    [SANDBOXES_KEPT] = {"sandboxes_kept", NULL, "Sandboxes of failed runs that are kept."},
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
    json_t *pending;    /* since when each clean-up has been, by its digest */
    int64_t collect_ms; /* of the record before, if that was an end */
};

static int64_t add_capped(int64_t total, int64_t amount)
{
    return MIN(total + amount, DOC_INTEGER_MAX);
}

static void add_label_value(struct buf *out, const char *value)
{
    AUTO_BUF struct buf plain = {0};
    text_add_escaped(&plain, bytes_of(value), ESCAPE_LINE_BREAKS);
    for (const char *at = buf_text(&plain); *at; at++) {
        if (*at == '"' || *at == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, *at);
    }
}

static json_t *series_of(json_t *all, const char *label)
{
    /* Without a backslash, a value that is printed is the value itself. */
    json_t *known = strchr(label, '\\') ? NULL : json_object_get(all, label);
    if (known)
        return known;
    AUTO_BUF struct buf value = {0};
    if (strlen(label) <= LABEL_MAX)
        add_label_value(&value, label);
    const bool fits = json_object_get(all, buf_text(&value)) || json_object_size(all) < SERIES_MAX;
    const char *key = fits ? buf_text(&value) : "";
    if (!json_object_get(all, key))
        put_integer(all, key, 0);
    return json_object_get(all, key);
}

static void count(struct metrics *metrics, enum family family, const char *label, int64_t amount)
{
    json_t *total = amount >= 0 ? series_of(metrics->series[family], label ?: "") : NULL;
    json_integer_set(total, add_capped(json_integer_value(total), amount));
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

static int64_t saved_number(const json_t *object, const char *key)
{
    return MAX(record_number(object, key), 0);
}

static json_t *restore_numbers(struct pool *pool, json_t *saved)
{
    json_t *numbers = doc_keep(pool, json_object());
    const char *key;
    const json_t *value;
    json_object_foreach (saved, key, value)
        put_integer(numbers, key, saved_number(saved, key));
    return numbers;
}

/* A checkpoint is no more trusted than any record: it must not print a series of its own making. */
static bool is_printed_value(const char *value)
{
    for (const char *at = value; *at; at++)
        if ((uint8_t)*at < ' ' || *at == '"' || (*at == '\\' && *++at != '\\' && *at != '"'))
            return false;
    return true;
}

static void restore_family(struct metrics *metrics, enum family family, json_t *saved)
{
    const char *label;
    const json_t *value;
    json_object_foreach (saved, label, value)
        if (families[family].label ? is_printed_value(label) : !*label)
            put_integer(metrics->series[family], label, saved_number(saved, label));
}

struct bound_name {
    char text[24];
};

static struct bound_name bound_name(size_t index)
{
    struct bound_name name;
    (void)snprintf(name.text, sizeof name.text, "%" PRId64, bounds_ms[index]);
    return name;
}

struct metrics *metrics_new(struct pool *pool, const json_t *checkpoint)
{
    const json_t *totals = json_object_get(checkpoint, "totals");
    struct metrics *metrics = pool_alloc(pool, 1, sizeof *metrics);
    metrics->pending = restore_numbers(pool, json_object_get(totals, "pending"));
    metrics->collect_ms = saved_number(totals, "collect_ms");
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        metrics->series[family] = doc_keep(pool, json_object());
        if (family < FIRST_GAUGE && !families[family].label)
            count(metrics, family, NULL, 0);
        if (family < FIRST_GAUGE)
            restore_family(metrics, family, json_object_get(totals, families[family].name));
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const json_t *saved = json_object_get(totals, phases[phase].name);
        struct histogram *histogram = &metrics->histograms[phase];
        for (size_t i = 0; i < LEN(bounds_ms); i++)
            histogram->at_most[i] = saved_number(saved, bound_name(i).text);
        histogram->count = saved_number(saved, "count");
        histogram->sum_ms = saved_number(saved, "sum_ms");
    }
    return metrics;
}

json_t *metrics_save(const struct metrics *metrics)
{
    json_t *totals = json_object();
    for (enum family family = 0; family < FIRST_GAUGE; family++)
        put(totals, families[family].name, json_incref(metrics->series[family]));
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        json_t *saved = put_object(totals, phases[phase].name);
        const struct histogram *histogram = &metrics->histograms[phase];
        for (size_t i = 0; i < LEN(bounds_ms); i++)
            put_integer(saved, bound_name(i).text, histogram->at_most[i]);
        put_integer(saved, "count", histogram->count);
        put_integer(saved, "sum_ms", histogram->sum_ms);
    }
    put(totals, "pending", json_incref(metrics->pending));
    put_integer(totals, "collect_ms", metrics->collect_ms);
    return totals;
}

static void count_end(struct metrics *metrics, const struct tape_value *record)
{
    const struct tape_value *timings = tape_get(record, "timings");
    const char *tenant = tape_text(record, "tenant_id");
    const char *reason = tape_text(record, "reason");
    const char *start = tape_text(record, "start");
    count(metrics, EXECUTIONS, tape_text(record, "status"), 1);
    if (start)
        count(metrics, STARTS, start, 1);
    if (is_same_text(reason, "wall_clock") || is_same_text(reason, "cpu_time"))
        count(metrics, TIMEOUTS, NULL, 1);
    if (is_same_text(reason, "memory"))
        count(metrics, OOM_KILLS, NULL, 1);
    count(metrics, TENANT_CPU, tenant, tape_number(tape_get(record, "usage"), "cpu_ms"));
    count(metrics, TENANT_RUN, tenant, tape_number(timings, "run_ms"));
    observe(metrics, QUEUE, tape_number(timings, "queue_ms"));
    observe(metrics, START, tape_number(timings, "start_ms"));
    observe(metrics, RUN, tape_number(timings, "run_ms"));
    metrics->collect_ms = MAX(tape_number(timings, "collect_ms"), 0);
    const struct tape_value *denials = tape_get(record, "denials");
    for (const struct tape_value *denial = NULL; (denial = tape_next(denials, denial));)
        count(metrics, DENIALS, tape_text(denial, "limit"), 1);
}

static void count_artifact(struct metrics *metrics, const struct tape_value *artifact)
{
    const char *status = tape_text(artifact, "status");
    count(metrics, ARTIFACTS, status, 1);
    if (is_same_text(status, "exported"))
        count(metrics, ARTIFACT_BYTES, NULL, tape_number(artifact, "size"));
    if (is_same_text(status, "quarantined"))
        count(metrics, QUARANTINES, tape_text(artifact, "reason"), 1);
}

static void count_scan(struct metrics *metrics, const struct tape_value *scan)
{
    count(metrics, SCANS, tape_text(scan, "outcome"), 1);
    count(metrics, SCAN_FINDS, tape_text(scan, "of"), tape_number(scan, "finds"));
    observe(metrics, SCAN, tape_number(scan, "duration_ms"));
}

static void count_cleanup(struct metrics *metrics, const struct tape_value *record,
                          int64_t collect_ms)
{
    const char *digest = tape_text(record, "contract_digest");
    if (!digest)
        return;
    const bool is_complete = is_same_text(tape_text(record, "cleanup"), "complete");
    const json_t *since = json_object_get(metrics->pending, digest);
    int64_t time_ms = 0;
    if ((since || !is_complete) && !timestamp_parse(tape_text(record, "time") ?: "", &time_ms))
        time_ms = 0;
    if (is_complete)
        observe(metrics, CLEANUP_LAG, collect_ms + MAX(time_ms - json_integer_value(since), 0));
    if (is_complete && since)
        json_object_del(metrics->pending, digest);
    else if (!is_complete && !since && json_object_size(metrics->pending) < CLEANUPS_PENDING_MAX)
        put_integer(metrics->pending, digest, time_ms);
}

void metrics_count(struct metrics *metrics, const struct tape_value *record)
{
    const char *event = tape_text(record, "event") ?: "";
    const int64_t collect_ms = metrics->collect_ms;
    metrics->collect_ms = 0;
    if (is_same_text(tape_text(record, "status"), "rejected"))
        count(metrics, REJECTIONS, tape_text(record, "reason"), 1);
    else if (strcmp(event, "start") == 0)
        count(metrics, TENANT_EXECUTIONS, tape_text(record, "tenant_id"), 1);
    else if (strcmp(event, "end") == 0)
        count_end(metrics, record);
    else if (strcmp(event, "cleanup") == 0)
        count_cleanup(metrics, record, collect_ms);
    else if (strcmp(event, "approval") == 0)
        count(metrics, APPROVALS, NULL, 1);
    else if (strcmp(event, "artifact") == 0)
        count_artifact(metrics, tape_get(record, "artifact"));
    else if (strcmp(event, "scan") == 0)
        count_scan(metrics, tape_get(record, "scan"));
    else if (is_same_text(tape_text(tape_get(record, "request"), "decision"), "deny"))
        count(metrics, EGRESS_DENIALS, tape_text(tape_get(record, "request"), "rule"), 1);
}

static void add_seconds(struct buf *out, int64_t ms)
{
    buf_printf(out, "%" PRId64 ".%03" PRId64 "\n", ms / 1000, ms % 1000);
}

/* `place` is the label of the state directory. */
static void add_family(struct buf *out, enum family family, json_t *series, const char *place)
{
    const char *name = families[family].name;
    const char *label;
    json_t *value;
    json_object_foreach (series, label, value) {
        if (families[family].label)
            buf_printf(out, "sbx_%s{%s=\"%s\",%s} ", name, families[family].label, label, place);
        else
            buf_printf(out, "sbx_%s{%s} ", name, place);
        if (ends_with(name, "_seconds_total"))
            add_seconds(out, json_integer_value(value));
        else
            buf_printf(out, "%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
    }
}

static void add_histogram(struct buf *out, const char *name, const struct histogram *histogram,
                          const char *place)
{
    for (size_t i = 0; i < LEN(bounds_ms); i++)
        buf_printf(out, "sbx_%s_seconds_bucket{le=\"%g\",%s} %" PRId64 "\n", name,
                   (double)bounds_ms[i] / 1000, place, histogram->at_most[i]);
    buf_printf(out, "sbx_%s_seconds_bucket{le=\"+Inf\",%s} %" PRId64 "\n", name, place,
               histogram->count);
    buf_printf(out, "sbx_%s_seconds_count{%s} %" PRId64 "\n", name, place, histogram->count);
    buf_printf(out, "sbx_%s_seconds_sum{%s} ", name, place);
    add_seconds(out, histogram->sum_ms);
}

static enum family gauge_of(const struct run_entry *run)
{
    if (!run->is_live)
        return RUNS_ORPHANED;
    if (is_same_text(run->state, "kept"))
        return SANDBOXES_KEPT;
    if (!run->is_warm)
        return RUNS_LIVE;
    if (run->execution_id && starts_with(run->execution_id, "live_"))
        return SESSIONS_LIVE;
    if (is_same_text(run->tool, "sbx-pod"))
        return PODS_IDLE;
    return run->execution_id && starts_with(run->execution_id, "template_") ? TEMPLATES_LIVE
                                                                            : SANDBOXES_IDLE;
}

void metrics_set_gauges(struct metrics *metrics, const struct run_entries *runs,
                        int64_t damaged_lines)
{
    count(metrics, DAMAGED_LINES, NULL, damaged_lines);
    count(metrics, CLEANUPS_PENDING, NULL, (int64_t)json_object_size(metrics->pending));
    for (enum family family = RUNS_LIVE; runs && family < FAMILY_COUNT; family++)
        count(metrics, family, NULL, 0);
    for (size_t i = 0; runs && i < runs->count; i++)
        count(metrics, gauge_of(&runs->items[i]), NULL, 1);
}

bool metrics_add(const struct metrics *metrics, size_t index, const char *state_dir,
                 struct buf *heading, struct buf *series)
{
    AUTO_BUF struct buf place = {0};
    buf_add_text(&place, "state_dir=\"");
    add_label_value(&place, state_dir);
    buf_add_char(&place, '"');
    if (index < FAMILY_COUNT) {
        const char *name = families[index].name;
        buf_printf(heading, "# HELP sbx_%s %s\n# TYPE sbx_%s %s\n", name, families[index].help,
                   name, index < FIRST_GAUGE ? "counter" : "gauge");
        add_family(series, (enum family)index, metrics->series[index], place.data);
        return true;
    }
    const size_t phase = index - FAMILY_COUNT;
    if (phase >= PHASE_COUNT)
        return false;
    const char *name = phases[phase].name;
    buf_printf(heading, "# HELP sbx_%s_seconds %s\n# TYPE sbx_%s_seconds histogram\n", name,
               phases[phase].value, name);
    add_histogram(series, name, &metrics->histograms[phase], place.data);
    return true;
}
