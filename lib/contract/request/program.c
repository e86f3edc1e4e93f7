/* What a request runs, and in which language, where it does not say. */
#include <fnmatch.h>
#include <string.h>

#include "contract/request/request.h"
#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"

#define HASHED_PREFIX "inline_"
enum { HASH_LEN = 8 };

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

/* The runtime that stands in for the interpreter of a #! line, or NULL. */
static const struct runtime *shebang_runtime(const struct policy *policy,
                                             const struct shebang *shebang)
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

/* Refuses a file that is plainly something else than Python, and shows how to run it. */
static bool check_may_be_python(struct pool *pool, const struct file *file, struct error *err)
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

/* At any depth, since a search path may lead to it, and as a directory, which is a package. */
static bool has_main(const struct files *files, const char *name)
{
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i].path;
        if (strcmp(path_basename(path), name) == 0 || path_beneath(path, name) ||
            path_beneath(path, "main"))
            return true;
    }
    return false;
}

static bool may_be_users(const struct request *request, const char *name)
{
    if (request->entrypoint) /* it imports the code by this name, so only a clash changes it */
        return manifest_find(&request->files, name) || manifest_find(&request->inputs, name);
    /* Code that says the name means another file, which it may be about to write. */
    return request_source_session(request) || request->has_dir ||
           memmem(request->code.data, request->code.len, name, strlen(name)) ||
           has_main(&request->files, name) || has_main(&request->inputs, name);
}

/* For code that came without a file name: main.py or its like, where no file of the user's can have
 * that name. Otherwise the name holds a hash of the code, so that no other file has it. */
static const char *inline_code_name(struct pool *pool, const struct request *request,
                                    const struct runtime *runtime)
{
    const char *extension = runtime->extensions.count > 0 ? runtime->extensions.items[0] : "";
    const char *name = pool_printf(pool, "main%s", extension);
    if (!may_be_users(request, name))
        return name;
    /* A shell's ls and * should not find it. Python needs a name that it can import. */
    const bool is_hidden = runtime->front_end == LINT_SHELL;
    return pool_printf(pool, "%s" HASHED_PREFIX "%.*s%s", is_hidden ? "." : "", HASH_LEN,
                       sha256_of(request->code).hex, extension);
}

bool is_inline_code(const struct file *file)
{
    const char *name = file->path + (*file->path == '.');
    return starts_with(name, HASHED_PREFIX) && !strchr(name, '/') &&
           strncmp(name + strlen(HASHED_PREFIX), sha256_of(file->content).hex, HASH_LEN) == 0;
}

static bool complete_command(struct request *request, struct error *err)
{
    if (request->code.data || request->entrypoint)
        return fail(err, REASON_BAD_INPUT,
                    "a command runs as it is, so it cannot come with code or an entrypoint");
    if (request->language && strcmp(request->language, LANGUAGE_COMMAND) != 0)
        return fail(err, REASON_BAD_INPUT, "language: a command's language is \"command\"");
    request->language = LANGUAGE_COMMAND;
    if (request->command.count == 0 && request->has_proposed_args)
        return fail(err, REASON_POLICY, "proposal.args: a proposal cannot choose the command");
    if (request->command.count == 0) {
        request->command = request->args;
        request->args = (struct strings){0};
    }
    return (request->command.count > 0 && *request->command.items[0]) ||
           fail(err, REASON_BAD_INPUT, "command: there is none; give one, as in -- make test");
}

static bool refuse_language(const struct policy *policy, const char *language, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    for (size_t i = 0; i < policy->runtimes.count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "", policy->runtimes.items[i].language);
    return fail(err, REASON_POLICY, "language: the policy has no runtime for \"%.40s\"; it has %s",
                language, buf_text(&known));
}

