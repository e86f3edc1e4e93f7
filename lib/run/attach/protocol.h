/* How sbx-attach reaches whoever owns a sandbox, and what the two say.
 *
 * A run listens for nothing, since that would slow every start. sbx-attach listens in attach/KEY in
 * the state directory, and the runner looks there now and then, and connects. A sandbox that was
 * shown that directory could too, so the runner first sends the run's record, open for writing. It
 * gets one packet with the request and a stream socket, which carries the frames of
 * sandbox/jail/attach.h. A runner never waits for sbx-attach: the frames that are unsent at the end
 * follow in a second packet, as a file. */
#pragma once

#include "sandbox/jail/attach.h"
#include "state/run_record.h"

#define ATTACH_DIR "attach"

/* As env(1) has them. */
enum {
    ATTACH_EXIT_SBX = 125,
    ATTACH_EXIT_NOT_EXECUTABLE,
    ATTACH_EXIT_NOT_FOUND,
    ATTACH_EXIT_SIGNAL,
};

enum { ATTACH_PACKET_PROOF = 1, ATTACH_PACKET_REQUEST, ATTACH_PACKET_REST };

enum attach_action { ACTION_FOLLOW, ACTION_COMMAND, ACTION_GET, ACTION_COUNT };
extern const char *const attach_action_names[ACTION_COUNT];

struct attach_request {
    enum attach_action action;
    const char *user;     /* who started sbx-attach, which may have become the directory's owner */
    struct strings words; /* the command, or the one path */
    const char *term;     /* TERM, if the command is to have a pty; otherwise NULL */
    struct attach_size size;
};

void attach_request_encode(const struct attach_request *request, struct buf *out);
MUST_USE bool attach_request_decode(struct pool *pool, struct bytes packet,
                                    struct attach_request *out, struct error *err);

struct attach_frame {
    uint32_t type;
    struct bytes payload;
};

/* One frame. `payload` may be split over several only for a stream, with the second. */
void attach_put(struct buf *out, enum attach_frame_type type, struct bytes payload);
void attach_put_stream(struct buf *out, enum attach_frame_type type, struct bytes data);
/* Takes a whole frame off the front of `rest`. One that is too long comes with the type 0. */
MUST_USE bool attach_take(struct bytes *rest, struct attach_frame *out);

/* sbx-attach's socket, for as long as it waits for the runner. */
struct attach_listener {
    const struct state *state;
    int fd;
    char dir[sizeof ATTACH_DIR + sizeof(struct run_key)];
    char name[32];
};

MUST_USE bool attach_listen(const struct run_entry *run, struct attach_listener *out,
                            struct error *err);
void attach_unlisten(struct attach_listener *listener);
/* Each returns a socket for packets that does not block, or -1 if no runner, or nobody, is there.
 */
int attach_accept(const struct attach_listener *listener, const struct run_record *record);
int attach_connect(const struct run_record *record);
