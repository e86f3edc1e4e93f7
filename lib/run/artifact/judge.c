/* What sbx-inspect and the scanner say of each staged file, and what the contract and the policy
 * make of that. A file stays in quarantine unless both have answered for it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/spawn.h"
#include "helper/inspect/protocol.h"
#include "run/artifact/batch.h"

/* A cancelled run still gets what can be judged in this time. */
enum { CANCELLED_GRACE_MS = 2000 };

/* The runner's side of helper/inspect/protocol.h. One process serves a run's files, and is started
 * anew after a file that ends or stalls it. */
struct inspector {
    const struct batch *batch;
    int64_t deadline_ms; /* for all files */
    pid_t pid;           /* 0: none */
    int socket;
    struct error broken; /* why it cannot start, after which it is not tried again */
};

static void inspector_stop(struct inspector *inspector)
{
    fd_close(&inspector->socket);
    if (inspector->pid > 0) {
        (void)kill(inspector->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(inspector->pid, NULL, 0));
    }
    inspector->pid = 0;
}

static bool await_packet(struct inspector *inspector, int64_t deadline_ms, struct packet *packet,
                         struct error *err)
{
    struct pollfd answer = {inspector->socket, POLLIN};
    while (!packet_receive(inspector->socket, MSG_DONTWAIT, packet, NULL)) {
        const bool is_cancelled = cancel_cause() != 0;
        if (is_cancelled)
            inspector->deadline_ms = MIN(inspector->deadline_ms, steady_ms() + CANCELLED_GRACE_MS);
        const int timeout_ms = poll_timeout_until(MIN(deadline_ms, inspector->deadline_ms));
        if (timeout_ms == 0)
            return fail(err, REASON_ISOLATION, "did not answer in time");
        if (is_cancelled)
            (void)poll(&answer, 1, timeout_ms);
        else
            cancel_poll(&answer, 1, timeout_ms);
    }
    return packet->type != PACKET_NONE || fail(err, REASON_ISOLATION, "died");
}

static int setup_open(const struct batch *batch)
{
    const struct artifact_policy *policy = &batch->policy->artifacts;
    json_auto_t *setup = json_object();
    put_text(setup, "build_id", build_id);
    put(setup, "data_loss", json_deep_copy(batch->policy->data_loss.section) ?: json_null());
    put_strings(setup, "credentials", &batch->delivered);
    put_integer(setup, "max_expanded_bytes", policy->max_expanded_bytes);
    put_integer(setup, "max_expansion_ratio", policy->max_expansion_ratio);
    put_integer(setup, "timeout", policy->inspect_timeout_ms);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, setup);
    return spawn_input(buf_bytes(&text));
}

