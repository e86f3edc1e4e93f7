#include "run/check/check.h"

#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/cancel.h"
#include "state/state.h"

static const char *const grade_names[] = {"ok", "weak", "failed"};

void check_note(struct checker *checker, struct finding finding)
{
    POOL_PUSH(checker->pool, &checker->findings, finding);
}

void check_note_error(struct checker *checker, const char *name, enum grade grade,
                      const struct error *err)
{
    char *detail = pool_strdup(checker->pool, err->message);
    char *mark = strstr(detail, FIX_MARK);
    if (mark)
        *mark = '\0';
    check_note(checker,
               (struct finding){name, grade, detail,
                                mark ? mark + strlen(FIX_MARK) : checker->cures[err->reason]});
}

bool check_begin(struct checker *checker)
{
    struct error err;
    if (cancel_install(-1, &err) &&
        policy_parse(checker->pool, (struct bytes){0}, "/", &checker->policy, &err))
        return true;
    check_note_error(checker, "start", GRADE_FAILED, &err);
    return false;
}

void check_state(struct checker *checker, const char *path)
{
    struct state state;
    struct error err;
    if (state_open(checker->pool, path, &state, &err) &&
        (faccessat(state.fd, ".", W_OK, 0) == 0 ||
         fail_errno(&err, REASON_STATE, "cannot write to %s", state.path))) {
        checker->state_id = state.id;
        check_note(checker, (struct finding){"state", GRADE_OK, state.path});
    } else {
        check_note_error(checker, "state", GRADE_FAILED, &err);
    }
}

static void add_text(struct buf *out, const struct checker *checker)
{
    for (size_t i = 0; i < checker->findings.count; i++) {
        const struct finding *finding = &checker->findings.items[i];
        buf_printf(out, "%-7s%-11s ", grade_names[finding->grade], finding->name);
        text_add_escaped(out, bytes_of(finding->detail), ESCAPE_LINE_BREAKS);
        if (finding->cure)
            buf_printf(out, "\n%19scure: %s", "", finding->cure);
        buf_add_char(out, '\n');
    }
}

static void add_json(struct buf *out, const struct checker *checker, bool ok)
{
    json_auto_t *doc = doc_new("check");
    put(doc, "ok", json_boolean(ok));
    json_t *checks = put_array(doc, "checks");
    for (size_t i = 0; i < checker->findings.count; i++) {
        const struct finding *finding = &checker->findings.items[i];
        json_t *check = append_object(checks);
        put_text(check, "name", finding->name);
        put_text(check, "status", grade_names[finding->grade]);
        put_text(check, "detail", finding->detail);
        put_text(check, "cure", finding->cure);
    }
    doc_add_line(out, doc);
}

bool check_report(const struct checker *checker, enum format format, struct buf *out)
{
    bool ok = true;
    for (size_t i = 0; i < checker->findings.count; i++)
        ok &= checker->findings.items[i].grade != GRADE_FAILED;
    if (format == FORMAT_JSON)
        add_json(out, checker, ok);
    else
        add_text(out, checker);
    return ok;
}
