/* workspace_store WORKSPACE STATE: for tests/workspace_store.py. For each line of input it ends a
 * step as a live session does, and prints what was exported and all that is then stored. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/os/fd.h"
#include "run/session/writer.h"
#include "sandbox/workspace/export.h"

struct live {
    int workspace;
    struct change_tracker *tracker;
    struct session session;
};

struct listener {
    json_t *paths; /* of the plain files that came with their content */
    struct archive_sink next;
};

static bool note_entry(void *context, const struct archive_member *entry, struct error *err)
{
    const struct listener *listener = context;
    const bool is_file = entry->kind == ENTRY_FILE || entry->kind == ENTRY_HARD_LINK;
    if (is_file && entry->withheld != WITHHELD_UNCHANGED)
        json_array_append_new(listener->paths, json_string(entry->path));
    return !listener->next.begin || listener->next.begin(listener->next.context, entry, err);
}

static bool pass_content(void *context, struct bytes content, struct error *err)
{
    const struct archive_sink *next = &((const struct listener *)context)->next;
    return !next->add || next->add(next->context, content, err);
}

static bool pass_end(void *context, const struct archive_member *entry, struct error *err)
{
    const struct archive_sink *next = &((const struct listener *)context)->next;
    return !next->finish || next->finish(next->context, entry, err);
}

static bool export_to(const struct live *live, struct export_request request,
                      struct listener listener, struct error *err)
{
    request.max_bytes = GIB;
    request.max_count = FILES_COUNT_MAX;
    request.only_changes = true;
    struct archive_reader reader = {&request, {note_entry, pass_content, pass_end, &listener}};
    return export_tracked_dir(live->workspace, live->tracker, &reader, err);
}

static bool read_stored(struct pool *pool, const struct live *live, struct session_view *view,
                        struct files *files, struct error *err)
{
    if (!session_view(pool, &live->session, view, err))
        return false;
    *err = view->damage;
    *files = (struct files){0};
    return !view->is_stored ||
           (!err->reason && stored_read_files(pool, &view->parts, &view->meta, files, err) &&
            stored_check_contents(&view->parts, files, err));
}

static bool end_step(struct pool *pool, const struct live *live, json_t *out, struct error *err)
{
    struct session_view view;
    struct files files;
    if (!read_stored(pool, live, &view, &files, err))
        return false;
    const bool has_changes = change_tracker_has_changes(live->tracker);
    put(out, "has_changes", json_boolean(has_changes));
    json_t *artifacts = put_array(out, "artifacts");
    json_t *copied = put_array(out, "copied");
    CLEANUP(session_writer_free)
    struct session_writer writer = {pool, &live->session, &view.parts, files, files};
    const struct export_request selection = {.paths = {(const char *[]){"**"}, 1},
                                             .select = SELECT_CHANGED};
    if (has_changes && (!export_to(live, selection, (struct listener){artifacts}, err) ||
                        !export_to(live, (struct export_request){true},
                                   (struct listener){copied, session_writer_begin(&writer)}, err)))
        return false;
    struct session_metadata meta = view.meta;
    meta.name = meta.tenant_id = meta.execution_id = "test";
    meta.expires_at_ms = ++meta.steps;
    if (!session_writer_commit(&writer, &meta, &(struct merge_base){0}, err))
        return false;
    if (has_changes)
        change_tracker_mark(live->tracker);
    return true;
}

static bool list_stored(struct pool *pool, const struct live *live, json_t *out, struct error *err)
{
    static const char *const kinds[] = {
        [FILE_PLAIN] = "file", [FILE_DIR] = "directory", [FILE_LINK] = "link"};
    struct session_view view;
    struct files files;
    if (!read_stored(pool, live, &view, &files, err))
        return false;
    json_t *stored = put_object(out, "stored");
    for (const struct file *file = files.items; file && file < files.items + files.count; file++)
        put(stored, file->path,
            json_pack("[siIs]", kinds[file->kind], (int)file->stamp.mode,
                      (json_int_t)file->stamp.modified_ns, sha256_of(file->content).hex));
    return true;
}

static bool serve(const struct live *live, struct error *err)
{
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        AUTO_POOL struct pool pool = {0};
        json_t *out = doc_keep(&pool, json_object());
        if (!end_step(&pool, live, out, err) || !list_stored(&pool, live, out, err))
            return false;
        if (json_dumpf(out, stdout, JSON_COMPACT) != 0 || puts("") == EOF || fflush(stdout) != 0)
            return fail_errno(err, REASON_STATE, "cannot write");
    }
    return true;
}

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    struct state state;
    struct error err = {.message = "usage: workspace_store WORKSPACE STATE"};
    doc_init();
    AUTO_FD int workspace = argc == 3 ? open(argv[1], O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const struct live live = {workspace, change_tracker_open(workspace),
                              session_named(&state, "test", "test")};
    const bool ok = workspace >= 0 && live.tracker && state_open(&pool, argv[2], &state, &err) &&
                    serve(&live, &err);
    change_tracker_free(live.tracker);
    if (!ok)
        (void)fprintf(stderr, "%s\n", err.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
