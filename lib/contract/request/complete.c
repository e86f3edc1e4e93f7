/* From what a request says to what it means: the program, the language, the identity. */
#include <ctype.h>
#include <string.h>

#include "contract/request/environment.h"
#include "contract/request/inline_code.h"
#include "contract/request/language.h"
#include "core/base/text.h"
#include "core/base/ulid.h"

enum { ID_MAX = 128, NAME_TEXT_MAX = 256, ARGUMENT_BYTES_MAX = 1 << 20 };

static bool check_id(const char *field, const char *id, struct error *err)
{
    if (isalnum((unsigned char)*id) && is_word(id, "_.:@-") && strlen(id) <= ID_MAX)
        return true;
    return fail(err, REASON_BAD_INPUT,
                "%s: \"%.40s\" must be up to %d letters, digits and _.:@- and start with a letter "
                "or a digit",
                field, id, ID_MAX);
}

/* A command line can hold what JSON cannot. */
static bool check_text(const char *field, const char *text, size_t max, struct error *err)
{
    if (text && strlen(text) > max)
        return fail(err, REASON_BAD_INPUT, "%s: longer than %zu bytes", field, max);
    return !text || utf8_is_valid(bytes_of(text)) ||
           fail(err, REASON_BAD_INPUT, "%s: \"%.40s\" is not UTF-8", field, text);
}

static bool check_words(const char *field, const struct strings *words, size_t *bytes,
                        struct error *err)
{
    if (words->count > READ_LIST_MAX)
        return fail(err, REASON_BAD_INPUT, "%s: more than %d entries", field, READ_LIST_MAX);
    for (size_t i = 0; i < words->count; i++) {
        if (!check_text(field, words->items[i], READ_TEXT_MAX, err))
            return false;
        *bytes += strlen(words->items[i]) + 1;
    }
    return true;
}

static bool check_pairs(const char *field, const struct pairs *pairs, size_t *bytes,
                        struct error *err)
{
    if (pairs->count > READ_PAIRS_MAX)
        return fail(err, REASON_BAD_INPUT, "%s: more than %d entries", field, READ_PAIRS_MAX);
    for (size_t i = 0; i < pairs->count; i++) {
        const struct pair *pair = &pairs->items[i];
        if (!check_text(field, pair->name, NAME_TEXT_MAX, err) ||
            !check_text(field, pair->value, READ_TEXT_MAX - NAME_TEXT_MAX - 1, err))
            return false;
        *bytes += strlen(pair->name) + strlen(pair->value) + 2;
    }
    return true;
}

static bool complete_identity(struct pool *pool, struct identity *identity, struct error *err)
{
    if (!identity->tenant_id)
        identity->tenant_id = "default";
    if (!identity->execution_id) {
        struct ulid ulid;
        if (!ulid_make(&ulid, err))
            return false;
        identity->execution_id = pool_printf(pool, "exec_%s", ulid.text);
    }
    return check_id("execution_id", identity->execution_id, err) &&
           check_id("tenant_id", identity->tenant_id, err) &&
           check_text("subject", identity->subject, IDENTITY_TEXT_MAX, err) &&
           check_text("trace_id", identity->trace_id, IDENTITY_TEXT_MAX, err) &&
           check_pairs("labels", &identity->labels, &(size_t){0}, err);
}

static bool check_process(struct pool *pool, const struct request *request, struct error *err)
{
    size_t bytes = 0;
    if (!check_words("command", &request->command, &bytes, err) ||
        !check_words("args", &request->args, &bytes, err) ||
        !check_pairs("env", &request->env, &bytes, err))
        return false;
    if (bytes > ARGUMENT_BYTES_MAX)
        return fail(
            err, REASON_BAD_INPUT,
            "command, args and env are past the limit of 1Mi; pass data in a file or stdin");
    return environment_check(pool, &request->env, err);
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
    if (is_beside && request->session)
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
    return runtime || language_check_default(pool, &program, err);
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

static bool complete_program(struct pool *pool, const struct policy *policy,
                             struct request *request, struct error *err)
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

bool waivers_expand(struct pool *pool, struct strings *waive, struct error *err)
{
    const char *choices[CLASS_COUNT + 1] = {[CLASS_COUNT] = "all"};
    memcpy((void *)choices, (const void *)class_names, sizeof class_names);
    for (size_t i = 0; i < waive->count; i++)
        if (!choice_parse(waive->items[i], NAMES(choices), &(unsigned){0}, err))
            return fail_in(err, "waive");
    if (strings_have(waive, choices[CLASS_COUNT])) {
        *waive = (struct strings){0};
        for (size_t i = 0; i < CLASS_COUNT; i++)
            strings_add(pool, waive, class_names[i]);
    }
    return true;
}

bool request_complete(struct pool *pool, const struct policy *policy, struct request *request,
                      struct error *err)
{
    return complete_identity(pool, &request->identity, err) &&
           (!request->session || check_id("session", request->session, err)) &&
           complete_program(pool, policy, request, err) && check_process(pool, request, err) &&
           waivers_expand(pool, &request->waive, err) &&
           manifest_check(&request->files, &request->inputs, request->standard_input.len, err);
}
