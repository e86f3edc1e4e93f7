#include "contract/policy/reader.h"
#include "core/base/media.h"
#include "sandbox/workspace/files.h"

const char *const hazard_names[HAZARD_COUNT] = {
    [HAZARD_MISLEADING] = "misleading_extension",
    [HAZARD_SECRET] = "secret",
    [HAZARD_ACTIVE] = "active_content",
    [HAZARD_UNSAFE_ARCHIVE] = "unsafe_archive",
    [HAZARD_UNREADABLE] = "opaque",
    [HAZARD_BOMB] = "archive_bomb",
};

const char *const scanned_names[SCANNED_COUNT] = {"artifacts", "inputs", "packages"};

static bool read_bounds(const struct doc_reader *reader, const struct node *node,
                        struct artifact_bounds *out)
{
    const struct doc_field fields[] = {
        {"max_bytes", .quantity = &out->max_bytes, .range = {UNIT_BYTES, 1, DOC_INTEGER_MAX}},
        {"max_count", .quantity = &out->max_count, .range = {UNIT_COUNT, 1, FILES_COUNT_MAX}},
        {"types", .list = &out->types},
    };
    out->has_types = node_is_set(FIELD(node, "types"));
    return read_fields(reader, node, FIELDS(fields)) &&
           (media_check_types(&out->types, reader->err) ||
            fail_in_node(FIELD(node, "types"), reader->err));
}

static bool read_scanner(const struct doc_reader *reader, const struct node *node)
{
    struct scanner *out = &reader->policy->artifacts.scanner;
    const struct doc_field fields[] = {
        {"command", .command = &out->command},
        {"scans", .chosen = out->scans, .choices = NAMES(scanned_names), .blames_entry = true},
        {"timeout", .quantity = &out->timeout_ms, .range = {UNIT_MILLISECONDS, 1, 60 * MINUTE_MS}},
    };
    if (!node_is_set(node))
        return true;
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    for (size_t i = 0; !node_is_set(FIELD(node, "scans")) && i < SCANNED_COUNT; i++)
        out->scans[i] = true;
    return (out->command.count > 0 && *out->command.items[0]) ||
           fail_at(node, reader->err, REASON_BAD_INPUT, "give a command, as [clamscan]");
}

/* The built-in ones, as far as the ceilings allow them. */
static void default_types(struct pool *pool, struct artifact_policy *policy)
{
    static const char *const usual[] = {"text", "image", "pdf", "archive", "office", "data"};
    const struct strings *ceiling = &policy->ceilings.types;
    for (size_t i = 0; i < LEN(usual); i++)
        if (!policy->ceilings.has_types || media_is_among(usual[i], ceiling))
            strings_add(pool, &policy->defaults.types, usual[i]);
    if (policy->defaults.types.count == 0)
        policy->defaults.types = *ceiling;
}

bool read_artifact_policy(const struct doc_reader *reader, const struct node *node)
{
    struct artifact_policy *out = &reader->policy->artifacts;
    *out = (struct artifact_policy){
        .defaults = {64 * MIB, 100},
        .ceilings = {GIB, 1000},
        .ttl_ms = 7 * DAY_MS,
        .max_inline_bytes = 8 * MIB,
        .max_expanded_bytes = 256 * MIB,
        .max_expansion_ratio = 100,
        .inspect_timeout_ms = MINUTE_MS,
        .scanner.timeout_ms = 2 * MINUTE_MS,
    };
    const struct doc_field fields[] = {
        {"defaults"},
        {"ceilings"},
        {"accept", .chosen = out->accepts, .choices = {hazard_names, HAZARD_BOMB},
         .blames_entry = true},
        {"ttl", .quantity = &out->ttl_ms, .range = {UNIT_MILLISECONDS, 1, 3650 * DAY_MS}},
        {"max_inline_bytes", .quantity = &out->max_inline_bytes,
         .range = {UNIT_BYTES, 0, 64 * MIB}},
        {"max_expanded_bytes", .quantity = &out->max_expanded_bytes,
         .range = {UNIT_BYTES, 1, 64 * GIB}},
        {"max_expansion_ratio", .quantity = &out->max_expansion_ratio,
         .range = {UNIT_COUNT, 1, 1000000}},
        {"inspect_timeout", .quantity = &out->inspect_timeout_ms,
         .range = {UNIT_MILLISECONDS, 1, 60 * MINUTE_MS}},
        {"scanner", .read = read_scanner},
    };
    if (!read_fields(reader, node, FIELDS(fields)) ||
        !read_bounds(reader, FIELD(node, "defaults"), &out->defaults) ||
        !read_bounds(reader, FIELD(node, "ceilings"), &out->ceilings))
        return false;
    if (!out->defaults.has_types)
        default_types(reader->pool, out);
    return true;
}
