/* What an approver reads. The code comes first and behind a margin, so that it can neither scroll
 * the authority away nor imitate it. */
#pragma once

#include "contract/seal/gate.h"

/* `doc` is the document of the gate's contract. */
void review_add(struct buf *out, const struct gate *gate, json_t *doc);
