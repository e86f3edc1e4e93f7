#include "base/files.h"
#include "policy/reader.h"

static bool read_bounds(const struct reader *reader, const struct node *node,
                        struct artifact_bounds *out)
{
    static const char *const fields[] = {"max_bytes", "max_count", "types"};
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, FILES_COUNT_MAX};
    return read_object(node, NAMES(fields), reader->err) &&
           read_amount(reader, FIELD(node, "max_bytes"), &size, &out->max_bytes) &&
           read_amount(reader, FIELD(node, "max_count"), &count, &out->max_count) &&
           read_strings(FIELD(node, "types"), reader->pool, &out->types, reader->err);
}

bool read_artifact_policy(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"defaults", "ceilings"};
    static const char *const usual_types[] = {"text", "image", "pdf"};
    struct artifact_policy *out = &reader->policy->artifacts;
    *out = (struct artifact_policy){{64 * MIB, 100}, {GIB, 1000}};
    if (!read_object(node, NAMES(fields), reader->err) ||
        !read_bounds(reader, FIELD(node, "defaults"), &out->defaults) ||
        !read_bounds(reader, FIELD(node, "ceilings"), &out->ceilings))
        return false;
    const bool names_types = out->defaults.types.count > 0;
    for (size_t i = 0; !names_types && i < LEN(usual_types); i++)
        strings_add(reader->pool, &out->defaults.types, usual_types[i]);
    return true;
}
