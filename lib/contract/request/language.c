#include "contract/request/language.h"

#include <fnmatch.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

static bool has_command(const struct runtime *runtime, const char *interpreter)
{
    return runtime->command.count > 0 &&
           strcmp(path_basename(runtime->command.items[0]), path_basename(interpreter)) == 0;
}

static bool has_language(const struct runtime *runtime, const char *interpreter)
{
    const enum lint_language language = interpreter_language(interpreter);
    return language != LINT_NONE && strcmp(runtime->language, lint_language_names[language]) == 0;
}

const struct runtime *shebang_runtime(const struct policy *policy, const struct shebang *shebang)
{
    const struct runtime *found = NULL;
    for (size_t i = 0; shebang->command.count > 0 && i < policy->runtimes.count; i++) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        const char *interpreter = shebang->command.items[0];
        if (has_command(runtime, interpreter))
            return runtime;
        if (has_language(runtime, interpreter))
            found = runtime;
    }
    return found;
}

struct strings entrypoint_options(struct pool *pool, const struct runtime *runtime,
                                  const struct request *request)
{
    const struct file *file = manifest_find(&request->files, request->entrypoint);
    const struct strings words =
        file ? shebang_read(pool, file->content).command : (struct strings){0};
    /* After a command such as `deno run`, or `sh -c`, the options would mean something else. */
    const struct strings *command = &runtime->command;
    const bool takes_options =
        command->count == 1 ||
        (command->count > 1 && interpreter_language(command->items[0]) != LINT_NONE &&
         !strings_have(command, "-c") && !strings_have(command, "-m"));
    if (words.count < 2 || *words.items[1] != '-' || !takes_options ||
        !(has_command(runtime, words.items[0]) || has_language(runtime, words.items[0])))
        return (struct strings){0};
    return (struct strings){words.items + 1, words.count - 1};
}

/* The file's path goes between `before` and `after`. */
struct file_type {
    const char *patterns;
    const char *name;
    const char *before;
    const char *after;
};

static const struct file_type file_types[] = {
    {"*.c", "C", "sh -c 'cc ", " && ./a.out'"},
    {"*.cc *.cpp *.cxx *.c++", "C++", "sh -c 'c++ ", " && ./a.out'"},
    {"*.f *.f90 *.f95", "Fortran", "sh -c 'gfortran ", " && ./a.out'"},
    {"*.rs", "Rust", "sh -c 'rustc -o a.out ", " && ./a.out'"},
    {"*.go", "Go", "go run "},
    {"*.java", "Java", "java "},
    {"*.jar", "a Java archive", "java -jar "},
    {"*.kt *.kts", "Kotlin", "kotlinc "},
    {"*.scala", "Scala", "scala "},
    {"*.groovy", "Groovy", "groovy "},
    {"*.clj", "Clojure", "clojure "},
    {"*.cs", "C#", "dotnet run "},
    {"*.ts *.mts *.cts *.tsx", "TypeScript", "npx tsx "},
    {"*.jsx", "JSX", "npx tsx "},
    {"*.rb", "Ruby", "ruby "},
    {"*.pl", "Perl", "perl "},
    {"*.php", "PHP", "php "},
    {"*.lua", "Lua", "lua "},
    {"*.r", "R", "Rscript "},
    {"*.jl", "Julia", "julia "},
    {"*.hs", "Haskell", "runghc "},
    {"*.ml", "OCaml", "ocaml "},
    {"*.ex *.exs", "Elixir", "elixir "},
    {"*.swift", "Swift", "swift "},
    {"*.dart", "Dart", "dart run "},
    {"*.zig", "Zig", "zig run "},
    {"*.tcl", "Tcl", "tclsh "},
    {"*.awk", "awk", "awk -f "},
    {"*.zsh", "zsh", "zsh "},
    {"*.fish", "fish", "fish "},
    {"*.ps1", "PowerShell", "pwsh "},
    {"*.sql", "SQL", "sh -c 'sqlite3 <", "'"},
    {"*.ipynb", "a Jupyter notebook", "jupyter execute "},
    {"makefile gnumakefile *.mk", "a makefile", "make -f "},
};

static const struct file_type *file_type_of(struct pool *pool, const struct file *file)
{
    static const struct file_type executable = {NULL, "a compiled program", "./"};
    if (file->content.len >= 4 && memcmp(file->content.data, "\177ELF", 4) == 0)
        return &executable;
    for (size_t i = 0; i < LEN(file_types); i++)
        for (char *rest = pool_strdup(pool, file_types[i].patterns); rest;)
            if (fnmatch(strsep(&rest, " "), path_basename(file->path), FNM_CASEFOLD) == 0)
                return &file_types[i];
    return NULL;
}

bool language_check_default(struct pool *pool, const struct file *file, struct error *err)
{
    const struct file_type *type = file_type_of(pool, file);
    if (!type)
        return true;
    /* The line is there to be pasted, so it holds no name that a shell would take for more. */
    const bool is_plain = is_word(file->path, "_.+/-") && *file->path != '-';
    return fail(err, REASON_POLICY,
                "entrypoint: %.200s is %s, for which the policy has no runtime; run it as a "
                "command, as in: sbx-contract --dir . -- %s%.200s%s",
                file->path, type->name, type->before, is_plain ? file->path : "FILE",
                type->after ? type->after : "");
}
