#include "run/changes/changes.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "run/changes/apply.h"
#include "run/changes/commits.h"
#include "run/changes/from_overlay.h"
#include "run/changes/from_workspace.h"
#include "run/changes/notes.h"

enum { REF_NAME_DIGITS = 8 };

struct changes {
    struct change_options options;
    struct change_set set;
    struct change_store store;
    struct change_report report;
    struct overlay_findings findings;
    struct strings commit_notes;
    struct apply_request target; /* its `root` is NULL without a working directory */
    bool is_cut_short;
};

static void note(struct changes *changes, const char *text)
{
    strings_add(changes->set.pool, &changes->report.notes, text);
}

static void note_trouble(struct changes *changes, const char *text)
{
    note(changes, text);
    changes->report.has_failed = true;
}

/* What sbx itself keeps or trusts in the directory is not the program's to change. */
static struct strings reserved_paths(const struct changes *changes, const struct job *job)
{
    const struct diff_file *diff = changes->options.diff;
    const char *const own[] = {changes->store.state->path, job->policy->path,
                               diff ? diff->real_path : NULL};
    struct strings paths = {0};
    for (size_t i = 0; i < LEN(own); i++) {
        const char *real = own[i] ? path_resolve(job->pool, own[i]) ?: own[i] : NULL;
        const char *inside = real ? path_beneath(real, changes->target.root) : NULL;
        if (inside)
            strings_add(job->pool, &paths, inside);
    }
    return paths;
}

static void gather_overlay(struct changes *changes, const struct job *job,
                           const struct workdir *workdir, const char *digest)
{
    const struct overlay *top = &workdir->overlays.items[0];
    changes->target = (struct apply_request){
        &changes->set, changes->store.state, pool_strdup(job->pool, top->path),
        .began = workdir->began, .tenant_id = job->request.identity.tenant_id};
    (void)fstat(top->lower, &changes->target.root_info);
    const struct strings reserved = reserved_paths(changes, job);
    changes_from_overlay(workdir, &reserved, &changes->set, &changes->findings);
    changes->set.prefix = pool_strdup(job->pool, changes->set.prefix);
    commits_save(workdir, &changes->findings.git_dirs,
                 pool_strndup(job->pool, digest, REF_NAME_DIGITS), &changes->store,
                 &changes->commit_notes);
    if (changes->findings.ignore_trouble.reason != REASON_NONE)
        note(changes, pool_printf(job->pool, "the changes may include ignored files: %s",
                                  changes->findings.ignore_trouble.message));
}

struct changes *changes_gather(struct sandbox *sandbox, const struct job *job,
                               const struct change_options *options)
{
    if (!job->result->started_at_ms || (!sandbox->workdir && !options->diff))
        return NULL;
    struct pool *pool = job->pool;
    const struct artifact_policy *policy = &job->policy->artifacts;
    const char *digest = job->contract->digest + strlen(DIGEST_PREFIX);
    const int64_t expires_at_ms = unix_ms() + policy->ttl_ms;
    struct changes *changes = pool_alloc(pool, 1, sizeof *changes);
    *changes = (struct changes){
        *options,
        {pool, MIN(CHANGE_BYTES_MAX, policy->ceilings.max_bytes), .prefix = ""},
        {pool, job->record->state,
         pool_printf(pool, CHANGES_DIR "/%" PRId64 "-%s", expires_at_ms,
                     run_key_of(job->request.identity.tenant_id, digest).text)},
        {.expires_at_ms = expires_at_ms},
    };
    struct error err;
    if (sandbox->workdir)
        gather_overlay(changes, job, sandbox->workdir, digest);
    else if ((changes->is_cut_short = !changes_from_workspace(sandbox, job, &changes->set, &err)))
        note(changes, pool_printf(pool, "not all changes could be collected: %s", err.message));
    change_set_finish(&changes->set);
    return changes;
}

/* In the state directory if it can be, and otherwise anywhere. NULL if it is lost. */
static const char *keep(struct changes *changes, enum patch_part part)
{
    const struct change_set *set = &changes->set;
    const char *location = change_store_patch(&changes->store, set, part, changes->options.applies);
    if (location)
        return location;
    note(changes, pool_printf(set->pool, "cannot write a patch to the state directory %s: %s",
                              changes->store.state->path, strerror(errno)));
    location = patch_rescue(set, part);
    if (!location)
        note_trouble(changes, "no temporary directory had room for the patch either");
    return location;
}

