/* From what a request says to what it means: the program, the language, the identity. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/ulid.h"
#include "contract/manifest.h"
#include "contract/request.h"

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

/* These would run code that is not the entrypoint's, or send traffic another way. */
static bool steers_loader_or_proxy(const char *name)
{
    static const char *const patterns[] = {
        "LD_*",
        "GLIBC_TUNABLES",
        "GCONV_PATH",
        "LOCPATH",
        "NLSPATH",
        "PATH",
        "HOME",
        "HOSTALIASES",
        "RES_OPTIONS",
        "LOCALDOMAIN",
        "PYTHONPATH",
        "PYTHONHOME",
        "PYTHONSTARTUP",
        "PYTHONUSERBASE",
        "PYTHONPLATLIBDIR",
        "PYTHONINSPECT",
        "PYTHONBREAKPOINT",
        "PYTHONEXECUTABLE",
        "PYTHONPYCACHEPREFIX",
        "NODE_OPTIONS",
        "NODE_PATH",
        "BASH_ENV",
        "ENV",
        "SHELLOPTS",
        "BASHOPTS",
        "PERL5LIB",
        "PERL5OPT",
        "PERLLIB",
        "RUBYLIB",
        "RUBYOPT",
        "JAVA_TOOL_OPTIONS",
        "_JAVA_OPTIONS",
        "OPENSSL_CONF",
        "OPENSSL_MODULES",
        "OPENSSL_ENGINES",
        "SSL_CERT_*",
        "*_CA_BUNDLE",
        "NODE_EXTRA_CA_CERTS",
    };
    for (size_t i = 0; i < LEN(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return fnmatch("*_PROXY", name, FNM_CASEFOLD) == 0;
}

static bool check_process(const struct request *request, struct error *err)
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
    for (size_t i = 0; i < request->env.count; i++) {
        const char *name = request->env.items[i].name;
        if (!is_word(name, "_") || isdigit((unsigned char)*name))
            return fail(err, REASON_BAD_INPUT, "env: \"%.40s\" is not the name of a variable",
                        name);
        if (steers_loader_or_proxy(name))
            return fail(
                err, REASON_POLICY,
                "env: %s steers a loader or a proxy, so only the policy's runtime can set it",
                name);
    }
    return true;
}

static bool is_command(const struct request *request)
{
    return request->language && strcmp(request->language, LANGUAGE_COMMAND) == 0;
}

static bool complete_command(struct request *request, struct error *err)
{
    if (request->code.data || request->entrypoint)
        return fail(err, REASON_BAD_INPUT,
                    "a command runs as it is, so it cannot come with code or an entrypoint");
    if (request->language && !is_command(request))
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

static bool choose_language(const struct policy *policy, struct request *request,
                            const struct runtime **runtime, struct error *err)
{
    if (!request->language) {
        const char *path = request->entrypoint;
        const struct runtime *by_extension = path ? policy_runtime_for_file(policy, path) : NULL;
        request->language = by_extension ? by_extension->language : "python";
    }
    *runtime = policy_runtime(policy, request->language);
    if (*runtime)
        return true;
    AUTO_BUF struct buf known = {0};
    for (size_t i = 0; i < policy->runtimes.count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "", policy->runtimes.items[i].language);
    return fail(err, REASON_POLICY, "language: the policy has no runtime for \"%.40s\"; it has %s",
                request->language, buf_text(&known));
}

/* The code becomes the entrypoint, or a file beside an entrypoint that is already there. */
static void file_the_code(struct pool *pool, const struct runtime *runtime, struct request *request)
{
    const char *path = request->entrypoint;
    if (!path || manifest_has(&request->files, path)) {
        const char *extension = runtime->extensions.count ? runtime->extensions.items[0] : "";
        path = pool_printf(pool, "main%s", extension);
        if (manifest_has(&request->files, path))
            path = pool_printf(pool, "sbx_main%s", extension);
    }
    POOL_PUSH(pool, &request->files, (struct file){.path = path, .content = request->code});
    request->code = (struct bytes){0};
    if (!request->entrypoint)
        request->entrypoint = path;
}

static bool complete_program(struct pool *pool, const struct policy *policy,
                             struct request *request, struct error *err)
{
    if (request->command.count > 0 || is_command(request))
        return complete_command(request, err);
    if (!request->entrypoint && !request->code.data) {
        request->entrypoint = request->first_operand;
        bool has_own_args = request->args.count > 0 && !request->has_proposed_args;
        if (!request->entrypoint && has_own_args && !request->language)
            return complete_command(request, err);
        if (!request->entrypoint && request->files.count == 1)
            request->entrypoint = request->files.items[0].path;
        if (!request->entrypoint)
            return fail(err, REASON_BAD_INPUT, "%s",
                        request->files.count
                            ? "entrypoint: say which file to run, or give a command"
                            : "nothing to run; give code, files or a command");
    }
    if (request->entrypoint && !workspace_path_clean(pool, &request->entrypoint, err))
        return fail_in(err, "entrypoint");

    const struct runtime *runtime;
    if (!choose_language(policy, request, &runtime, err))
        return false;
    if (request->code.data)
        file_the_code(pool, runtime, request);
    return manifest_has(&request->files, request->entrypoint) ||
           fail(err, REASON_BAD_INPUT, "entrypoint: %.200s is not among the files",
                request->entrypoint);
}

bool request_complete(struct pool *pool, const struct policy *policy, struct request *request,
                      struct error *err)
{
    return complete_identity(pool, &request->identity, err) &&
           (!request->session || check_id("session", request->session, err)) &&
           complete_program(pool, policy, request, err) && check_process(request, err) &&
           manifest_check(&request->files, &request->inputs, request->standard_input.len, err);
}
