/* Private to this directory: one use of sbx-attach, as the runner sees it. */
#pragma once

#include "run/attach/protocol.h"
#include "run/attach/server.h"
#include "run/supervise/output_filter.h"

enum attachment_stage {
    ATTACHMENT_CONNECTED,
    ATTACHMENT_WAITING, /* for the program to start */
    ATTACHMENT_FOLLOWING,
    ATTACHMENT_RELAYING, /* between a supervisor and sbx-attach, or a staged file */
    ATTACHMENT_INSPECTING,
    ATTACHMENT_OVER,
};

/* A socket for frames, which does not block. */
struct attach_channel {
    int fd;
    struct buf inbox;
    struct buf outbox;
    size_t sent;
    bool has_ended; /* nothing more will arrive */
};

struct attachment {
    struct attachment *next;
    struct attach_server *server;
    struct pool pool;
    enum attachment_stage stage;
    struct attach_request request;
    int control;
    struct attach_channel client;
    struct attach_channel supervisor;

    size_t backlog_max; /* a follower's */
    int64_t left_out;

    struct strings secrets; /* the job's, in more spellings */
    struct strings delivered;
    struct output_filter filters[2];
    int64_t hurry_ms;

    struct fetched_file *file;
};

/* channel.c. The first two return whether they moved anything. */
bool channel_read(struct attach_channel *channel);
bool channel_write(struct attach_channel *channel);
size_t channel_backlog(const struct attach_channel *channel);
void channel_close(struct attach_channel *channel);
/* Has the server's `events` tell of it. False with errno. */
MUST_USE bool attachment_watch(struct attachment *attachment, int fd);
/* The last word to sbx-attach, unless it has had one. */
void attachment_end(struct attachment *attachment, int32_t exit_code, const char *message);

/* admit.c */
/* Reads the request, if it has come. */
void attachment_take_request(struct attachment *attachment);
/* Decides, records, and begins. It leaves one waiting that has to. */
void attachment_admit(struct attachment *attachment, struct sandbox *sandbox);

/* follow.c */
void history_add(struct attach_server *server, const struct streams *streams, size_t stream,
                 struct bytes data);
void follow_begin(struct attachment *attachment);
void follow_add(struct attachment *attachment, size_t stream, struct bytes data);
void follow_end(struct attachment *attachment);

/* command.c, which also brings a file out of the sandbox. */
void command_begin(struct attachment *attachment, struct sandbox *sandbox);
/* With `is_last`, whether or not sbx-attach keeps up. Returns whether anything moved. */
bool command_move(struct attachment *attachment, bool is_last);
/* Passes on what waits in the filters first. */
void command_end(struct attachment *attachment, int32_t exit_code, const char *message);

/* get.c */
MUST_USE bool get_begin(struct attachment *attachment, const struct sandbox *sandbox,
                        struct error *err);
void get_add(struct attachment *attachment, struct bytes data);
void get_inspect(struct attachment *attachment);
/* Ends the attachment if the inspection is over, or with `waits` once it is. */
void get_deliver(struct attachment *attachment, bool waits);
void get_free(struct attachment *attachment);
