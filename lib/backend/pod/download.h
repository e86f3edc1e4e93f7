/* sbx-pod's side of one export, after FRAME_END. The reader bounds what may come, and this bounds
 * how slowly. */
#pragma once

#include "backend/pod/connection.h"
#include "run/job/backend.h"

/* It may take this, and a second more for each EXPORT_SLOWEST_BYTES_PER_SECOND that has come. */
enum { DOWNLOAD_GRACE_MS = 20000 };
/* And a second for each of these that the agent may have to compare with the baseline. */
enum { DOWNLOAD_COMPARED_BYTES_PER_SECOND = 16 * 1024 * 1024 };

struct download {
    struct link *link;
    struct archive_reader *reader;
    size_t frames_sent; /* of the order, less its baseline */
    size_t fingerprints_sent;
    int64_t began_ms;
    int64_t grace_ms;
    int64_t bytes;
    int64_t bytes_dropped; /* after the reader had failed */
    /* STREAM_ENDED leaves the link fit for another export, whether or not `err` is set. */
    enum stream_end stream_end;
    struct error err; /* the reader's or the agent's */
};

struct download download_new(struct link *link, struct archive_reader *reader);
/* Does a bounded amount of work, and returns when to call again if the link does not change. */
int64_t download_advance(struct download *download);
