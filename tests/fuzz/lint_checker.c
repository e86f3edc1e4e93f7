/* The checker without a front end: any bytes as a path, a URL, a host, a name to load, and text
 * that may hold secrets. */
#include <string.h>

#include "contract/lint/excerpt.h"
#include "contract/lint/imports.h"
#include "contract/lint/target.h"
#include "core/secret/shapes.h"
#include "fuzzer.h"

static const char *hosts[] = {"api.example", "*.cdn.example", "db.example:8443", "[2001:db8::1]"};
static const char *methods[] = {"GET"};
static const char *paths[] = {"/v1/*", "/*/list", "/exact"};
static const char *inputs[] = {"data/a.csv", "sales.csv"};
static struct lint_grant grant = {{hosts, LEN(hosts)}, {methods, 1}, {paths, LEN(paths)}};
static struct lint_extension extensions[] = {
    {".py", LINT_PYTHON}, {".sh", LINT_SHELL}, {".js", LINT_JAVASCRIPT}};
static const struct lint_terms terms = {
    {&grant, 1}, {inputs, LEN(inputs)}, .extensions = {extensions, LEN(extensions)}};

static void judge(struct known_text text)
{
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf again = {0};
    enum target_status status = judge_write(&terms, text, &path);
    const struct known_text resolved = {buf_bytes(&path), text.is_whole};
    require(judge_write(&terms, resolved, &again) == status && again.len == path.len,
            "a resolved path is judged as the path itself was");

    static const struct lint_terms none;
    AUTO_BUF struct buf name = {0};
    bool is_own = judge_request(&none, text, "GET", &name) == TARGET_ALLOWED;
    require(judge_request(&terms, text, "GET", &name) == TARGET_ALLOWED || !is_own,
            "a grant takes nothing away");
    require((judge_request(&terms, text, "POST", &name) == TARGET_ALLOWED) == is_own,
            "a method that no grant names reaches nothing more");
    judge_http_host(&terms, text, 0, &name);
    judge_connect(text, &name);
}

static void follow(struct bytes name, enum lint_language language)
{
    static struct file files[] = {
        {"app/main"},
        {"app/a.py"},
        {"lib/p/__init__.py"},
        {"lib/p/m.py"},
        {"lib/x.sh"},
        {"app/b/index.js"},
        {"app/data.js"},
        {"node_modules/p/package.json"},
        {"node_modules/p/i.js"},
    };
    AUTO_POOL struct pool pool = {0};
    CLEANUP(imports_free) struct imports imports;
    imports_start(&imports, &pool, &terms,
                  &(struct lint_program){language, "app/main", {files, LEN(files)}});
    for (const struct lint_module *module; (module = imports_take(&imports));) {
        require(module->file.language == language, "imports stay in their language");
        imports_follow(&imports, (struct known_text){name, true});
    }
}

static void show_secrets(struct bytes text, enum lint_language language)
{
    CLEANUP(excerpts_free) struct excerpts excerpts = {0};
    AUTO_BUF struct buf shown = {0};
    excerpts_open(&excerpts, &(struct lint_file){.source = text, .language = language});
    for (uint32_t line = 1; line < 4; line++)
        excerpts_add(&excerpts, &shown, line, line * line * line * line * 2);
    for (size_t i = 0; i < shown.len; i++)
        require((uint8_t)shown.data[i] >= ' ' || shown.data[i] == '\n',
                "an excerpt holds no control character");

    size_t end = 0;
    for (struct secret secret = {0}; secret_next(text, &secret); end = secret.offset + secret.len) {
        require(secret.offset >= end && secret.len > 0 && secret.offset + secret.len <= text.len,
                "secrets come in order");
        require(excerpts.is_withheld ||
                    strspn(excerpts.masked.data + secret.offset, "*") >= secret.len,
                "a secret is masked");
    }
}

static void run_as_command(struct bytes text)
{
    AUTO_POOL struct pool pool = {0};
    struct file files[] = {{"a.sh", text}, {"bin/b", text}};
    const char *words[] = {"sh", "-c", pool_strndup(&pool, text.len ? text.data : "", text.len)};
    const char *search_path[] = {"/workspace/bin"};
    const struct lint_report report =
        lint_program(&pool, &terms,
                     &(struct lint_program){.files = {files, LEN(files)},
                                            .search_path = {search_path, LEN(search_path)},
                                            .command = {words, LEN(words)}});
    for (size_t i = 0; i < report.findings.count; i++)
        require(strcmp(report.findings.items[i].rule->id, "file.saved-as") == 0,
                "a command is checked only for how its scripts were saved");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct bytes text = {(const char *)data, len};
    judge((struct known_text){text, true});
    judge((struct known_text){text, false});
    for (enum lint_language language = LINT_PYTHON; language < LINT_LANGUAGE_COUNT; language++) {
        follow(text, language);
        show_secrets(text, language);
    }
    lint_language_of(&terms, "script", text);
    run_as_command(text);
    return 0;
}
