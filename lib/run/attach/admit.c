/* Whether a use of sbx-attach is allowed, and its record in the audit log. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "core/base/text.h"
#include "core/os/packet.h"
#include "run/attach/attachment.h"
#include "run/job/arguments.h"

enum { ATTACHMENTS_MAX = 8 };

const char *attach_why_only_output(const struct policy *policy, enum risk risk)
{
    if (policy->attach == ATTACH_DENY)
        return "the policy has attach: deny";
    return risk == RISK_CRITICAL ? "a run of critical risk shows only its output" : NULL;
}

void attachment_take_request(struct attachment *attachment)
{
    struct packet packet;
    struct error err = {REASON_ISOLATION, "the runner has too few descriptors"};
    int *fd = &attachment->client.fd;
    if (!packet_receive(attachment->control, MSG_DONTWAIT, &packet, fd))
        return;
    attachment->stage = ATTACHMENT_WAITING;
    if (packet.type != ATTACH_PACKET_REQUEST || !attachment_watch(attachment, *fd) ||
        !attach_request_decode(&attachment->pool, (struct bytes){packet.payload, packet.len},
                               &attachment->request, &err))
        attachment_end(attachment, ATTACH_EXIT_SBX, err.message);
}

static size_t count_admitted(const struct attach_server *server)
{
    size_t count = 0;
    for (const struct attachment *each = server->first; each; each = each->next)
        count += each->stage > ATTACHMENT_WAITING && each->stage < ATTACHMENT_OVER;
    return count;
}

static const char *why_refused(const struct attachment *attachment)
{
    const struct attach_server *server = attachment->server;
    const struct job *job = server->job;
    const bool follows = attachment->request.action == ACTION_FOLLOW;
    const enum risk risk = MAX(MAX(server->risk, job->request.risk), job->result->session.risk);
    const char *why = attach_why_only_output(job->policy, follows ? RISK_LOW : risk);
    if (why)
        return why;
    if (follows && server->target == TARGET_SESSION)
        return "no step of the session is running, so there is no output to follow; give a command "
               "after --";
    return count_admitted(server) < ATTACHMENTS_MAX ? NULL
                                                    : "too many others are attached to it already";
}

/* What holds a command to its allowance, as a result names a mechanism. */
static const char *allowance_of(const struct job *job, const struct sandbox *sandbox)
{
    if (sandbox->backend->highest_tier == TIER_POD)
        return "shared";
    return job->result->enforcement.memory ?: sandbox->enforcement.memory;
}

static bool is_under_gvisor(const struct job *job, const struct sandbox *sandbox)
{
    return is_same_text(job->result->enforcement.filesystem ?: sandbox->enforcement.filesystem,
                        "gvisor");
}

static const char *caveat_of(const char *allowance)
{
    if (starts_with(allowance, "cgroup"))
        return "";
    return is_same_text(allowance, "shared")
               ? "in a pod, an attached command takes its memory, CPU time and processes out of "
                 "the program's"
               : "without a cgroup, an attached command takes its CPU time and processes out of "
                 "the program's, and its memory is only sampled";
}

static bool record(struct attachment *attachment, const char *allowance, const char *refusal,
                   struct error *err)
{
    const struct job *job = attachment->server->job;
    const struct attach_request *request = &attachment->request;
    const struct strings words =
        arguments_masked(&attachment->pool, job->policy, &job->resources.secrets, &request->words);

    json_auto_t *entry = result_record_head(job->result, "attach");
    put_text(entry, "user", request->user);
    put_text(entry, "action", attach_action_names[request->action]);
    if (request->action == ACTION_GET && words.count > 0)
        put_text(entry, "path", words.items[0]);
    if (request->action == ACTION_COMMAND) {
        put_strings(entry, "command", &words);
        put(entry, "terminal", json_boolean(request->term != NULL));
        put_text(entry, "allowance", allowance);
    }
    if (job->request.session)
        put_text(entry, "session", job->request.session);
    put(entry, "allowed", json_boolean(!refusal));
    if (refusal)
        put_text(entry, "message", refusal);
    return job_audit(job, &entry, 1, err) || fail_in(err, "it cannot be recorded");
}

static void begin(struct attachment *attachment, struct sandbox *sandbox, const char *allowance)
{
    const struct job *job = attachment->server->job;
    const enum attach_action action = attachment->request.action;
    const char *caveat = action == ACTION_COMMAND ? caveat_of(allowance) : "";
    attach_put(&attachment->client.outbox, ATTACH_ACCEPTED, bytes_of(caveat));
    job->result->is_attached |= action == ACTION_COMMAND;
    if (*caveat)
        job_warn(job, caveat);
    if (action == ACTION_FOLLOW)
        follow_begin(attachment);
    else
        command_begin(attachment, sandbox);
}

void attachment_admit(struct attachment *attachment, struct sandbox *sandbox)
{
    const struct attach_server *server = attachment->server;
    if (server->step_id) {
        attach_put(&attachment->client.outbox, ATTACH_REDIRECT, bytes_of(server->step_id));
        attachment_end(attachment, 0, NULL);
        return;
    }
    const char *refusal = why_refused(attachment);
    const enum attach_action action = attachment->request.action;
    if (!refusal && action != ACTION_FOLLOW && !(sandbox && server->job->result->started_at_ms))
        return;
    if (!refusal && action == ACTION_COMMAND && is_under_gvisor(server->job, sandbox))
        refusal = "a command needs a kernel with Landlock, and gVisor has none";
    struct error err;
    const char *allowance =
        refusal || action != ACTION_COMMAND ? NULL : allowance_of(server->job, sandbox);
    if (!record(attachment, allowance, refusal, &err))
        refusal = err.message;
    if (refusal)
        attachment_end(attachment, ATTACH_EXIT_SBX, refusal);
    else
        begin(attachment, sandbox, allowance);
}
