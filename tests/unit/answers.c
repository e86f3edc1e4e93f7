/* For tests/properties.py. Each line of input is a JSON list: a question and its arguments. Each
 * line of output is the answer, or null where the library refuses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/target.h"
#include "contract/policy/host.h"
#include "core/base/units.h"
#include "core/json/canonical.h"
#include "helper/egress/url_path.h"

static const char *text_at(const json_t *question, size_t index)
{
    return json_string_value(json_array_get(question, index));
}

static json_t *canonical_form(const json_t *question)
{
    AUTO_BUF struct buf form = {0};
    return canonical_add(&form, json_array_get(question, 1), &(struct error){0})
               ? text_value(buf_bytes(&form))
               : json_null();
}

/* The value, and how it is written. */
static json_t *quantity(const json_t *question)
{
    const enum unit unit = (enum unit)json_integer_value(json_array_get(question, 2));
    const struct range range = {unit, 0, DOC_INTEGER_MAX};
    int64_t value;
    return quantity_parse(text_at(question, 1), &range, AS_FIELD, &value, &(struct error){0})
               ? json_pack("[Is]", (json_int_t)value, quantity_format(value, unit).text)
               : json_null();
}

static json_t *url_path(const json_t *question)
{
    AUTO_POOL struct pool pool = {0};
    return json_pack("s?", url_path_normalize(&pool, bytes_of(text_at(question, 1))));
}

/* Whether a pattern grants https://HOST:PORT, to the proxy and to lint. */
static json_t *host_verdicts(const json_t *question)
{
    enum { HTTPS = 443 };
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf name = {0};
    const char *pattern = text_at(question, 1);
    struct host host;
    if (!host_pattern_is_valid(pattern) || !host_parse(bytes_of(text_at(question, 2)), &host))
        return json_null();
    struct lint_grant grant = {{&pattern, 1}, .paths = {(const char *[]){"*"}, 1}};
    const struct known_text url = {
        bytes_of(pool_printf(&pool, "https://%s/", text_at(question, 2))), true};
    return json_pack("[bb]", host_matches(pattern, &host, HTTPS),
                     judge_request(&(struct lint_terms){{&grant, 1}}, url, NULL, &name) ==
                         TARGET_ALLOWED);
}

int main(void)
{
    static const struct {
        const char *name;
        json_t *(*answer)(const json_t *question);
    } kinds[] = {{"canonical", canonical_form},
                 {"quantity", quantity},
                 {"url_path", url_path},
                 {"host", host_verdicts}};
    doc_init();
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        json_auto_t *question = doc_parse(bytes_of(line), 1, &(struct error){0});
        for (size_t i = 0; question && i < LEN(kinds); i++) {
            if (strcmp(kinds[i].name, text_at(question, 0)) != 0)
                continue;
            json_auto_t *answer = kinds[i].answer(question);
            AUTO_BUF struct buf text = {0};
            doc_add_line(&text, answer);
            (void)fputs(buf_text(&text), stdout);
        }
    }
    return EXIT_SUCCESS;
}
