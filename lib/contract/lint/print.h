/* Findings for a person or a code host. Output is appended as it is made, so reports can stream. */
#pragma once

#include "contract/lint/lint.h"
#include "core/base/format.h"

struct printer {
    enum format format; /* FORMAT_JSON adds nothing: the caller writes its own documents */
    size_t findings;
    size_t blocking;
    size_t checked;
    size_t skipped;
};

void printer_begin(const struct printer *printer, struct buf *out);
void printer_add(struct printer *printer, struct buf *out, const struct lint_report *report,
                 const struct strings *waived);
/* `is_complete`: everything that was named could be checked. */
void printer_end(const struct printer *printer, struct buf *out, bool is_complete);

/* Every rule, as `rule` documents or as text. */
void print_rules(struct buf *out, enum format format);
