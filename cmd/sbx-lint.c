/* sbx-lint: static checks of files. */
#include <fcntl.h>
#include <fts.h>

#include "base/fd.h"
#include "cli/options.h"
#include "contract/lint.h"

static enum exit_code scan_file(const struct lint_terms *terms, const char *path, bool is_named)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf source = {0};
    if (!file_read(AT_FDCWD, path, FILES_BYTES_MAX, &source)) {
        tool_say("%s: cannot read it", path);
        return EXIT_USAGE;
    }
    enum lint_language language = lint_language_of(terms, path, buf_bytes(&source));
    if (language == LINT_NONE && !is_named)
        return EXIT_WELL;
    struct lint_report report = lint_source(&pool, terms, language, path, buf_bytes(&source));
    json_auto_t *doc = doc_new("report");
    put_text(doc, "path", path);
    report_put(doc, &report);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);
    if (!tool_print(buf_bytes(&line)))
        return EXIT_HOST;
    return report_obstacle(&report, &(struct strings){0}) ? EXIT_CODE_FAILED : EXIT_WELL;
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    struct cli cli = {&pool, "Usage: sbx-lint [OPTION]... --scan PATH...\n", ""};
    bool scans = false;
    const char *policy_path = NULL;
    struct strings capabilities = {0};
    const struct cli_option options[] = {
        {"scan", NULL, "check each file on its own", .flag = &scans},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)", .text = &policy_path},
        {"capability", "NAME", "one that the policy defines", .list = &capabilities},
    };
    tool_start("sbx-lint");
    doc_init();
    cli_add(&cli, options, LEN(options));
    if (cli_parse(&cli, argc, argv) != CLI_PROCEED || !scans || cli.operands.count == 0)
        return EXIT_USAGE;
    struct policy policy;
    struct lint_terms terms;
    struct error err;
    if (!policy_load(&pool, policy_path, &policy, &err) ||
        !lint_terms_derive(&pool, &policy, &capabilities, &terms, &err)) {
        tool_say("%s", err.message);
        return EXIT_USAGE;
    }
    enum exit_code worst = EXIT_WELL;
    FTS *walk = fts_open((char *const *)cli.operands.items, FTS_LOGICAL, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        enum exit_code code = scan_file(&terms, entry->fts_path, entry->fts_level == 0);
        worst = MAX(worst, code);
    }
    return (int)worst;
}
