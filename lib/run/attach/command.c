/* Between sbx-attach and a supervisor, which in a pod may be the program's. What comes from there
 * is masked as the program's output is. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/packet.h"
#include "run/attach/attachment.h"
#include "run/job/process.h"

enum { BACKLOG_MAX = 4 * ATTACH_PAYLOAD_MAX, HURRY_MS = 50 };

/* Even what is mounted read-only there, since the program can rename the directory above it. */
static bool is_programs_to_write(const char *dir, const struct sandbox *sandbox)
{
    static const char *const places[] = {JAIL_WORKSPACE, JAIL_HOME, "/tmp", "/var/tmp", "/dev/shm"};
    const struct workdir *workdir = sandbox->workdir;
    for (size_t i = 0; i < LEN(places); i++)
        if (path_beneath(dir, places[i]))
            return true;
    for (size_t i = 0; workdir && i < workdir->overlays.count; i++)
        if (path_beneath(dir, workdir->overlays.items[i].path))
            return true;
    return *dir != '/';
}

/* Or the program could put its own code in the place of ps(1). */
static const char *trusted_search_path(struct pool *pool, const struct sandbox *sandbox)
{
    AUTO_BUF struct buf path = {0};
    for (char *rest = pool_strdup(pool, sandbox->search_path), *dir; (dir = strsep(&rest, ":"));)
        if (!is_programs_to_write(dir, sandbox))
            buf_printf(&path, "%s%s", path.len ? ":" : "", dir);
    return path.len ? pool_strdup(pool, path.data) : SYSTEM_PATH;
}

/* None of the request's, which could make a command load the program's code. For the same reason
 * HOME is not the program's, where a shell would find its start-up files. */
static struct strings environment_of(struct attachment *attachment, const struct sandbox *sandbox)
{
    struct job bare = *attachment->server->job;
    bare.pool = &attachment->pool;
    bare.request.env = (struct pairs){0};
    bare.request.limits.of[LIMIT_MEMORY] = ATTACH_MEMORY_BYTES;
    bare.resources = (struct run_resources){0};
    pairs_set_all(bare.pool, &bare.resources.env, &sandbox->env);
    pairs_set(bare.pool, &bare.resources.env, "PATH", trusted_search_path(bare.pool, sandbox));
    if (attachment->request.term)
        pairs_set(bare.pool, &bare.resources.env, "TERM", attachment->request.term);
    return process_environment(&bare, sandbox->search_path, "/", 1);
}

