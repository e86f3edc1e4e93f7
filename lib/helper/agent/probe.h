/* Whether this very pod can reach an address. */
#pragma once

#include "sandbox/wire/link.h"

/* Answers a FRAME_PROBE, within WIRE_PROBE_MS. False if it is malformed. */
MUST_USE bool probe_answer(struct frame *frame, struct link *link);
