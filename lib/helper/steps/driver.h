/* One language's interpreter, which runs a driver of share/inside/live.* and takes steps over a
 * socket. The frames are those of sandbox/wire/link.h, and the drivers repeat these numbers. */
#pragma once

#include "helper/steps/processes.h"

enum driver_frame_type {
    /* To the driver. A shell gets the same as one line of its own language. */
    DRIVER_UNSET = 1, /* NAME=VALUE, to unset unless a step has changed it */
    DRIVER_SET,       /* NAME=VALUE */
    DRIVER_ARGUMENT,
    DRIVER_ENTRYPOINT,
    DRIVER_CODE, /* in pieces */
    DRIVER_RUN,  /* the name of inline code; on channel 1 if the last step was interrupted */

    /* From the driver. */
    DRIVER_BEGUN,  /* from here on SIGINT interrupts the step, and after DRIVER_ENDED is ignored */
    DRIVER_REPORT, /* on an enum step_report */
    DRIVER_ENDED,  /* the exit code in decimal; all output has been written */
};

struct step_request {
    struct step_run run;
    struct strings interpreter;
    struct strings args;
    struct strings env;
    const char *entrypoint;
    struct buf code;
};

struct driver {
    pid_t pid; /* 0: there is none */
    bool has_existed;
    bool was_interrupted; /* in its last step */
    struct link link;
    struct pool pool;
    struct strings command;
    struct strings env; /* of its last step */
    struct buf source;  /* once the runner has sent it */
};

bool driver_can_take(const struct driver *driver, const struct step_request *request);
/* In place of any that runs. */
MUST_USE bool driver_start(struct driver *driver, const struct step_request *request,
                           const int stdio[3], struct step_failure *failure);
void driver_send(struct driver *driver, const struct step_request *request);
/* Once its process has been reaped. */
void driver_forget(struct driver *driver);
