#include "cli/lint_scan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "contract/seal/lint.h"
#include "contract/source/walk.h"
#include "core/base/path.h"
#include "core/os/fd.h"

struct lint_scan {
    struct intake *intake;
    struct printer *printer;
    struct lint_terms terms;
    const struct runtime *runtime; /* from --language, for the files that are named */
};

static bool check_file(struct lint_scan *scan, const char *path, const struct runtime *runtime)
{
    AUTO_POOL struct pool pool = {0};
    struct files read = {0};
    struct error err;
    if (!tree_read_file(&pool, path, "source", &(struct tree_tally){0}, &read, &err)) {
        intake_complain(scan->intake, err.message);
        return true;
    }
    const struct bytes source = read.items[0].content;
    const enum lint_language language =
        runtime ? runtime->front_end : lint_language_of(&scan->terms, path, source);
    const struct lint_report report = lint_source(&pool, &scan->terms, language, path, source);

    AUTO_BUF struct buf text = {0};
    const struct strings *waived = &scan->intake->flags.request.waive;
    printer_add(scan->printer, &text, &report, waived);
    if (scan->printer->format == FORMAT_JSON) {
        json_auto_t *doc = doc_new("report");
        put_text(doc, "path", path);
        report_put(doc, &report);
        doc_add_line(&text, doc);
    }
    intake_print(scan->intake, &text,
                 report_first_blocking(&report, waived) ? EXIT_CODE_FAILED : EXIT_WELL);
    return !scan->intake->is_unheard;
}

/* Of a file that is not code, only the first line is read. If that fails, check_file says why. */
static bool check_if_code(struct lint_scan *scan, const char *path)
{
    char head[SHEBANG_MAX + 1];
    bool may_be_code = lint_language_of(&scan->terms, path, (struct bytes){0}) != LINT_NONE ||
                       !file_read_text(AT_FDCWD, path, head, sizeof head) ||
                       lint_language_of(&scan->terms, path, bytes_of(head)) != LINT_NONE;
    return !may_be_code || check_file(scan, path, NULL);
}

/* A directory that cannot be read does not end the scan. Output that cannot be written does. */
static bool go_on_after_failure(const struct tree_walk *walk)
{
    const struct lint_scan *scan = walk->context;
    if (scan->intake->is_unheard)
        return false;
    intake_complain(scan->intake, walk->err->message);
    return true;
}

/* Checks regular files and links to them, and follows no link to a directory. */
static bool visit(struct tree_walk *walk, const struct walk_entry *entry)
{
    struct stat status = entry->status;
    if (entry->verdict != FILTER_TAKE && entry->verdict != FILTER_SEARCH)
        return true;
    if (S_ISDIR(status.st_mode))
        return walk_into(walk, entry) || go_on_after_failure(walk);
    if ((S_ISLNK(status.st_mode) && stat(entry->real, &status) < 0) || !S_ISREG(status.st_mode))
        return true;
    AUTO_POOL struct pool pool = {0};
    const char *dir = strcmp(walk->host_dir, ".") == 0 ? "" : walk->host_dir;
    return check_if_code(walk->context, path_join(&pool, dir, entry->name));
}

static bool prepare(struct lint_scan *scan, struct error *err)
{
    struct intake *intake = scan->intake;
    struct request *flags = &intake->flags.request;
    const char *id = flags->identity.tenant_id;
    const struct policy *policy = policy_for_tenant(intake->policy, id);
    if (id && !policy_tenant(policy, id) && !policy_check_tenant(policy, id, err))
        return false;
    scan->runtime = flags->language ? policy_runtime(policy, flags->language) : NULL;
    if (flags->language && !scan->runtime)
        return fail(err, REASON_POLICY, "--language: the policy has no runtime for \"%.40s\"",
                    flags->language);
    return waivers_expand(&intake->pool, &flags->waive, err) &&
           waivers_check(policy, &flags->waive, err) &&
           lint_terms_derive(&intake->pool, policy, &flags->capabilities, &scan->terms, err);
}

void scan_paths(struct intake *intake, struct printer *printer, const struct strings *paths)
{
    struct lint_scan scan = {intake, printer};
    const struct tree_filter filter = {true, intake->flags.include, intake->flags.exclude};
    struct error err;
    if (!prepare(&scan, &err)) {
        intake_complain(intake, err.message);
        intake->exit_code = status_exit_code(STATUS_REJECTED, err.reason);
        return;
    }
    for (size_t i = 0; i < paths->count && !intake->is_unheard; i++) {
        const char *path = strcmp(paths->items[i], "-") == 0 ? "/dev/stdin" : paths->items[i];
        struct stat status;
        struct tree_walk walk = {path, visit, &scan, &err, SIZE_MAX};
        if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
            check_file(&scan, path, scan.runtime);
        else if (!walk_root(&walk, &filter))
            go_on_after_failure(&walk);
    }
    if (printer->checked + printer->skipped == 0 && intake->exit_code == EXIT_WELL)
        intake_complain(intake, "found no file to check; --include takes what git ignores");
}