static bool put_start(struct attachment *attachment, const struct sandbox *sandbox,
                      struct error *err)
{
    const struct attach_request *request = &attachment->request;
    const struct strings lists[] = {request->words, environment_of(attachment, sandbox)};
    const struct attach_start start = {request->action == ACTION_GET, request->term != NULL,
                                       request->size, (uint32_t)lists[0].count,
                                       (uint32_t)lists[1].count};
    AUTO_BUF struct buf payload = {0};
    buf_add(&payload, &start, sizeof start);
    for (const struct strings *list = lists; list < lists + LEN(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            buf_add(&payload, list->items[i], strlen(list->items[i]) + 1);
    attach_put(&attachment->supervisor.outbox, ATTACH_START, buf_bytes(&payload));
    return (payload.len <= ATTACH_PAYLOAD_MAX &&
            lists[0].count + lists[1].count <= ATTACH_WORDS_MAX) ||
           fail(err, REASON_BAD_INPUT, "the command and its environment are too long");
}

/* A pty puts a carriage return before each line feed, in a secret too. */
static struct strings as_on_terminal(struct pool *pool, const struct strings *secrets)
{
    struct strings all = {0};
    for (size_t i = 0; i < secrets->count; i++) {
        AUTO_BUF struct buf spelling = {0};
        for (const char *at = secrets->items[i]; *at; at++)
            buf_add(&spelling, *at == '\n' ? "\r\n" : at, *at == '\n' ? 2 : 1);
        strings_add(pool, &all, secrets->items[i]);
        strings_add_once(pool, &all, pool_strdup(pool, buf_text(&spelling)));
    }
    return all;
}

static void open_filters(struct attachment *attachment)
{
    const struct job *job = attachment->server->job;
    attachment->secrets = as_on_terminal(&attachment->pool, &job->resources.secrets);
    attachment->delivered = as_on_terminal(&attachment->pool, &job->resources.delivered);
    struct output_filter filter = output_filter_open(job);
    filter.redactor.literals = &attachment->secrets;
    filter.delivered = &attachment->delivered;
    attachment->filters[0] = attachment->filters[1] = filter;
}

static bool reach_sandbox(struct attachment *attachment, struct sandbox *sandbox, struct error *err)
{
    if (!sandbox->backend->attach)
        return fail(err, REASON_ISOLATION, "this runner shows only the output");
    attachment->supervisor.fd = sandbox->backend->attach(sandbox, err);
    return attachment->supervisor.fd >= 0 &&
           (attachment_watch(attachment, attachment->supervisor.fd) ||
            fail_errno(err, REASON_ISOLATION, "cannot wait for the command"));
}

void command_begin(struct attachment *attachment, struct sandbox *sandbox)
{
    struct error err;
    attachment->stage = ATTACHMENT_RELAYING;
    open_filters(attachment);
    if ((attachment->request.action == ACTION_GET && !get_begin(attachment, sandbox, &err)) ||
        !put_start(attachment, sandbox, &err) || !reach_sandbox(attachment, sandbox, &err))
        attachment_end(attachment, ATTACH_EXIT_SBX, err.message);
}

static void release_held(struct attachment *attachment,
                         void (*release)(struct output_filter *filter, struct buf *out))
{
    for (size_t i = 0; i < LEN(attachment->filters); i++) {
        AUTO_BUF struct buf masked = {0};
        if (attachment->filters[i].is_needed)
            release(&attachment->filters[i], &masked);
        attach_put_stream(&attachment->client.outbox, i ? ATTACH_STDERR : ATTACH_STDOUT,
                          buf_bytes(&masked));
    }
    attachment->hurry_ms = INT64_MAX;
}

void command_end(struct attachment *attachment, int32_t exit_code, const char *message)
{
    release_held(attachment, output_filter_end);
    for (size_t i = 0; i < LEN(attachment->filters); i++) {
        if (!output_filter_has_blocked(&attachment->filters[i]))
            continue;
        exit_code = ATTACH_EXIT_SBX;
        message = pool_printf(&attachment->pool,
                              "the output was cut, because it holds sensitive data (%s) and the "
                              "policy's data_loss.output is block",
                              attachment->filters[i].filter.first_kind);
    }
    attachment_end(attachment, exit_code, message);
}

static void take_output(struct attachment *attachment, const struct attach_frame *frame)
{
    struct output_filter *filter = &attachment->filters[frame->type == ATTACH_STDERR];
    AUTO_BUF struct buf masked = {0};
    if (filter->is_needed)
        output_filter_feed(filter, frame->payload, &masked);
    if (filter->is_needed && attachment->request.term) /* for a prompt, and the echo of keys */
        attachment->hurry_ms = steady_ms() + HURRY_MS;
    attach_put_stream(&attachment->client.outbox, (enum attach_frame_type)frame->type,
                      filter->is_needed ? buf_bytes(&masked) : frame->payload);
    if (output_filter_has_blocked(filter))
        command_end(attachment, ATTACH_EXIT_SBX, NULL);
}

static const char *cause_of(const struct jail_report *failure)
{
    const bool is_read = strcmp(failure->step, JAIL_STEP_READ) == 0;
    if (is_read && failure->error == ELOOP)
        return "its path holds a symbolic link";
    if (is_read && failure->error == EXDEV)
        return "it is outside the workspace";
    if (is_read && failure->error == ENXIO)
        return "it is not a plain file";
    if (strcmp(failure->step, JAIL_STEP_SEPARATE) == 0)
        return "that needs a kernel with Landlock, of Linux 5.19 or later";
    if (strcmp(failure->step, JAIL_STEP_TERMINAL) == 0 && failure->error == EAGAIN)
        return "a pod has one for sbx-attach, and that is in use";
    return strerror(failure->error);
}

/* Only the name of a step comes from the sandbox, so nothing needs masking but that. */
static void take_failure(struct attachment *attachment, struct jail_report failure)
{
    AUTO_BUF struct buf step = {0};
    packet_tame_text(failure.step, sizeof failure.step);
    (void)redact(&attachment->secrets, bytes_of(failure.step), &step);
    const bool is_execve = strcmp(failure.step, JAIL_STEP_EXECUTE) == 0;
    const bool has_subject = is_execve || strcmp(failure.step, JAIL_STEP_READ) == 0;
    const int32_t exit_code = !is_execve                ? ATTACH_EXIT_SBX
                              : failure.error == ENOENT ? ATTACH_EXIT_NOT_FOUND
                                                        : ATTACH_EXIT_NOT_EXECUTABLE;
    command_end(attachment, exit_code,
                pool_printf(&attachment->pool, "cannot %s%s%.256s: %s", buf_text(&step),
                            has_subject ? " " : "",
                            has_subject ? attachment->request.words.items[0] : "",
                            cause_of(&failure)));
}

static void take_exit(struct attachment *attachment, int32_t status)
{
    if (attachment->file)
        get_inspect(attachment);
    else if (WIFSIGNALED(status))
        command_end(attachment, ATTACH_EXIT_SIGNAL + WTERMSIG(status),
                    WTERMSIG(status) == SIGKILL
                        ? "the command was killed, perhaps for using more than its 256Mi of memory"
                        : NULL);
    else
        command_end(attachment, WEXITSTATUS(status), NULL);
}

static void take_frame(struct attachment *attachment, const struct attach_frame *frame)
{
    const struct bytes payload = frame->payload;
    struct jail_report failure;
    int32_t status;
    if (frame->type == ATTACH_STDOUT && attachment->file) {
        get_add(attachment, payload);
    } else if ((frame->type == ATTACH_STDOUT || frame->type == ATTACH_STDERR) &&
               !attachment->file) {
        take_output(attachment, frame);
    } else if (frame->type == ATTACH_INPUT_TAKEN) {
        attach_put(&attachment->client.outbox, ATTACH_INPUT_TAKEN, bytes_of(""));
    } else if (frame->type == ATTACH_EXITED && payload.len == sizeof status) {
        memcpy(&status, payload.data, sizeof status);
        take_exit(attachment, status);
    } else if (frame->type == ATTACH_FAILED && payload.len == sizeof failure) {
        memcpy(&failure, payload.data, sizeof failure);
        take_failure(attachment, failure);
    } else {
        command_end(attachment, ATTACH_EXIT_SBX, "what came from the sandbox makes no sense");
    }
}

static bool hear_supervisor(struct attachment *attachment)
{
    struct attach_channel *supervisor = &attachment->supervisor;
    if (!channel_read(supervisor))
        return false;
    struct bytes rest = buf_bytes(&supervisor->inbox);
    for (struct attach_frame frame;
         attachment->stage == ATTACHMENT_RELAYING && attach_take(&rest, &frame);)
        take_frame(attachment, &frame);
    buf_drop_front(&supervisor->inbox, supervisor->inbox.len - rest.len);
    if (supervisor->has_ended && attachment->stage == ATTACHMENT_RELAYING)
        command_end(attachment, ATTACH_EXIT_SBX,
                    "the sandbox has ended, or the command was cut off from it");
    return true;
}

bool command_move(struct attachment *attachment, bool is_last)
{
    struct attach_channel *client = &attachment->client;
    struct attach_channel *supervisor = &attachment->supervisor;
    /* The supervisor checks these frames. */
    buf_add(&supervisor->outbox, client->inbox.data, client->inbox.len);
    buf_resize(&client->inbox, 0);
    const bool has_written = channel_write(supervisor);
    const bool has_room = is_last || channel_backlog(client) < BACKLOG_MAX;
    if (has_room && hear_supervisor(attachment))
        return true;
    /* A command is silent only if it is, and not because its reader is slow. */
    if (!has_room && attachment->hurry_ms != INT64_MAX)
        attachment->hurry_ms = steady_ms() + HURRY_MS;
    if (steady_ms() < attachment->hurry_ms)
        return has_written;
    release_held(attachment, output_filter_hurry);
    return true;
}