static void write_diff(struct changes *changes, size_t count)
{
    struct change_report *report = &changes->report;
    const char *location;
    if (diff_file_write(changes->options.diff, &changes->set, &location)) {
        report->location = count > 0 ? location : NULL;
        return;
    }
    note_trouble(changes, pool_printf(changes->set.pool, "--diff: cannot write to %s: %s", location,
                                      strerror(errno)));
    if (count > 0 && !report->location)
        report->location = keep(changes, PATCH_RELEASED);
}

/* A shell reports a signal as 128 and its number, and so do many programs that catch one. */
static bool was_interrupted(const struct result *result)
{
    const int number = result->exit_code - 128;
    return result->ending.reason != REASON_EXITED || cancel_cause() > 0 || number == SIGHUP ||
           number == SIGINT || number == SIGKILL || number == SIGTERM;
}

static const char *why_not_to_apply(const struct changes *changes, const struct job *job,
                                    const struct judgement *judgement)
{
    if (was_interrupted(job->result))
        return "the program did not end by itself, and may have left a file half written";
    if (!changes->report.is_complete)
        return "the patch does not have all of the changes";
    if (judgement->has_masked)
        return "a credential was masked in the patch";
    return changes->target.patch ? NULL : "the patch could not be saved first";
}

static void apply(struct changes *changes, const struct job *job, const struct judgement *judgement)
{
    struct error err = {0};
    const char *cause = why_not_to_apply(changes, job, judgement);
    changes->report.is_applied = !cause && changes_apply(&changes->target, &err);
    if (!changes->report.is_applied)
        note_trouble(changes, pool_printf(job->pool, "nothing was applied: %s",
                                          cause ? cause : err.message));
    else if (err.reason != REASON_NONE)
        note(changes, pool_strdup(job->pool, err.message));
}

static void say_where(struct changes *changes, size_t count)
{
    struct pool *pool = changes->set.pool;
    const struct change_report *report = &changes->report;
    const struct diff_file *diff = changes->options.diff;
    const char *files = pool_printf(pool, "%zu file%s", count, count == 1 ? "" : "s");
    if (report->quarantine)
        note(changes, pool_printf(pool, "the quarantined changes are in %s", report->quarantine));
    if (!report->location)
        return;
    const char *root = changes->target.root;
    const char *git = !root || is_same_text(root, path_resolve(pool, "."))
                          ? "git"
                          : pool_printf(pool, "git -C %s", shell_word(pool, root));
    if (report->is_applied)
        note(changes,
             pool_printf(pool, "applied the changes to %s; to undo that, run: %s apply -R %s",
                         files, git, shell_word(pool, changes->target.patch)));
    else if (!diff || changes->options.applies ||
             (report->location != diff->path && report->location != diff->real_path))
        note(changes,
             pool_printf(pool, "the changes to %s are in a patch; to apply it, run: %s apply %s",
                         files, git, shell_word(pool, report->location)));
}

void changes_deliver(struct changes *changes, const struct job *job)
{
    if (!changes)
        return;
    const int64_t began_ms = steady_ms();
    struct change_set *set = &changes->set;
    struct change_report *report = &changes->report;
    const bool is_workdir = changes->target.root;
    const bool is_asked_for = changes->options.diff || changes->options.applies;
    const struct judgement judgement = changes_judge(job, set, is_workdir);
    const size_t count = patch_file_count(set, PATCH_RELEASED);
    report->is_complete =
        !changes->is_cut_short && change_set_is_complete(set) && count == set->count;
    report_changes(job, set, &judgement, &changes->findings.hooks, is_asked_for, report);

    if (count > 0 && (!changes->options.diff || changes->options.applies))
        report->location = changes->target.patch = keep(changes, PATCH_RELEASED);
    if (count < set->count)
        report->quarantine = keep(changes, PATCH_QUARANTINED);
    if (changes->options.diff)
        write_diff(changes, count);
    if (changes->options.applies && (set->count > 0 || !report->is_complete))
        apply(changes, job, &judgement);
    else if (is_asked_for && !report->is_complete)
        note_trouble(changes, "the patch does not have all of the changes");
    for (size_t i = 0; i < changes->commit_notes.count; i++)
        note(changes, changes->commit_notes.items[i]);
    say_where(changes, count);
    if (!changes->store.is_used)
        report->expires_at_ms = 0;
    job->result->changes = report;
    job->result->timings.collect_ms += steady_ms() - began_ms;
}
