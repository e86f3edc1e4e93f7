#include "run/artifact/scanner.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/command.h"
#include "core/os/packet.h"

enum {
    ARGUMENT_BYTES_MAX = 1024 * 1024,
    OUTPUT_BYTES_MAX = 4 * 1024 * 1024,
    FINDING_BYTES_MAX = 100
};
enum { EXIT_CLEAN, EXIT_FOUND };

struct scanner_run {
    struct pool *pool;
    const struct scanner *scanner;
    struct scan *scan;
    const char *dir;
    int64_t deadline_ms;
    bool has_found;
};

/* A stretch of the scan's files. */
struct span {
    struct scan_item *items;
    size_t count;
};

static int compare_numbers(const void *number, const void *item)
{
    const size_t wanted = *(const size_t *)number;
    const size_t own = ((const struct scan_item *)item)->number;
    return (wanted > own) - (wanted < own);
}

static void note_find(struct scanner_run *run, struct scan_item *item, struct bytes name)
{
    const size_t len = MIN(name.len, FINDING_BYTES_MAX);
    char *finding = memcpy(pool_alloc(run->pool, len + 1, 1), name.data, len);
    packet_tame_text(finding, len + 1);
    *item = (struct scan_item){item->number, SCAN_FOUND, finding};
    run->has_found = true;
}

/* Returns the file that the line speaks of, and moves it on to what it says. */
static struct scan_item *subject_of(const struct scanner_run *run, struct span span,
                                    const char **line)
{
    const char *name = path_beneath(*line, run->dir);
    char *rest = NULL;
    const size_t number = name ? strtoul(name, &rest, 10) : 0;
    if (!name || rest == name || !starts_with(rest, ": "))
        return NULL;
    *line = rest + 2;
    return bsearch(&number, span.items, span.count, sizeof *span.items, compare_numbers);
}

/* Returns whether it names a find. An OK counts only beside one, or it belies the exit code. */
static bool take_report(struct scanner_run *run, struct span span, char *report)
{
    static const char found[] = " FOUND";
    AUTO_POOL struct pool pool = {0};
    bool *is_ok = pool_alloc(&pool, span.count, sizeof *is_ok);
    bool has_named = false;
    for (const char *line; (line = strsep(&report, "\n"));) {
        struct scan_item *item = subject_of(run, span, &line);
        if (item && item->outcome == SCAN_UNKNOWN && ends_with(line, found)) {
            note_find(run, item, (struct bytes){line, strlen(line) - strlen(found)});
            has_named = true;
        } else if (item && strcmp(line, "OK") == 0) {
            is_ok[item - span.items] = true;
        }
    }
    for (size_t i = 0; has_named && i < span.count; i++)
        if (is_ok[i] && span.items[i].outcome == SCAN_UNKNOWN)
            span.items[i].outcome = SCAN_CLEAN;
    return has_named;
}

/* One call, on those of the span that are still unknown. Returns whether it left a find unnamed. */
static bool call(struct scanner_run *run, struct span span, bool *has_named)
{
    AUTO_POOL struct pool pool = {0};
    struct command command = {.deadline_ms = run->deadline_ms,
                              .is_cancellable = true,
                              .dies_with_caller = true,
                              .failure = REASON_SCAN,
                              .output_max = OUTPUT_BYTES_MAX};
    struct scan_item *last = NULL;
    size_t count = 0;
    strings_add_all(&pool, &command.argv, &run->scanner->command);
    for (struct scan_item *item = span.items; item < span.items + span.count; item++)
        if (item->outcome == SCAN_UNKNOWN) {
            strings_add(&pool, &command.argv,
                        path_join(&pool, run->dir, staged_file_name(item->number).text));
            last = item;
            count++;
        }
    AUTO_BUF struct buf report = {0};
    int exit_code = EXIT_CLEAN;
    struct error *failure = &run->scan->failure;
    if (count == 0 || !command_ask(&command, &report, &exit_code, failure))
        return false;
    if (exit_code > EXIT_FOUND)
        return fail(failure, REASON_SCAN, "exited with code %d", exit_code);

    *has_named = take_report(run, span, report.data);
    for (size_t i = 0; exit_code == EXIT_CLEAN && i < span.count; i++)
        if (span.items[i].outcome == SCAN_UNKNOWN)
            span.items[i].outcome = SCAN_CLEAN;
    if (exit_code == EXIT_FOUND && !*has_named && count == 1)
        note_find(run, last, bytes_of("something"));
    return exit_code == EXIT_FOUND && !*has_named && count > 1;
}

static bool is_over(const struct scanner_run *run)
{
    return run->scan->failure.reason != REASON_NONE ||
           (run->has_found && run->scan->what != SCANNED_ARTIFACTS);
}

/* A scanner may stop at its first find, or not say where it was. Then the rest is asked again. */
static void settle(struct scanner_run *run, struct span span)
{
    const size_t count_max =
        ARGUMENT_BYTES_MAX / (strlen(run->dir) + sizeof(struct staged_file_name));
    bool must_halve = span.count > count_max;
    for (bool has_named = true; !must_halve && has_named && !is_over(run);) {
        has_named = false;
        must_halve = call(run, span, &has_named);
    }
    if (!must_halve)
        return;
    const size_t half = span.count / 2;
    settle(run, (struct span){span.items, half});
    settle(run, (struct span){span.items + half, span.count - half});
}

void scan_run(struct pool *pool, const struct scanner *scanner, const struct staging *staging,
              struct scan *scan)
{
    if (scan->files.count == 0)
        return;
    const int64_t began_ms = steady_ms();
    struct scanner_run run = {pool, scanner, scan, staging_path(pool, staging),
                              began_ms + scanner->timeout_ms};
    if (run.dir)
        settle(&run, (struct span){scan->files.items, scan->files.count});
    else
        error_set_errno(&scan->failure, REASON_SCAN, "cannot be shown the files");
    if (scan->failure.reason != REASON_NONE)
        error_prefix(&scan->failure, "the policy's artifacts.scanner");
    scan->duration_ms = steady_ms() - began_ms;
}

void scan_put(json_t *record, const struct scan *scan)
{
    int64_t finds = 0;
    for (size_t i = 0; i < scan->files.count; i++)
        finds += scan->files.items[i].outcome == SCAN_FOUND;
    json_t *facts = put_object(record, "scan");
    put_text(facts, "of", scanned_names[scan->what]);
    put_text(facts, "outcome",
             finds > 0                             ? "found"
             : scan->failure.reason != REASON_NONE ? "failed"
                                                   : "clean");
    put_integer(facts, "files", (int64_t)scan->files.count);
    put_integer(facts, "finds", finds);
    put_integer(facts, "duration_ms", scan->duration_ms);
}
