/* The rules for Python. Their ids are public, and never change. */
#pragma once

#include "contract/lint/rule.h"

enum rule_id {
    RULE_SYNTAX,
    RULE_NOTEBOOK,
    RULE_PROMPT,
    RULE_OTHER_LANGUAGE,
    RULE_ENCODING,
    RULE_TOO_LARGE,
    RULE_ANALYSIS_LIMIT,
    RULE_EVAL,
    RULE_EXEC,
    RULE_COMPILE,
    RULE_CODE_STRING,
    RULE_INTERNALS,
    RULE_COMPUTED_BUILTIN,
    RULE_UNPICKLE,
    RULE_SHELL,
    RULE_SUBPROCESS,
    RULE_COMPUTED_OS,
    RULE_IMPORT,
    RULE_LOAD_FILE,
    RULE_NATIVE,
    RULE_WRITE,
    RULE_DELETE,
    RULE_MOVE,
    RULE_HTTP,
    RULE_CONNECT,
    RULE_COUNT,
};

extern const struct rule py_rules[RULE_COUNT];
