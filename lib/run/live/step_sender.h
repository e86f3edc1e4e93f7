/* Turns a step's program into frames, a piece at a time, so that no file is copied whole. */
#pragma once

#include "run/live/step_connection.h"

struct step_sender {
    const struct step_program *program;
    size_t part;
    size_t item;
    struct bytes rest; /* of a text that goes in pieces */
    enum step_frame_type rest_type;
    unsigned rest_channel;
};

/* Whether each of its texts fits a frame. */
MUST_USE bool step_program_check(const struct step_program *program, struct error *err);
/* Puts at most one frame. False once all have been put, up to STEP_FRAME_RUN. */
bool step_sender_put_next(struct step_sender *sender, struct link *link);
/* For STEP_FRAME_DRIVER. */
struct bytes step_driver_source(enum step_language language);
