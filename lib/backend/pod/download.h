/* sbx-pod's side of one export, after FRAME_END or FRAME_IDLE. The reader bounds what may come, and
 * this bounds how slowly. */
#pragma once

#include "backend/pod/connection.h"
#include "run/job/backend.h"

struct download {
    struct link *link;
    struct archive_reader *reader;
    struct agent_connection *live; /* takes the other frames of a pod that goes on; or NULL */
    struct tunnel *attached;       /* takes the last frames of sbx-attach's commands; or NULL */
    size_t fingerprints_sent;
    size_t exceptions_sent;
    bool is_request_sent;
    int64_t deadline_ms; /* which each byte that comes puts off */
    int64_t bytes;
    int64_t bytes_dropped; /* after the reader had failed */
    /* STREAM_ENDED leaves the link fit for another export, whether or not `err` is set. */
    enum stream_end stream_end;
    struct error err; /* the reader's or the agent's */
};

struct download download_new(struct link *link, struct archive_reader *reader);
/* Does a bounded amount of work, and returns when to call again if the link does not change. */
int64_t download_advance(struct download *download);
