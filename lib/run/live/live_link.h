/* Private to the runner's files here: its link to a live sandbox. */
#pragma once

#include "run/live/holder_message.h"
#include "run/live/live.h"
#include "run/live/step_connection.h"

struct live_link {
    struct sandbox base;
    struct backend backend;
    const struct sandbox *planned; /* by the real back end, and never created */
    const struct strings *holder_options;
    const struct job *job;
    struct live_session session;

    int holder; /* -1: there is none, or it has gone */
    int server_pipes[2];
    bool is_kept;        /* the sandbox is that of the step before */
    const char *why_new; /* if not */
    struct files stored; /* for a new one */
    bool has_begun;
    bool has_ended; /* the sandbox has */

    struct step_connection *connection;
    int step_events;
    struct step_program program;
    struct step_outcome outcome;
    struct holder_message report; /* the holder's, at the end of the step */
};

/* holder_client.c */
/* A message with the step's limits and hosts. */
struct holder_message live_describe_step(const struct live_link *link,
                                         enum holder_message_type type);
/* Takes the holder's next message, if one is waiting. It notes the end of the sandbox, and usage.
 */
bool live_hear_holder(struct live_link *link, struct holder_message *out);
/* Sends it, unless it is NULL, and waits for the reply. That may be a failure too. */
MUST_USE bool live_ask_holder(struct live_link *link, const struct holder_message *request,
                              struct holder_message *reply, struct error *err);

/* live_program.c */
struct step_program live_step_program(const struct live_link *link);
