/* The questions that sbx-audit answers. */
#pragma once

#include "core/base/buf.h"
#include "core/base/format.h"
#include "state/state.h"

enum query_kind {
    QUERY_RECORDS, /* as text and with an execution's id, each in full */
    QUERY_ACTIVE,
    QUERY_ALERTS,
    QUERY_OUTPUT, /* what the policy's retain_output kept, and has not expired */
    QUERY_SESSIONS,
    QUERY_METRICS,
    QUERY_HEAD,
    QUERY_VERIFY,
    QUERY_KIND_COUNT,
};

struct query {
    const struct state *state;
    enum format format;
    enum query_kind kind;
    size_t columns; /* of the terminal that shows the text; 0: there is none */
    bool follows;

    /* NULL or 0: any. */
    const char *execution_id;
    const char *tenant_id;
    const char *status;
    int64_t since_ms;

    /* Takes the answer piece by piece, and returns false once it cannot. */
    bool (*print)(struct bytes text);

    int64_t answers;
    int64_t damaged_lines;
    bool is_output_lost;
};

/* Any but QUERY_HEAD and QUERY_VERIFY, for which see audit_read_head and verify_log. */
MUST_USE bool query_answer(struct query *query, struct error *err);
