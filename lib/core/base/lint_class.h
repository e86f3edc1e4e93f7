/* The classes of lint finding. They are here because policies name them too. */
#pragma once

enum lint_class {
    CLASS_DYNAMIC_CODE,
    CLASS_SHELL_ESCAPE,
    CLASS_DYNAMIC_IMPORT,
    CLASS_FILE_WRITE,
    CLASS_NETWORK,
    CLASS_NATIVE_CODE,
    CLASS_SECRET,
    CLASS_SYNTAX,
    CLASS_COUNT,
};

/* Later is graver, and 0 is "not said". */
enum severity { SEVERITY_WARN = 1, SEVERITY_BLOCK, SEVERITY_END };

extern const char *const class_names[CLASS_COUNT];
extern const char *const severity_names[SEVERITY_END];

/* Which front end reads a language. */
enum lint_language { LINT_NONE, LINT_PYTHON, LINT_SHELL, LINT_JAVASCRIPT, LINT_LANGUAGE_COUNT };

extern const char *const lint_language_names[LINT_LANGUAGE_COUNT];
