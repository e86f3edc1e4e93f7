/* What a runner and the step server say to each other, in the frames of sandbox/wire/link.h. Each
 * step is one exchange, and there are no heartbeats:
 *
 *   runner  REMOVAL... FILE CONTENT... FIELD... RUN                [DRIVER]     [INTERRUPT]
 *   server                                           [WANT_DRIVER]      STARTED OUTPUT, REPORT...
 * DONE
 *
 * FAILED takes the place of STARTED and all after it. The server answers nothing before RUN, so a
 * failure leaves no frame half sent. RESTORE in place of RUN is answered by DONE or FAILED, and
 * ABANDON by FAILED. */
#pragma once

#include "sandbox/wire/link.h"

/* Each but the last has one interpreter, which lasts from step to step. */
enum step_language { STEP_PYTHON, STEP_JAVASCRIPT, STEP_SHELL, STEP_COMMAND };

enum step_frame_type {
    /* To the server. */
    STEP_FRAME_REMOVAL = 0x300, /* a path in the workspace */
    STEP_FRAME_FILE,            /* on an enum step_place: struct wire_file and a path */
    STEP_FRAME_CONTENT,         /* the next bytes of that file */
    STEP_FRAME_FIELD,           /* on an enum step_field */
    STEP_FRAME_RUN,             /* struct step_run */
    STEP_FRAME_RESTORE,
    STEP_FRAME_ABANDON,
    STEP_FRAME_DRIVER,    /* the source of share/inside/live.*, which keeps the agent small */
    STEP_FRAME_INTERRUPT, /* it may cross DONE, and then means nothing */

    /* From the server. */
    STEP_FRAME_WANT_DRIVER = 0x400,
    STEP_FRAME_STARTED,
    STEP_FRAME_OUTPUT, /* on channel 0 for stdout, or 1 for stderr */
    STEP_FRAME_REPORT, /* on an enum step_report, each at most once */
    STEP_FRAME_DONE,   /* struct step_done */
    STEP_FRAME_FAILED, /* struct step_failure, and the path or command that it is about */
};

enum step_place { PLACE_WORKSPACE, PLACE_HOME, PLACE_COUNT };

enum step_field {
    /* A frame for each. */
    FIELD_INTERPRETER_WORD,
    FIELD_ARGUMENT,
    FIELD_VARIABLE,
    FIELD_ENTRYPOINT,
    /* In pieces. */
    FIELD_CODE,
    FIELD_STANDARD_INPUT,
};

enum step_report {
    REPORT_VALUE,
    REPORT_EXCEPTION_NAME,
    REPORT_EXCEPTION_MESSAGE,
    REPORT_EXCEPTION_TRACEBACK,
    REPORT_COUNT,
};

enum { STEP_REPORT_BYTES_MAX = 64 * 1024 }; /* the drivers cut the middle out of a longer one */

struct step_run {
    int64_t language;
    int64_t number;
};

struct step_done {
    int64_t wait_status;
    int64_t was_interrupted;
    int64_t has_lost_variables;
    int64_t has_ended_interpreter;
};

enum step_action {
    ACTION_NONE,
    ACTION_REMOVE,
    ACTION_WRITE,
    ACTION_FORK,
    ACTION_EXECUTE,
    ACTION_ABANDON,
    ACTION_COUNT,
};

struct step_failure {
    int64_t action;
    int64_t error;
};

static inline void step_put(struct link *link, unsigned type, unsigned channel, const void *numbers,
                            size_t size, struct bytes text)
{
    link_put(link, (enum frame_type)type, (enum wire_channel)channel, numbers, size, text);
}

static inline void step_put_text(struct link *link, unsigned type, unsigned channel,
                                 struct bytes text)
{
    step_put(link, type, channel, NULL, 0, text);
}

static inline void step_put_plain(struct link *link, unsigned type)
{
    step_put_text(link, type, 0, (struct bytes){0});
}