static bool start(struct inspector *inspector, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = path_of_helper(&pool, "sbx-inspect");
    if (!path)
        return fail(err, REASON_ISOLATION, "is not in libexec, beside the runner's own directory");
    AUTO_FD int setup = setup_open(inspector->batch);
    AUTO_FD int far_end = -1;
    if (setup < 0 || !packet_pair_open(&inspector->socket, &far_end) ||
        fcntl(inspector->socket, F_SETFL, O_NONBLOCK) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot be set up");
    const int fds[] = {setup, -1, -1, [INSPECT_SOCKET_FD] = far_end};
    inspector->pid =
        spawn_apart(&(struct strings){(const char *[]){path, NULL}, 1},
                    &(struct strings){(const char *[]){"TZ=UTC0", NULL}, 1}, fds, LEN(fds));
    if (inspector->pid < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot be started");
    fd_close(&far_end);

    struct packet packet;
    if (!await_packet(inspector, inspector->deadline_ms, &packet, err))
        return false;
    packet_tame_text(packet.payload, MIN(packet.len, FINDING_MAX) + 1);
    return packet.type == INSPECT_READY ||
           fail(err, REASON_ISOLATION, "%.*s", FINDING_MAX, packet.payload);
}

static bool exchange(struct inspector *inspector, int fd, const char *name,
                     struct file_verdict *out, struct error *err)
{
    /* So that one file which stalls it leaves time for the others. */
    const int64_t deadline_ms =
        steady_ms() + inspector->batch->policy->artifacts.inspect_timeout_ms / 2;
    struct packet packet;
    if (!packet_send(inspector->socket, INSPECT_FILE, bytes_of(name), fd))
        return fail(err, REASON_ISOLATION, "died");
    if (!await_packet(inspector, deadline_ms, &packet, err))
        return false;
    if (packet.type != INSPECT_VERDICT || packet.len != sizeof *out)
        return fail(err, REASON_ISOLATION, "gave no verdict");
    memcpy(out, packet.payload, sizeof *out);
    packet_tame_text(out->media_type, sizeof out->media_type);
    for (size_t i = 0; i < HAZARD_COUNT; i++)
        packet_tame_text(out->findings[i], sizeof out->findings[i]);
    return is_media_type(out->media_type) || fail(err, REASON_ISOLATION, "gave no media type");
}

/* `fd` must be open for reading only. Every text in the verdict is printable ASCII. */
static bool inspector_ask(struct inspector *inspector, int fd, const char *name,
                          struct file_verdict *out, struct error *err)
{
    *err = inspector->broken;
    if (err->reason == REASON_NONE && steady_ms() >= inspector->deadline_ms)
        error_set(err, REASON_ISOLATION, "had no time left");
    if (err->reason == REASON_NONE && !inspector->pid && !start(inspector, err))
        inspector->broken = *err;
    if (err->reason == REASON_NONE && exchange(inspector, fd, name, out, err))
        return true;
    inspector_stop(inspector);
    return fail_in(err, "sbx-inspect");
}

static const char *describe_hazard(const struct batch *batch, enum hazard hazard,
                                   const char *finding)
{
    finding = batch_masked(batch, finding);
    if (hazard == HAZARD_BOMB)
        return pool_printf(batch->pool,
                           "%s; see the policy's artifacts.max_expanded_bytes and "
                           "max_expansion_ratio",
                           finding);
    return pool_printf(batch->pool, "%s; to export it, add %s to the policy's artifacts.accept",
                       finding, hazard_names[hazard]);
}

static const char *describe_type(const struct batch *batch, const char *type)
{
    const struct artifact_bounds *ceilings = &batch->policy->artifacts.ceilings;
    const bool is_allowed = !ceilings->has_types || media_is_among(type, &ceilings->types);
    return pool_printf(batch->pool, "it is %s; to export it, add --artifact-type +%s%s", type, type,
                       is_allowed ? ""
                                  : ", and that type to the policy's artifacts.ceilings.types");
}

static void settle(const struct batch *batch, struct artifact *artifact,
                   const struct file_verdict *verdict)
{
    const char *findings[HAZARD_COUNT];
    for (size_t i = 0; i < HAZARD_COUNT; i++)
        findings[i] = verdict->findings[i];
    if (artifact->had_credential)
        findings[HAZARD_SECRET] = "it held one of the run's credentials, which is masked";
    enum hazard hazard = 0;
    while (hazard < HAZARD_COUNT &&
           (!*findings[hazard] || batch->policy->artifacts.accepts[hazard]))
        hazard++;

    artifact->media_type = pool_strdup(batch->pool, verdict->media_type);
    const char *danger =
        hazard < HAZARD_COUNT ? describe_hazard(batch, hazard, findings[hazard]) : NULL;
    /* Of a disguise, the type is the lesser news. */
    if (hazard != HAZARD_MISLEADING && !media_is_among(artifact->media_type, &batch->types)) {
        artifact->fate = FATE_TYPE;
        artifact->detail =
            pool_printf(batch->pool, "%s%s%s", describe_type(batch, artifact->media_type),
                        danger ? "; also, " : "", danger ? danger : "");
    } else {
        artifact->fate = danger ? FATE_HAZARD + hazard : FATE_EXPORTED;
        artifact->detail = danger;
    }
}

static void inspect_all(struct batch *batch)
{
    struct artifact_list *list = &batch->result->artifacts;
    const int64_t deadline_ms = steady_ms() + batch->policy->artifacts.inspect_timeout_ms;
    CLEANUP(inspector_stop) struct inspector inspector = {batch, deadline_ms, .socket = -1};
    for (size_t i = 0; i < list->count; i++) {
        struct artifact *artifact = &list->items[i];
        if (artifact->fate != FATE_UNINSPECTED)
            continue;
        struct file_verdict verdict;
        struct error err;
        AUTO_FD int fd = staged_file_open(&batch->staging, i);
        if (fd < 0)
            artifact->detail =
                pool_printf(batch->pool, "cannot open its staged copy: %s", strerror(errno));
        else if (inspector_ask(&inspector, fd, artifact->path, &verdict, &err))
            settle(batch, artifact, &verdict);
        else
            artifact->detail = pool_strdup(batch->pool, err.message);
    }
}

struct scan batch_judge(struct batch *batch)
{
    inspect_all(batch);

    const struct scanner *scanner = &batch->policy->artifacts.scanner;
    const struct artifact_list *list = &batch->result->artifacts;
    struct scan scan = {SCANNED_ARTIFACTS};
    for (size_t i = 0; scanner->scans[SCANNED_ARTIFACTS] && i < list->count; i++)
        if (artifact_status(&list->items[i]) != ARTIFACT_REFUSED && list->items[i].size > 0)
            POOL_PUSH(batch->pool, &scan.files, (struct scan_item){i});
    scan_run(batch->pool, scanner, &batch->staging, &scan);

    const char *failure = pool_strdup(batch->pool, scan.failure.message);
    for (size_t i = 0; i < scan.files.count; i++) {
        const struct scan_item *item = &scan.files.items[i];
        struct artifact *artifact = &list->items[item->number];
        if (item->outcome == SCAN_FOUND) {
            artifact->fate = FATE_SCANNER;
            artifact->detail = pool_printf(batch->pool, "the scanner found %s",
                                           batch_masked(batch, item->finding));
        } else if (item->outcome == SCAN_UNKNOWN && artifact->fate == FATE_EXPORTED) {
            artifact->fate = FATE_UNSCANNED;
            artifact->detail = failure;
        }
    }
    return scan;
}
