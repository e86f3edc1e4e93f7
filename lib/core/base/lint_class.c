#include "core/base/lint_class.h"

const char *const class_names[CLASS_COUNT] = {
    [CLASS_DYNAMIC_CODE] = "dynamic-code",
    [CLASS_SHELL_ESCAPE] = "shell-escape",
    [CLASS_DYNAMIC_IMPORT] = "dynamic-import",
    [CLASS_FILE_WRITE] = "file-write",
    [CLASS_NETWORK] = "network",
    [CLASS_NATIVE_CODE] = "native-code",
    [CLASS_SECRET] = "secret",
    [CLASS_SYNTAX] = "syntax",
};

const char *const severity_names[SEVERITY_END] = {
    [SEVERITY_WARN] = "warn",
    [SEVERITY_BLOCK] = "block",
};

const char *const lint_language_names[LINT_LANGUAGE_COUNT] = {
    [LINT_NONE] = "none",
    [LINT_PYTHON] = "python",
    [LINT_SHELL] = "shell",
    [LINT_JAVASCRIPT] = "javascript",
};
