/* The rules for shell scripts. */
#pragma once

#include "contract/lint/rule.h"

enum shell_rule {
    SHELL_EVAL,
    SHELL_PIPED_CODE,
    SHELL_COMPUTED_CODE,
    SHELL_SPLICED_CODE,
    SHELL_COMPUTED_COMMAND,
    SHELL_COMPUTED_SOURCE,
    SHELL_REDIRECT,
    SHELL_WRITE,
    SHELL_REMOVE,
    SHELL_HTTP,
    SHELL_CONNECT,
    SHELL_NATIVE,
    SHELL_UNCLOSED,
    SHELL_UNEXPECTED,
    SHELL_MISSING,
    SHELL_TOO_COMPLEX,
    SHELL_UNFOLLOWED,
    SHELL_RULE_COUNT,
};

extern const struct rule shell_rules[SHELL_RULE_COUNT];
