/* sbx-audit: lists, verifies, exports and prunes the audit logs of state directories. */
#include <unistd.h>

#include "cli/audit/command.h"
#include "ops/audit/merge.h"

/* An execution that is named must be there. */
static bool is_unknown_id(const struct query *query, const struct merge *merge)
{
    return query->filter.execution_id && merge->answers == 0 && merge->exit_code == EXIT_WELL &&
           !query->follows && !query->cursor &&
           (query->kind == QUERY_RECORDS || query->kind == QUERY_OUTPUT);
}

static void say_unknown_id(const struct audit_command *command, const struct merge *merge)
{
    const bool is_one = command->logs.count == 1;
    tool_say("%s %s no %s of %s%s",
             is_one ? state_path_or_default(command->pool, command->logs.items[0]) : "these logs",
             is_one ? "has" : "have",
             command->query.kind == QUERY_OUTPUT ? "output, under the policy's retain_output,"
                                                 : "such record",
             command->query.filter.execution_id, buf_text(&merge->notes));
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct cursor cursor;
    struct audit_command command = {&pool};
    struct error err;
    tool_start("sbx-audit");
    doc_init();
    const enum cli_outcome outcome = audit_command_parse(&command, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
    if (command.cursor_path &&
        !cursor_open(&pool, command.cursor_path, STDOUT_FILENO, &cursor, &err))
        return (int)audit_failure(&err);
    if (command.cursor_path && cursor_output_is_mid_line(&cursor) && !tool_print(bytes_of("\n")))
        return EXIT_HOST;

    struct merge merge = {command.logs.count,
                          audit_command_serve,
                          &command,
                          tool_print,
                          command.cursor_path ? &cursor : NULL,
                          command.query.follows};
    command.query.cursor = merge.cursor;
    if (!merge_run(&merge, &err)) {
        merge.exit_code = audit_failure(&err);
    } else if (is_unknown_id(&command.query, &merge)) {
        say_unknown_id(&command, &merge);
        merge.exit_code = EXIT_USAGE;
    }
    buf_free(&merge.notes);
    return (int)merge.exit_code;
}
