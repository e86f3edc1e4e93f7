/* The rules for JavaScript. */
#pragma once

#include "contract/lint/rule.h"

enum js_rule {
    JS_RULE_EVAL,
    JS_RULE_FUNCTION,
    JS_RULE_VM,
    JS_RULE_COMPUTED_GLOBAL,
    JS_RULE_CHILD_PROCESS,
    JS_RULE_COMPUTED_IMPORT,
    JS_RULE_WRITE,
    JS_RULE_REMOVE,
    JS_RULE_HTTP,
    JS_RULE_CONNECT,
    JS_RULE_NATIVE,
    JS_RULE_UNCLOSED,
    JS_RULE_UNEXPECTED,
    JS_RULE_MISSING,
    JS_RULE_TOO_COMPLEX,
    JS_RULE_UNFOLLOWED,
    JS_RULE_COUNT,
};

extern const struct rule js_rules[JS_RULE_COUNT];
