/* What a runner and a session's holder say to each other. Both are trusted, and of one build.
 *
 *   runner   [SETUP]  HELLO   BEGIN  [MARK]                     END_STEP  EXPORT...  RELEASE or
 *   holder            REPLY   REPLY  [REPLY]  USAGE... [ENDED]  REPLY     REPLY...   DESTROY, REPLY
 *
 * A runner that hangs up after BEGIN and before RELEASE may have left the step server in the middle
 * of a frame, so that ends the sandbox. */
#pragma once

#include "core/os/packet.h"
#include "run/job/backend.h"

/* A new holder gets these from its runner. The first is a connection, and the second listens. */
enum { HOLDER_RUNNER_FD = 3, HOLDER_LISTENER_FD };

enum holder_message_type {
    HOLDER_NONE, /* the other end has gone, or is of another build */
    HOLDER_SETUP,
    HOLDER_HELLO, /* its reply brings the step server's stdin and stdout */
    HOLDER_BEGIN, /* brings the channel of the step's proxy, if it has one */
    HOLDER_MARK,
    HOLDER_END_STEP,
    HOLDER_EXPORT, /* brings a pipe, for the archive */
    HOLDER_ATTACH, /* during a step; its reply brings the back end's socket */
    HOLDER_RELEASE,
    HOLDER_DESTROY,
    HOLDER_REPLY,
    HOLDER_USAGE,
    HOLDER_ENDED,
};

/* The names of texts. Those after the gap may be repeated. */
#define TEXT_POLICY "policy" /* in base64, like the baseline */
#define TEXT_POLICY_DIR "policy-dir"
#define TEXT_POLICY_PATH "policy-path"
#define TEXT_TENANT "tenant"
#define TEXT_SESSION "session"
#define TEXT_LANGUAGE "language"
#define TEXT_RUNTIME "runtime"
#define TEXT_EXECUTION "execution"
#define TEXT_STORED "stored" /* the step whose files the store has */
#define TEXT_AUTHORITY "authority"
#define TEXT_BASELINE "baseline"

#define TEXT_GRANT "grant"
#define TEXT_HOST "host"
#define TEXT_GLOB "glob"
#define TEXT_EXCEPTION "exception"
#define TEXT_WARNING "warning"
#define TEXT_DENIAL "denial"       /* three for each */
#define TEXT_ADMISSION "admission" /* likewise */

/* For SETUP, HELLO and BEGIN. */
struct holder_step {
    struct limits limits;
    enum risk risk;
    enum arch arch;
    int64_t gpus;
    struct sha256 kind;
    struct sandbox_room room; /* for the files that are about to be written */
    int64_t start_by_ms;      /* on the steady clock, for a new sandbox */
    bool has_default_start_timeout;
};

/* For REPLY and USAGE. */
struct holder_reply {
    struct error failure;
    struct error ending; /* of the sandbox, if it has ended */
    struct run_usage usage;
    int64_t host_cpus;
    bool has_changes;
    bool is_attached; /* a command was, since the step before */
};

struct holder_message {
    enum holder_message_type type;
    union {
        struct holder_step step;
        struct holder_reply reply;
        struct export_request export; /* without its lists */
        bool is_final;                /* END_STEP: kill it */
        struct {
            bool is_stored; /* the step's changes are */
            int64_t idle_ms;
        } release;
    };
    struct pairs texts;
    struct passed_fds fds;
};

void holder_add_text(struct pool *pool, struct holder_message *message, const char *name,
                     const char *text);
void holder_add_texts(struct pool *pool, struct holder_message *message, const char *name,
                      const struct strings *texts);
void holder_add_bytes(struct pool *pool, struct holder_message *message, const char *name,
                      struct bytes data);
struct strings holder_texts(struct pool *pool, const struct holder_message *message,
                            const char *name);
struct bytes holder_bytes(struct pool *pool, const struct holder_message *message,
                          const char *name);

/* A result's denials, warnings, admission, enforcement and runtime. */
void holder_add_findings(struct pool *pool, struct holder_message *message,
                         const struct result *result);
void holder_take_findings(const struct job *job, const struct holder_message *message);

/* False with errno. */
MUST_USE bool holder_send(int socket, const struct holder_message *message);
/* False if nothing is waiting. The pool keeps the texts and the descriptors. */
MUST_USE bool holder_receive(struct pool *pool, int socket, struct holder_message *out);
