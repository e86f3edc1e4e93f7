#include "contract/lint/refusal.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"

static const char *identity_of(struct pool *pool, int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0
               ? pool_printf(pool, "%jx:%jx", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino)
               : NULL;
}

void lint_refusal_mark_printed(json_t *result)
{
    AUTO_POOL struct pool pool = {0};
    struct stat output;
    if (json_object_get(result, "lint") && fstat(STDOUT_FILENO, &output) == 0 &&
        S_ISFIFO(output.st_mode))
        put_text(result, "printed_on", identity_of(&pool, STDERR_FILENO));
}

json_t *lint_refusal_for(json_t *doc, int fd)
{
    AUTO_POOL struct pool pool = {0};
    const char *place = doc_text(doc, "printed_on");
    const char *message = doc_text(doc, "message");
    if (!place || !message || !is_same_text(place, identity_of(&pool, fd)))
        return json_incref(doc);
    json_t *copy = json_deep_copy(doc);
    put_text(copy, "message", "see above");
    json_t *findings = json_object_get(json_object_get(copy, "lint"), "findings");
    size_t i;
    const json_t *finding;
    json_array_foreach (findings, i, finding) {
        const char *quoted =
            pool_printf(&pool, ":%" JSON_INTEGER_FORMAT ":%" JSON_INTEGER_FORMAT ": %.200s",
                        json_integer_value(json_object_get(finding, "line")),
                        json_integer_value(json_object_get(finding, "column")),
                        doc_text(finding, "message") ? doc_text(finding, "message") : "");
        if (strstr(message, quoted)) {
            json_array_remove(findings, i);
            break;
        }
    }
    return copy;
}
