#include "run/check/check.h"

#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/cancel.h"
#include "state/audit.h"

static const char *const grade_names[] = {"ok", "weak", "failed"};

void check_note(struct self_check *checker, struct check_item item)
{
    POOL_PUSH(checker->pool, &checker->report, item);
}

void check_note_ok(struct self_check *checker, const char *name, const char *detail)
{
    check_note(checker, (struct check_item){name, GRADE_OK, detail});
}

void check_note_weak(struct self_check *checker, const char *name, const char *detail,
                     const char *fix)
{
    check_note(checker, (struct check_item){name, GRADE_WEAK, detail, fix});
}

void check_note_error(struct self_check *checker, const char *name, enum grade grade,
                      const struct error *err)
{
    char *detail = pool_strdup(checker->pool, err->message);
    char *mark = strstr(detail, FIX_MARK);
    if (mark)
        *mark = '\0';
    check_note(checker,
               (struct check_item){name, grade, detail,
                                   mark ? mark + strlen(FIX_MARK) : checker->fixes[err->reason]});
}

bool check_begin(struct self_check *checker)
{
    struct error err;
    if (cancel_install(-1, &err) &&
        policy_parse(checker->pool, (struct bytes){0}, "/", &checker->policy, &err))
        return true;
    check_note_error(checker, "start", GRADE_FAILED, &err);
    return false;
}

void check_state(struct self_check *checker, const char *path)
{
    struct state state;
    struct error err;
    if (state_open(checker->pool, path, &state, &err) &&
        (faccessat(state.fd, ".", W_OK, 0) == 0 ||
         fail_errno(&err, REASON_STATE, "cannot write to %s", state.path))) {
        checker->state = state;
        checker->state_id = state.id;
        check_note_ok(checker, "state", state.path);
    } else {
        check_note_error(checker, "state", GRADE_FAILED, &err);
    }
}

static void add_text(struct buf *out, const struct self_check *checker)
{
    for (size_t i = 0; i < checker->report.count; i++) {
        const struct check_item *item = &checker->report.items[i];
        buf_printf(out, "%-7s%-11s ", grade_names[item->grade], item->name);
        text_add_escaped(out, bytes_of(item->detail), ESCAPE_LINE_BREAKS);
        if (item->fix)
            buf_printf(out, "\n%19scure: %s", "", item->fix);
        buf_add_char(out, '\n');
    }
}

static void add_json(struct buf *out, const struct self_check *checker, bool ok)
{
    json_auto_t *doc = doc_new("check");
    put(doc, "ok", json_boolean(ok));
    json_t *checks = put_array(doc, "checks");
    for (size_t i = 0; i < checker->report.count; i++) {
        const struct check_item *item = &checker->report.items[i];
        json_t *check = append_object(checks);
        put_text(check, "name", item->name);
        put_text(check, "status", grade_names[item->grade]);
        put_text(check, "detail", item->detail);
        put_text(check, "cure", item->fix);
    }
    doc_add_line(out, doc);
}

static struct strings names_graded(const struct self_check *checker, enum grade grade)
{
    struct strings names = {0};
    for (size_t i = 0; i < checker->report.count; i++)
        if (checker->report.items[i].grade == grade)
            strings_add_once(checker->pool, &names, checker->report.items[i].name);
    return names;
}

/* No run starts unless it is logged, so a log that takes no record fails the check. */
static void log_verdict(struct self_check *checker)
{
    const struct strings failed = names_graded(checker, GRADE_FAILED);
    const struct strings weak = names_graded(checker, GRADE_WEAK);
    const struct result nobody = result_new((struct identity){0});
    json_auto_t *record = result_record_head(&nobody, "check");
    put(record, "ok", json_boolean(failed.count == 0));
    put_strings(record, "failed", &failed);
    put_strings(record, "weak", &weak);
    policy_stamp_put(record, "policy", &checker->backend->policy->stamp);
    struct error err;
    if (!audit_append(&checker->state, &record, 1, AUDIT_BUFFERED, &err))
        check_note_error(checker, "audit", GRADE_FAILED, &err);
}

bool check_report(struct self_check *checker, enum format format, struct buf *out)
{
    if (checker->state.id)
        log_verdict(checker);
    const bool ok = names_graded(checker, GRADE_FAILED).count == 0;
    if (format == FORMAT_JSON)
        add_json(out, checker, ok);
    else
        add_text(out, checker);
    return ok;
}
