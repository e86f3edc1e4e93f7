/* What a policy names on this host. Loading it opens none of that, since a tool may need none. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/crypto/ed25519.h"
#include "core/os/fd.h"
#include "run/check/check.h"
#include "run/credential/lease.h"

#define CA_FILE_BYTES_MAX (16 * MIB)

typedef bool trial(const char *name, struct error *err);

static bool is_key(const char *path, struct error *err)
{
    struct public_key key;
    return public_key_load(path, &key, err);
}

static bool is_ca_file(const char *path, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read(AT_FDCWD, path, CA_FILE_BYTES_MAX, &text))
        return fail_errno(err, REASON_BAD_INPUT, "%s", path);
    return strstr(buf_text(&text), "CERTIFICATE-----") ||
           fail(err, REASON_BAD_INPUT, "%s holds no PEM certificate in UTF-8", path);
}

static bool is_there(const char *path, struct error *err)
{
    return access(path, F_OK) == 0 || fail_errno(err, REASON_BAD_INPUT, "%s", path);
}

static bool is_executable(const char *path, struct error *err)
{
    struct stat info;
    if (access(path, X_OK) != 0 || stat(path, &info) != 0)
        return fail_errno(err, REASON_BAD_INPUT, "%s", path);
    return S_ISREG(info.st_mode) || fail(err, REASON_BAD_INPUT, "%s is not a file", path);
}

/* Found as posix_spawnp finds it, and not run. */
static bool is_program(const char *name, struct error *err)
{
    if (strchr(name, '/'))
        return is_executable(name, err);
    AUTO_POOL struct pool pool = {0};
    const char *search = getenv("PATH");
    char *rest = pool_strdup(&pool, search ? search : "/bin:/usr/bin");
    for (const char *dir; (dir = strsep(&rest, ":"));)
        if (is_executable(path_join(&pool, *dir ? dir : ".", name), err))
            return true;
    return fail(err, REASON_BAD_INPUT, "%s is not on PATH", name);
}

static void note_failure(struct self_check *checker, const struct error *err)
{
    check_note(checker, (struct check_item){
                            "policy", GRADE_FAILED, pool_strdup(checker->pool, err->message),
                            "provide it to the runner, or correct that field of the policy"});
}

/* `name` may be NULL, where the field is not set. */
static void try_field(struct self_check *checker, trial *holds, const char *name, const char *field)
{
    struct error err;
    if (!name || holds(name, &err))
        return;
    error_prefix(&err, "%s", field);
    note_failure(checker, &err);
}

static void try_command(struct self_check *checker, const struct strings *command,
                        const char *field)
{
    try_field(checker, is_program, command->count > 0 ? command->items[0] : NULL, field);
}

static void try_trust(struct self_check *checker, const struct trust_policy *trust,
                      const char *prefix)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; i < trust->issuers.count; i++)
        try_field(checker, is_key, trust->issuers.items[i],
                  pool_printf(&pool, "%strust.issuers", prefix));
    for (size_t i = 0; i < trust->approvers.count; i++)
        try_field(
            checker, is_key, trust->approvers.items[i].value,
            pool_printf(&pool, "%strust.approvers.%s", prefix, trust->approvers.items[i].name));
}

/* What it sets for itself. */
static void try_tenant(struct self_check *checker, const struct policy *top, const char *id)
{
    AUTO_POOL struct pool pool = {0};
    const json_t *own = json_object_get(json_object_get(top->doc, "tenants"), id);
    if (json_object_get(own, "trust"))
        try_trust(checker, &policy_for_tenant(top, id)->trust,
                  pool_printf(&pool, "tenants.%s.", id));
    if (json_object_get(json_object_get(own, "artifacts"), "scanner"))
        try_command(checker, &policy_for_tenant(top, id)->artifacts.scanner.command,
                    pool_printf(&pool, "tenants.%s.artifacts.scanner.command", id));
}

static void try_credential(struct self_check *checker, const struct credential *credential)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = credential->name;
    try_command(checker, &credential->issue, pool_printf(&pool, "credentials.%s.issue", name));
    try_command(checker, &credential->revoke, pool_printf(&pool, "credentials.%s.revoke", name));
    struct error err;
    if (credential->issue.count > 0 || lease_obtain(&pool, &(struct lease){credential}, 0, &err))
        return;
    if (credential->from_file) /* a run's message keeps the path from the model */
        error_set(&err, err.reason, "%.600s (%.300s)", pool_strdup(&pool, err.message),
                  credential->from_file);
    note_failure(checker, &err);
}

static void try_capability(struct self_check *checker, const struct capability *capability)
{
    AUTO_POOL struct pool pool = {0};
    const char *field =
        capability->kind == CAPABILITY_MIRROR
            ? pool_printf(&pool, "mirror.%s", ecosystem_names[capability->mirror.ecosystem])
            : pool_printf(&pool, "capabilities.%s", capability->name);
    try_field(checker, is_ca_file, capability->http.ca_file,
              pool_printf(&pool, "%s.ca_file", field));
    if (checker->backend->highest_tier == TIER_LOCAL) /* a pod mounts a claim */
        try_field(checker, is_there, capability->data.host_path,
                  pool_printf(&pool, "%s.mount", field));
}

void check_policy(struct self_check *checker, const struct policy *policy)
{
    const size_t count_before = checker->report.count;
    try_trust(checker, &policy->trust, "");
    for (size_t i = 0; i < policy->credentials.count; i++)
        try_credential(checker, &policy->credentials.items[i]);
    for (size_t i = 0; i < policy->capabilities.count; i++)
        try_capability(checker, &policy->capabilities.items[i]);
    try_field(checker, is_ca_file, policy->egress.ca_file, "egress.ca_file");
    try_command(checker, &policy->artifacts.scanner.command, "artifacts.scanner.command");
    for (size_t i = 0; i < policy->tenants.count; i++)
        try_tenant(checker, policy, policy->tenants.items[i].id);
    if (policy->path && checker->report.count == count_before)
        check_note_ok(checker, "policy", policy->path);
}