/* The code becomes the entrypoint, or a file beside an entrypoint that is already there. */
static bool file_the_code(struct pool *pool, const struct runtime *runtime, struct request *request,
                          struct error *err)
{
    if (!request->code.data)
        return true;
    struct file file = {.path = request->entrypoint, .content = request->code};
    const bool is_beside = manifest_find(&request->files, file.path);
    if (is_beside && request_source_session(request))
        return fail(err, REASON_BAD_INPUT,
                    "code: beside the entrypoint %.200s it would be filed as main, and could "
                    "replace a file of the session; give it a path of its own, among the files",
                    file.path);
    if (!file.path || is_beside)
        file.path = inline_code_name(pool, request, runtime);
    manifest_merge(pool, &request->files, &(struct files){&file, 1});
    request->code = (struct bytes){0};
    if (!request->entrypoint)
        request->entrypoint = file.path;
    return true;
}

/* A script for an interpreter that the policy has no runtime for runs as a command. */
static bool complete_script(struct pool *pool, struct strings interpreter, struct request *request,
                            struct error *err)
{
    /* Any other code may be a proposal's, which cannot choose the command. */
    if (request->code.data || !is_same_text(request->entrypoint, request->first_operand))
        return fail(err, REASON_POLICY,
                    "language: the policy has no runtime for \"%.80s\", which the #! line names; "
                    "run the script as a command, as in: sbx-contract --dir . -- %.80s FILE",
                    interpreter.items[0], interpreter.items[0]);
    request->command = interpreter;
    strings_add(pool, &request->command, pool_printf(pool, "./%s", request->entrypoint));
    request->entrypoint = NULL;
    return complete_command(request, err);
}

/* By the extension, else by the #! line, else Python. */
static bool choose_language(struct pool *pool, const struct policy *policy, struct request *request,
                            struct error *err)
{
    const struct file *file = manifest_find(&request->files, request->entrypoint);
    const struct file program = {request->entrypoint ?: "", file ? file->content : request->code};
    struct shebang shebang = shebang_read(pool, program.content);
    const struct runtime *named = shebang_runtime(policy, &shebang);
    const struct runtime *runtime = policy_runtime_for_file(policy, program.path);
    /* .sh is put on scripts of any language. */
    if (!runtime || runtime == named || (named && runtime->front_end == LINT_SHELL)) {
        runtime = named;
        pairs_set_all(pool, &shebang.env, &request->env);
        request->env = shebang.env;
    }
    if (!runtime && shebang.command.count > 0)
        return complete_script(pool, shebang.command, request, err);
    request->language = runtime ? runtime->language : "python";
    return runtime || check_may_be_python(pool, &program, err);
}

/* The path of the plain file, if there is exactly one. */
static const char *only_file(const struct files *files)
{
    const char *only = NULL;
    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].kind != FILE_PLAIN)
            continue;
        if (only)
            return NULL;
        only = files->items[i].path;
    }
    return only;
}

bool request_choose_program(struct pool *pool, const struct policy *policy, struct request *request,
                            struct error *err)
{
    if (request->command.count > 0 || is_same_text(request->language, LANGUAGE_COMMAND))
        return complete_command(request, err);
    if (!request->entrypoint && !request->code.data) {
        request->entrypoint = request->first_operand;
        bool has_own_args = request->args.count > 0 && !request->has_proposed_args;
        if (!request->entrypoint && has_own_args && !request->language)
            return complete_command(request, err);
        if (!request->entrypoint)
            request->entrypoint = only_file(&request->files);
        if (!request->entrypoint)
            return fail(err, REASON_BAD_INPUT, "%s",
                        request->files.count
                            ? "entrypoint: say which file to run, or give a command"
                            : "nothing to run; give code, files or a command");
    }
    if (request->entrypoint && !workspace_path_clean(pool, &request->entrypoint, err))
        return fail_in(err, "entrypoint");

    if (!request->code.data && !manifest_find(&request->files, request->entrypoint))
        return fail(err, REASON_BAD_INPUT, "entrypoint: %.200s is not among the files",
                    request->entrypoint);

    if (!request->language && !choose_language(pool, policy, request, err))
        return false;
    const struct runtime *runtime = policy_runtime(policy, request->language);
    return runtime ? file_the_code(pool, runtime, request, err)
                   : refuse_language(policy, request->language, err);
}
