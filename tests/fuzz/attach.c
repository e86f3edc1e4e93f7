/* The request of sbx-attach, and the frames of a command, which in a pod may be the program's. */
#include <sys/socket.h>

#include "contract/policy/policy.h"
#include "core/os/fd.h"
#include "fuzzer.h"
#include "run/attach/attachment.h"

static void try_request(struct pool *pool, struct bytes input)
{
    struct attach_request request;
    struct attach_request again;
    struct error err;
    /* A seed cannot know the build's id, which comes after the size. */
    AUTO_BUF struct buf packet = {0};
    attach_request_encode(&(struct attach_request){.user = ""}, &packet);
    buf_resize(&packet, sizeof request.size + strlen(packet.data + sizeof request.size) + 1);
    buf_add(&packet, input.data, input.len);
    (void)!attach_request_decode(pool, input, &request, &err);
    if (!attach_request_decode(pool, buf_bytes(&packet), &request, &err))
        return;
    require((request.action == ACTION_FOLLOW) == (request.words.count == 0), "it has its words");
    buf_resize(&packet, 0);
    attach_request_encode(&request, &packet);
    require(attach_request_decode(pool, buf_bytes(&packet), &again, &err) &&
                again.action == request.action && again.words.count == request.words.count,
            "a request survives being written again");
}

static void check_what_left(struct bytes rest, const char *secret)
{
    for (struct attach_frame frame; attach_take(&rest, &frame);) {
        require(frame.type == ATTACH_STDOUT || frame.type == ATTACH_STDERR ||
                    frame.type == ATTACH_INPUT_TAKEN || frame.type == ATTACH_END,
                "a sandbox cannot speak for the runner");
        require(!memmem(frame.payload.data, frame.payload.len, secret, strlen(secret)),
                "no frame has a credential");
    }
    require(rest.len == 0, "only whole frames leave");
}

static void try_frames(struct pool *pool, struct bytes input)
{
    static const char *words[] = {"command", NULL};
    static const char *secrets[] = {"a-credential", NULL};
    static const struct policy policy;
    const struct job job = {pool, &policy, .resources.secrets = {secrets, 1}};
    struct attachment attachment = {.stage = ATTACHMENT_RELAYING,
                                    .request = {ACTION_COMMAND, .words = {words, 1}},
                                    .control = -1,
                                    .client = {-1, .has_ended = true},
                                    .secrets = job.resources.secrets,
                                    .filters = {output_filter_open(&job), output_filter_open(&job)},
                                    .hurry_ms = INT64_MAX};
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "there are sockets");
    attachment.supervisor.fd = ends[0];
    (void)!fd_write_all(ends[1], input.data, input.len);
    fd_close(&ends[1]);
    while (attachment.stage == ATTACHMENT_RELAYING)
        (void)command_move(&attachment, true);
    check_what_left(buf_bytes(&attachment.client.outbox), *secrets);

    channel_close(&attachment.client);
    channel_close(&attachment.supervisor);
    for (size_t i = 0; i < LEN(attachment.filters); i++) {
        redactor_free(&attachment.filters[i].redactor);
        secret_filter_free(&attachment.filters[i].filter);
    }
    pool_free(&attachment.pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {{'r', try_request}, {'f', try_frames}};
    return try_target(targets, LEN(targets), data, len);
}
