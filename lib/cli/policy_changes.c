#include "cli/policy_changes.h"

#include <poll.h>

#include "cli/tool.h"
#include "contract/result/result.h"
#include "core/base/clock.h"
#include "state/audit.h"

void policy_change_report(const char *state_path, const struct policy_change *change)
{
    AUTO_POOL struct pool pool = {0};
    const struct policy_stamp *stamp = &change->policy->stamp;
    const char *message =
        change->failure
            ? pool_printf(&pool, "%s; the last good policy, of version %.100s, stays in force",
                          change->failure->message, stamp->version)
            : pool_printf(&pool, "the policy %s has changed, and version %.100s is now in force",
                          change->path, stamp->version);
    json_t *record = doc_keep(&pool, result_record_head(&(struct result){0}, "policy"));
    put_text(record, "outcome", change->failure ? "failed" : "loaded");
    put_text(record, "path", change->path);
    put_text(record, "message", message);
    policy_stamp_put(record, "policy", stamp);
    if (*change->file_sha256.hex)
        put_text(record, "failed_sha256", change->file_sha256.hex);

    struct state state;
    struct error err;
    const bool is_recorded = state_open(&pool, state_path, &state, &err) &&
                             audit_append(&state, &record, 1, AUDIT_BUFFERED, &err);
    tool_say("%s", message);
    if (!is_recorded)
        tool_say("that is not in the audit log: %s", err.message);
}

static void report(void *state_path, const struct policy_change *change)
{
    policy_change_report(*(const char **)state_path, change);
}

struct policy_hooks policy_hooks_reporting(const char **state_path)
{
    return (struct policy_hooks){.tell = report, .context = (void *)state_path};
}

static void *keep_looking(void *poller_pointer)
{
    enum { LOOK_MS = 500 };
    const struct policy_poller *poller = poller_pointer;
    struct pollfd stop = {poller->thread.stop_fd, POLLIN};
    for (int64_t next_ms = INT64_MAX;
         poll(&stop, 1, poll_timeout_until(MIN(next_ms, steady_ms() + LOOK_MS))) <= 0;)
        next_ms = policy_watch_look(poller->watch);
    return NULL;
}

void policy_poller_start(struct policy_poller *poller, struct policy_watch *watch)
{
    poller->watch = watch;
    (void)!stoppable_thread_start(&poller->thread, keep_looking, poller, &(struct error){0});
}
