#include "contract/result/result.h"

#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/tool_name.h"

const char *const start_kind_names[START_END] = {NULL, "cold", "warm", "forked", "live"};
static const char *const variables_names[VARIABLES_END] = {NULL, "kept", "new"};

struct result result_new(struct identity identity)
{
    return (struct result){
        .exit_code = UNMEASURED,
        .signal = UNMEASURED,
        .usage = {UNMEASURED, UNMEASURED, UNMEASURED},
        .timings = {UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED},
        .identity = identity,
    };
}

void result_identify(struct result *result, const struct contract *contract)
{
    result->identity = contract->request.identity;
    result->contract_digest = contract->digest;
    result->code_sha256 = contract->code_sha256.hex;
    result->policy = contract->policy;
    result->tier = contract->tier;
    result->contract_lint = contract->lint;
    result->entrypoint = contract->request.entrypoint;
}

enum status result_status(const struct result *result)
{
    bool is_success = result->ending.reason == REASON_EXITED && result->exit_code == 0;
    enum status status = is_success ? STATUS_SUCCEEDED : reason_status(result->ending.reason);
    return status == STATUS_ERROR && result->started_at_ms ? STATUS_LOST : status;
}

static void put_verdict(json_t *doc, const struct result *result)
{
    put_text(doc, "status", status_names[result_status(result)]);
    put_text(doc, "reason", reason_name(result->ending.reason));
    put_text(doc, "message", result->ending.message);
    put_measure(doc, "exit_code", result->exit_code);
    put_measure(doc, "signal", result->signal);
}

static void put_output(json_t *doc, const char *key, const char *encoded_key, struct bytes output)
{
    put(doc, key, text_value(output));
    if (!utf8_is_valid(output))
        put_base64(doc, encoded_key, output);
}

static json_t *text_or_null(struct bytes text)
{
    return text.data ? text_value(text) : json_null();
}

static void put_exception(json_t *doc, const struct exception *exception)
{
    if (!exception->name.data) {
        put(doc, "exception", NULL);
        return;
    }
    json_t *member = put_object(doc, "exception");
    put(member, "name", text_value(exception->name));
    put(member, "message", text_value(exception->message));
    put(member, "traceback", text_value(exception->traceback));
}

void installed_put(json_t *doc, const struct installed_list *installed)
{
    json_t *list = installed->count > 0 ? put_array(doc, "installed") : NULL;
    for (size_t i = 0; i < installed->count; i++) {
        json_t *package = append_object(list);
        put_text(package, "ecosystem", ecosystem_names[installed->items[i].ecosystem]);
        put_text(package, "name", installed->items[i].name);
        put_text(package, "version", installed->items[i].version);
        put_text(package, "hash", installed->items[i].hash);
    }
}

