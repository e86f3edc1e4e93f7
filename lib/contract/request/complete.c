/* Fills in what a request leaves out, and checks all that needs no authority. */
#include <ctype.h>
#include <string.h>

#include "contract/request/environment.h"
#include "contract/request/request.h"
#include "core/base/text.h"
#include "core/base/traceparent.h"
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

static bool check_traceparent(const char *text, struct error *err)
{
    return !text || traceparent_parse(text, &(struct trace_context){0}) ||
           fail(err, REASON_BAD_INPUT,
                "traceparent: expected the value of a W3C traceparent header, in lower case, such "
                "as 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
}

static bool complete_identity(struct pool *pool, struct identity *identity, struct error *err)
{
    if (!identity->tenant_id)
        identity->tenant_id = "default";
    if (is_same_text(identity->traceparent, "")) /* as from a variable that is not set */
        identity->traceparent = NULL;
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
           check_text("traceparent", identity->traceparent, IDENTITY_TEXT_MAX, err) &&
           check_traceparent(identity->traceparent, err) &&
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

static bool complete_session(struct request *request, struct error *err)
{
    if (request->from_session && (request->session || request->is_live))
        return fail(err, REASON_BAD_INPUT,
                    "from_session: such a run keeps nothing, so it cannot come with %s",
                    request->session ? "session" : "live");
    if (request->is_live && !request->session)
        return fail(err, REASON_BAD_INPUT,
                    "live: a live step belongs to a session; name one, as in --session NAME");
    request->truncates_output |= request->is_live;
    return (!request->session || check_id("session", request->session, err)) &&
           (!request->from_session || check_id("from_session", request->from_session, err));
}

bool request_complete(struct pool *pool, const struct policy *policy, struct request *request,
                      struct error *err)
{
    return complete_identity(pool, &request->identity, err) && complete_session(request, err) &&
           request_choose_program(pool, policy, request, err) &&
           check_process(pool, request, err) && waivers_expand(pool, &request->waive, err) &&
           manifest_check(&request->files, &request->inputs, request->standard_input.len, err);
}
