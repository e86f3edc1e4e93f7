/* The front end for Python: parses a file, follows what it does, and reports that. */
#include <stdlib.h>

#include "lint/python/api.h"

static void report_fault(struct checker *checker, const struct module *module)
{
    static const enum rule_id rules[] = {
        [FAULT_SYNTAX] = RULE_SYNTAX,
        [FAULT_ENCODING] = RULE_ENCODING,
        [FAULT_SIZE] = RULE_TOO_LARGE,
    };
    struct place place = FIRST_PLACE;
    py_move_to(&place, buf_text(&module->text), module->fault.offset);
    checker_block(checker, (struct site){&py_rules[rules[module->fault.kind]], place.line,
                                         place.column, module->fault.what});
}

static void check(struct checker *checker, const char *path, struct bytes source)
{
    CLEANUP(py_module_free) struct module module = {0};
    if (!py_parse(source, &module)) {
        report_fault(checker, &module);
        return;
    }
    struct analysis a = {checker, &module, &module.arena, path, .frame = &a.globals};
    py_set_budget(&a);
    py_start_libraries(&a);
    a.cwd.value = py_literal(&a, JAIL_WORKSPACE);
    a.environment = py_container(&a, VALUE_DICT);
    py_put(&a, a.environment, py_literal(&a, "HOME"), py_literal(&a, JAIL_HOME));
    py_execute(&a, module.body);
    py_run_uncalled(&a);
    py_report_events(&a);
    free(a.undo.items);
    free(a.outcomes.items);
    free(a.events.items);
}

const struct front_end python_front_end = {"python", {py_rules, RULE_COUNT}, check};
