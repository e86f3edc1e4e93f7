/* The questions that sbx-audit answers by going through the records. */
#pragma once

#include "core/base/buf.h"
#include "core/base/format.h"
#include "state/state.h"

struct query {
    const struct state *state;
    enum format format;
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

/* The records; as text and with an execution's id, each in full. */
MUST_USE bool query_records(struct query *query, struct error *err);
MUST_USE bool query_alerts(struct query *query, struct error *err);
/* What the policy's retain_output kept, and has not expired. */
MUST_USE bool query_output(struct query *query, struct error *err);
MUST_USE bool query_active(struct query *query, struct error *err);
MUST_USE bool query_sessions(struct query *query, struct error *err);
MUST_USE bool query_metrics(struct query *query, struct error *err);
