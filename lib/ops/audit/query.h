/* The questions that sbx-audit answers about one log. */
#pragma once

#include "ops/audit/cursor.h"
#include "ops/audit/frames.h"
#include "ops/audit/logs.h"

enum query_kind {
    QUERY_RECORDS, /* as text and with an execution's id, each in full */
    QUERY_ACTIVE,
    QUERY_ALERTS,
    QUERY_OUTPUT, /* what the policy's retain_output kept, and has not expired */
    QUERY_SESSIONS,
    QUERY_METRICS,
    QUERY_HEAD,
    QUERY_VERIFY,
    QUERY_CONTRACT,
    QUERY_PRUNE,
    QUERY_SHARE,
    QUERY_UNSHARE,
    QUERY_KIND_COUNT,
};

enum query_format { AS_AUTO, AS_JSON, AS_TEXT, AS_OTLP };

/* NULL or 0: any. */
struct query_filter {
    const char *execution_id;
    const char *tenant_id;
    const char *subject;
    const char *trace_id;
    const char *status;
    int64_t since_ms;
    int64_t until_ms; /* the first that is left out */
};

struct query {
    enum query_kind kind;
    struct query_filter filter;
    enum query_format format;
    size_t columns; /* of the terminal that shows the text; 0: there is none */
    bool follows;
    bool names_log;              /* each answer says which of several logs it is from */
    const struct cursor *cursor; /* or NULL */

    const struct log *log;
    struct frame_writer *out;
    void (*warn)(const char *message);

    int64_t damaged_lines;
};

/* Any kind up to QUERY_METRICS. */
MUST_USE bool query_answer(struct query *query, struct error *err);

/* The rest is for the files of this directory. */

/* Whether a record, an alert, an active run or a session passes the filter. */
bool query_wants(const struct query *query, const json_t *doc);
/* Sends `doc` in the query's format. It may gain `state_dir`. */
void query_send(const struct query *query, int64_t order, json_t *doc);
/* QUERY_RECORDS, QUERY_ALERTS and QUERY_OUTPUT. */
MUST_USE bool query_walk_log(struct query *query, struct error *err);
