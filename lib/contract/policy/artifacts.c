#include "contract/policy/reader.h"
#include "core/base/media.h"
#include "sandbox/workspace/files.h"

#define MINUTE_MS INT64_C(60000)
#define DAY_MS (MINUTE_MS * 60 * 24)

const char *const hazard_names[HAZARD_COUNT] = {
    [HAZARD_MISLEADING] = "misleading_extension",
    [HAZARD_SECRET] = "secret",
    [HAZARD_ACTIVE] = "active_content",
    [HAZARD_UNSAFE_ARCHIVE] = "unsafe_archive",
    [HAZARD_UNREADABLE] = "opaque",
    [HAZARD_BOMB] = "archive_bomb",
};

const char *const scanned_names[SCANNED_COUNT] = {"artifacts", "inputs", "packages"};

static const struct range timeout_range = {UNIT_MILLISECONDS, 1, 60 * MINUTE_MS};

static bool read_bounds(const struct reader *reader, const struct node *node,
                        struct artifact_bounds *out)
{
    static const char *const fields[] = {"max_bytes", "max_count", "types"};
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, FILES_COUNT_MAX};
    out->has_types = node_is_set(FIELD(node, "types"));
    return read_object(node, NAMES(fields), reader->err) &&
           read_amount(reader, FIELD(node, "max_bytes"), &size, &out->max_bytes) &&
           read_amount(reader, FIELD(node, "max_count"), &count, &out->max_count) &&
           read_strings(FIELD(node, "types"), reader->pool, &out->types, reader->err) &&
           (media_check_types(&out->types, reader->err) ||
            fail_in_node(FIELD(node, "types"), reader->err));
}

/* Sets a flag for each of the choices that the list has. */
static bool read_set(const struct node *node, struct names choices, bool flags[], struct error *err)
{
    if (!read_array(node, READ_LIST_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        const struct node item = node_at(node, i);
        unsigned choice = 0;
        if (!read_required(&item, err) || !read_choice(&item, choices, &choice, err))
            return false;
        flags[choice] = true;
    }
    return true;
}

static bool read_scanner(const struct reader *reader, const struct node *node, struct scanner *out)
{
    static const char *const fields[] = {"command", "scans", "timeout"};
    if (!node_is_set(node))
        return true;
    if (!read_object(node, NAMES(fields), reader->err) ||
        !read_command(reader, FIELD(node, "command"), &out->command) ||
        !read_set(FIELD(node, "scans"), NAMES(scanned_names), out->scans, reader->err) ||
        !read_amount(reader, FIELD(node, "timeout"), &timeout_range, &out->timeout_ms))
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

bool read_artifact_policy(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"defaults",
                                         "ceilings",
                                         "accept",
                                         "ttl",
                                         "max_inline_bytes",
                                         "max_expanded_bytes",
                                         "max_expansion_ratio",
                                         "inspect_timeout",
                                         "scanner"};
    static const struct range ttl = {UNIT_MILLISECONDS, 1, 3650 * DAY_MS};
    static const struct range inlined = {UNIT_BYTES, 0, 64 * MIB};
    static const struct range expanded = {UNIT_BYTES, 1, 64 * GIB};
    static const struct range ratio = {UNIT_COUNT, 1, 1000000};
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
    if (!read_object(node, NAMES(fields), reader->err) ||
        !read_bounds(reader, FIELD(node, "defaults"), &out->defaults) ||
        !read_bounds(reader, FIELD(node, "ceilings"), &out->ceilings) ||
        !read_set(FIELD(node, "accept"), (struct names){hazard_names, HAZARD_BOMB}, out->accepts,
                  reader->err) ||
        !read_amount(reader, FIELD(node, "ttl"), &ttl, &out->ttl_ms) ||
        !read_amount(reader, FIELD(node, "max_inline_bytes"), &inlined, &out->max_inline_bytes) ||
        !read_amount(reader, FIELD(node, "max_expanded_bytes"), &expanded,
                     &out->max_expanded_bytes) ||
        !read_amount(reader, FIELD(node, "max_expansion_ratio"), &ratio,
                     &out->max_expansion_ratio) ||
        !read_amount(reader, FIELD(node, "inspect_timeout"), &timeout_range,
                     &out->inspect_timeout_ms) ||
        !read_scanner(reader, FIELD(node, "scanner"), &out->scanner))
        return false;
    if (!out->defaults.has_types)
        default_types(reader->pool, out);
    return true;
}
