#include "contract/seal/lint.h"

#include <string.h>

#include "contract/request/environment.h"
#include "contract/source/symlinks.h"

bool lint_terms_derive(struct pool *pool, const struct policy *policy,
                       const struct strings *capabilities, struct lint_terms *out,
                       struct error *err)
{
    *out = (struct lint_terms){.forbidden_calls = policy->lint.forbidden_calls,
                               .forbidden_modules = policy->lint.forbidden_modules,
                               .secrets = &policy->data_loss.table};
    memcpy(out->severities, policy->lint.severities, sizeof out->severities);
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        for (size_t j = 0; j < runtime->extensions.count; j++)
            POOL_PUSH(pool, &out->extensions,
                      (struct lint_extension){runtime->extensions.items[j], runtime->front_end});
    }
    for (size_t i = 0; i < capabilities->count; i++) {
        const struct capability *held = policy_capability(policy, capabilities->items[i]);
        if (!held)
            return fail(err, REASON_POLICY, "capabilities: the policy does not define \"%.128s\"",
                        capabilities->items[i]);
        /* Lint knows hosts and not ranges, so it cannot tell that a target is outside them. */
        if (held->kind == CAPABILITY_CIDR && !out->severities[CLASS_NETWORK])
            out->severities[CLASS_NETWORK] = SEVERITY_WARN;
        if (held->kind == CAPABILITY_HTTP)
            POOL_PUSH(pool, &out->grants,
                      (struct lint_grant){held->http.hosts, held->http.methods, held->http.paths});
    }
    return true;
}

bool request_lint(struct pool *pool, const struct policy *policy, const struct request *request,
                  struct lint_report *out, struct error *err)
{
    struct lint_terms terms;
    if (!lint_terms_derive(pool, policy, &request->capabilities, &terms, err))
        return false;
    for (size_t i = 0; i < request->inputs.count; i++)
        if (request->inputs.items[i].kind == FILE_PLAIN)
            strings_add(pool, &terms.read_only, request->inputs.items[i].path);
    strings_sort(&terms.read_only);
    const struct runtime *runtime = policy_runtime(policy, request->language);
    const char *search_path = runtime->front_end == LINT_JAVASCRIPT ? "NODE_PATH" : "PATH";
    /* Python and Node import from beside the file that a symlink leads to. */
    const struct file *entrypoint = manifest_find(&request->files, request->entrypoint);
    struct lint_program program = {runtime->front_end, entrypoint ? entrypoint->path : NULL,
                                   symlinks_as_copies(pool, &request->files, &request->inputs),
                                   symlinks_as_copies(pool, &request->inputs, &request->files),
                                   environment_directories(pool, &request->env, search_path)};
    strings_add_all(pool, &program.command, &request->command);
    if (program.command.count > 0)
        strings_add_all(pool, &program.command, &request->args);
    *out = lint_program(pool, &terms, &program);
    return true;
}
