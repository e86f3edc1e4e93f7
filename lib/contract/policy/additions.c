#include "contract/policy/additions.h"

#include "contract/policy/reader.h"

json_t *additions_section(struct pool *pool, struct policy_additions *additions, const char *key)
{
    if (!additions->doc)
        additions->doc = doc_keep(pool, json_object());
    return json_object_get(additions->doc, key) ?: put_object(additions->doc, key);
}

/* What is in force reads back as the same policy, so the additions pass every check of a file. */
static bool read_with(struct pool *pool, struct policy *policy, json_t *added, struct error *err)
{
    json_auto_t *doc = json_deep_copy(policy->doc);
    json_object_update_recursive(doc, added);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    const struct policy file = *policy;
    if (!policy_parse(pool, buf_bytes(&text), file.source_dir, policy, err))
        return false;
    const struct sha256 in_force = policy->stamp.sha256;
    policy->path = file.path;
    policy->version = file.version;
    policy->stamp = file.stamp;
    policy->stamp.sha256 = in_force;
    return true;
}

bool policy_add(struct pool *pool, struct policy *policy, const struct policy_additions *additions,
                struct error *err)
{
    if (additions->doc && !read_with(pool, policy, additions->doc, err))
        return false;
    for (size_t i = 0; i < policy->capabilities.count; i++) {
        struct capability *capability = &policy->capabilities.items[i];
        capability->is_operators = strings_have(&additions->granted, capability->name);
    }
    const struct doc_reader reader = {.pool = pool, .policy = policy};
    for (size_t i = 0; i < additions->mounts.count; i++) {
        struct capability mount = additions->mounts.items[i];
        mount.is_operators = true;
        add_capability(&reader, mount);
    }
    return true;
}