bool installed_read(struct pool *pool, const struct node *list, struct installed_list *out,
                    struct error *err)
{
    if (!read_array(list, DOC_VALUES_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node node = node_at(list, i);
        struct installed_package package = {0};
        if (!read_required(FIELD(&node, "name"), err) ||
            !read_choice(FIELD(&node, "ecosystem"), NAMES(ecosystem_names), &package.ecosystem,
                         err) ||
            !read_text(FIELD(&node, "name"), &package.name, err) ||
            !read_text(FIELD(&node, "version"), &package.version, err) ||
            !read_text(FIELD(&node, "hash"), &package.hash, err))
            return false;
        POOL_PUSH(pool, out, package);
    }
    return true;
}

static void put_package_cache(json_t *doc, const struct result *result)
{
    json_t *cache = result->installed.count > 0 ? put_object(doc, "package_cache") : NULL;
    for (size_t i = 0; cache && i < ECOSYSTEM_COUNT; i++) {
        const struct package_origin *origin = &result->package_origins[i];
        if (!origin->resolved_at_ms)
            continue;
        json_t *entry = put_object(cache, ecosystem_names[i]);
        put(entry, "hit", json_boolean(origin->is_cache_hit));
        put(entry, "mounted", json_boolean(origin->is_mounted));
        put_time(entry, "resolved_at", origin->resolved_at_ms);
    }
}

static void put_data_loss(json_t *doc, const struct result *result)
{
    json_t *list = result->data_loss.count > 0 ? put_array(doc, "data_loss") : NULL;
    for (size_t i = 0; i < result->data_loss.count; i++) {
        const struct data_loss *found = &result->data_loss.items[i];
        json_t *entry = append_object(list);
        put_text(entry, "stream", found->stream);
        put_text(entry, "first_kind", found->first_kind);
        put_integer(entry, "count", found->count);
        put_text(entry, "action", data_loss_action_names[found->action]);
    }
}

static void put_admission(json_t *doc, const struct admission_changes *changes)
{
    json_t *list = changes->count > 0 ? put_array(doc, "admission") : NULL;
    for (size_t i = 0; i < changes->count; i++) {
        const struct admission_change *change = &changes->items[i];
        json_t *entry = append_object(list);
        put_text(entry, "field", change->field);
        put_text(entry, "sent", *change->sent ? change->sent : NULL);
        put_text(entry, "admitted", *change->admitted ? change->admitted : NULL);
    }
}

static void put_measures(json_t *doc, const struct result *result)
{
    put(doc, "truncated", json_boolean(result->is_truncated));
    if (result->is_attached)
        put(doc, "attached", json_true());
    if (result->kept_until_ms)
        put_time(doc, "kept_until", result->kept_until_ms);
    json_t *denials = put_array(doc, "denials");
    for (size_t i = 0; i < result->denials.count; i++) {
        json_t *denial = append_object(denials);
        put_text(denial, "limit", result->denials.items[i].limit);
        put_text(denial, "detail", result->denials.items[i].detail);
        put_text(denial, "field", result->denials.items[i].field);
    }

    put_admission(doc, &result->admission);
    installed_put(doc, &result->installed);
    put_package_cache(doc, result);
    put_data_loss(doc, result);
    const struct egress_log *egress = &result->egress;
    const int64_t omitted =
        egress->allowed + egress->denied - (int64_t)json_array_size(egress->entries);
    if (omitted > 0)
        put_integer(doc, "egress_omitted", omitted);

    json_t *usage = put_object(doc, "usage");
    put_measure(usage, "cpu_ms", result->usage.cpu_ms);
    put_measure(usage, "memory_peak_bytes", result->usage.memory_peak_bytes);
    put_measure(usage, "pids_peak", result->usage.pids_peak);
    if (result->egress.counts_tokens) {
        put_integer(usage, "tokens", result->egress.tokens);
        put_integer(usage, "estimated_tokens", result->egress.estimated_tokens);
    }

    put_text(doc, "start", start_kind_names[result->started_at_ms ? result->start : START_NONE]);
    json_t *timings = put_object(doc, "timings");
    put_measure(timings, "queue_ms", result->timings.queue_ms);
    put_measure(timings, "start_ms", result->timings.start_ms);
    put_measure(timings, "run_ms", result->timings.run_ms);
    put_measure(timings, "collect_ms", result->timings.collect_ms);
}

void enforcement_put(json_t *doc, const struct enforcement *held_by)
{
    json_t *enforcement = put_object(doc, "enforcement");
    put_text(enforcement, "memory", held_by->memory);
    put_text(enforcement, "pids", held_by->pids);
    put_text(enforcement, "cpu", held_by->cpu);
    put_text(enforcement, "network", held_by->network);
    put_text(enforcement, "syscalls", held_by->syscalls);
    put_text(enforcement, "filesystem", held_by->filesystem);
    if (held_by->freeze)
        put_text(enforcement, "freeze", held_by->freeze);
    if (held_by->inputs)
        put_text(enforcement, "inputs", held_by->inputs);
}

static const char *const artifact_status_names[ARTIFACT_STATUS_COUNT] = {"exported", "quarantined",
                                                                         "refused"};

enum artifact_status artifact_status(const struct artifact *artifact)
{
    if (artifact->fate == FATE_EXPORTED)
        return ARTIFACT_EXPORTED;
    return artifact->fate >= FATE_UNINSPECTED ? ARTIFACT_QUARANTINED : ARTIFACT_REFUSED;
}

static const char *fate_name(enum fate fate)
{
    static const char *const names[FATE_HAZARD] = {
        [FATE_INCOMPLETE] = "incomplete", [FATE_LINK] = "link",
        [FATE_SPECIAL] = "special_file",  [FATE_NAME] = "name",
        [FATE_DEPTH] = "depth",           [FATE_UNREADABLE] = "unreadable",
        [FATE_MAX_BYTES] = "max_bytes",   [FATE_MAX_COUNT] = "max_count",
        [FATE_OVERFLOW] = "max_count",    [FATE_TYPE] = "type",
        [FATE_STORE] = "store",           [FATE_UNINSPECTED] = "uninspected",
        [FATE_UNSCANNED] = "unscanned",   [FATE_SCANNER] = "scanner",
    };
    if (fate == FATE_EXPORTED)
        return NULL;
    return fate < FATE_HAZARD ? names[fate] : hazard_names[fate - FATE_HAZARD];
}

void artifact_put_facts(json_t *entry, const struct artifact *artifact)
{
    put_text(entry, "path", artifact->path);
    if (!utf8_is_valid(bytes_of(artifact->path)))
        put_base64(entry, "path_base64", bytes_of(artifact->path));
    put_integer(entry, "size", MIN(artifact->size, DOC_INTEGER_MAX));
    put_text(entry, "sha256", artifact->sha256);
    put_text(entry, "media_type", artifact->media_type);
    put_text(entry, "status", artifact_status_names[artifact_status(artifact)]);
    put_text(entry, "reason", fate_name(artifact->fate));
    put_text(entry, "location", artifact->location);
    put_time(entry, "expires_at", artifact->expires_at_ms);
}

static void put_artifacts(json_t *doc, const struct artifact_list *list)
{
    json_t *entries = put_array(doc, "artifacts");
    for (size_t i = 0; i < list->count; i++) {
        const struct artifact *artifact = &list->items[i];
        json_t *entry = append_object(entries);
        artifact_put_facts(entry, artifact);
        put_text(entry, "detail", artifact->detail);
        if (artifact->content.data && artifact->fate == FATE_EXPORTED)
            put_base64(entry, "content_base64", artifact->content);
    }
    if (list->left_behind.count == 0)
        return;
    json_t *left_behind = put_object(doc, "left_behind");
    put_integer(left_behind, "count", list->left_behind.count);
    put_strings(left_behind, "paths", &list->left_behind.paths);
}

static void put_artifact_counts(json_t *record, const struct artifact_list *list)
{
    int64_t counts[ARTIFACT_STATUS_COUNT] = {0};
    for (size_t i = 0; i < list->count; i++)
        counts[artifact_status(&list->items[i])]++;
    json_t *totals = list->count > 0 ? put_object(record, "artifacts") : NULL;
    for (size_t i = 0; totals && i < ARTIFACT_STATUS_COUNT; i++)
        put_integer(totals, artifact_status_names[i], counts[i]);
}

static void put_session(json_t *doc, const struct session_outcome *outcome)
{
    if (!outcome->name)
        return;
    json_t *session = put_object(doc, "session");
    put_text(session, "name", outcome->name);
    put(session, "resumed", json_boolean(outcome->is_resumed));
    put(session, "saved", json_boolean(outcome->is_saved));
    put_integer(session, "steps", outcome->steps);
    put_integer(session, "size", outcome->size);
    put_integer(session, "files", outcome->files);
    put_time(session, "expires_at", outcome->expires_at_ms);
    put_text(session, "variables", variables_names[outcome->variables]);
    put_text(session, "risk", risk_names[outcome->risk]);
}

/* A refusal's message quotes the policy that refused, so it names that one. */
static const struct policy_stamp *policy_of(const struct result *result)
{
    const bool is_runners =
        result->runner_policy.version && result_status(result) == STATUS_REJECTED;
    return is_runners ? &result->runner_policy : &result->policy;
}

json_t *result_document(const struct result *result)
{
    json_t *doc = doc_new("result");
    put_verdict(doc, result);
    if (result->lint)
        report_put(put_object(doc, "lint"), result->lint);
    else if (result_status(result) != STATUS_REJECTED)
        report_put_warnings(doc, result->contract_lint, result->entrypoint);
    put_output(doc, "stdout", "stdout_base64", result->standard_output);
    put_output(doc, "stderr", "stderr_base64", result->standard_error);
    if (result->has_merged_output)
        put(doc, "merged_output", json_true());
    put(doc, "value", text_or_null(result->value));
    put_exception(doc, &result->exception);
    put_measures(doc, result);
    if (result->warnings.count > 0)
        put_strings(doc, "warnings", &result->warnings);
    enforcement_put(doc, &result->enforcement);
    put(doc, "egress", result->egress.entries ? json_incref(result->egress.entries) : json_array());
    put_artifacts(doc, &result->artifacts);
    change_report_put(doc, result->changes);
    put_session(doc, &result->session);
    put_text(doc, "cleanup",
             result->is_cleanup_pending ? "pending"
             : result->kept_until_ms    ? "kept"
                                        : "complete");

    identity_put(doc, &result->identity);
    put_pairs(doc, "labels", &result->identity.labels);
    put_text(doc, "contract_digest", result->contract_digest);
    put_text(doc, "code_sha256", result->code_sha256);
    policy_stamp_put(doc, "policy", policy_of(result));
    if (result->runner_policy.version)
        policy_stamp_put(doc, "runner_policy", &result->runner_policy);
    put_text(doc, "tier", tier_names[result->tier]);
    put_text(doc, "runtime", result->runtime);
    put_time(doc, "started_at", result->started_at_ms);
    put_time(doc, "ended_at", result->ended_at_ms ? result->ended_at_ms : unix_ms());
    return doc;
}

/* A refused request's names were never checked for length. */
static const char *bounded(const char *name)
{
    return name && strlen(name) > IDENTITY_TEXT_MAX ? NULL : name;
}

json_t *result_record_head(const struct result *result, const char *event)
{
    const struct identity *who = &result->identity;
    json_t *record = doc_new("record");
    put_text(record, "event", event);
    put_text(record, "tool", tool_name());
    identity_put(record, &(struct identity){bounded(who->execution_id), bounded(who->tenant_id),
                                            bounded(who->subject), bounded(who->trace_id),
                                            bounded(who->traceparent)});
    put_text(record, "contract_digest", result->contract_digest);
    if (result->runner_policy.version)
        policy_stamp_put(record, "runner_policy", &result->runner_policy);
    return record;
}

json_t *result_cleanup_record(const struct result *result, const struct error *leftover)
{
    json_t *record = result_record_head(result, "cleanup");
    put_text(record, "cleanup", result->is_cleanup_pending ? "pending" : "complete");
    if (result->is_cleanup_pending)
        put_text(record, "message", leftover->message);
    return record;
}

/* Messages quote the code. The ids of rules do not. */
static void put_rules(json_t *record, const struct lint_report *lint)
{
    AUTO_POOL struct pool pool = {0};
    struct strings ids = {0};
    for (size_t i = 0; i < lint->findings.count; i++)
        if (lint->findings.items[i].severity == SEVERITY_BLOCK)
            strings_add_once(&pool, &ids, lint->findings.items[i].rule->id);
    put_strings(record, "rules", &ids);
}

json_t *result_record(const struct result *result, const char *event)
{
    json_t *record = result_record_head(result, event);
    put_verdict(record, result);
    if (result->ending.reason == REASON_BAD_INPUT || result->ending.reason == REASON_INSTALL ||
        result->lint)
        put(record, "message", NULL);
    if (result->lint)
        put_rules(record, result->lint);
    if (result_status(result) != STATUS_REJECTED)
        put_measures(record, result);
    else
        policy_stamp_put(record, "policy", policy_of(result));
    put_artifact_counts(record, &result->artifacts);
    change_report_put_record(record, result->changes);
    if (result->has_printed_credential)
        put(record, "credential_in_output", json_true());
    return record;
}

bool result_exit_code(json_t *doc, enum exit_code *out, struct error *err)
{
    const struct node root = {.value = doc};
    enum status status = STATUS_LOST;
    const char *reason = "";
    if (!read_envelope(&root, "result", err) || !read_required(FIELD(&root, "status"), err) ||
        !read_choice(FIELD(&root, "status"), NAMES(status_names), &status, err) ||
        !read_text(FIELD(&root, "reason"), &reason, err))
        return false;
    bool is_bad_input = strcmp(reason, reason_name(REASON_BAD_INPUT)) == 0;
    *out = status_exit_code(status, is_bad_input ? REASON_BAD_INPUT : REASON_NONE);
    return true;
}
