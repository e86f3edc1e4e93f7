#include "cli/mcp/own_steps.h"

#include <stdio.h>
#include <string.h>

#include "core/base/text.h"

/* With less, the default modules would take too much of what the model's code has. */
#define PRELOAD_MEMORY_MIN (384 * MIB)

static const char *const module_names[] = {
    "numpy",    "pandas",     "matplotlib", "scipy",    "sklearn",    "statsmodels", "sympy",
    "seaborn",  "plotly",     "altair",     "polars",   "pyarrow",    "duckdb",      "xarray",
    "numba",    "torch",      "tensorflow", "jax",      "xgboost",    "lightgbm",    "networkx",
    "PIL",      "cv2",        "skimage",    "openpyxl", "xlsxwriter", "docx",        "pptx",
    "pypdf",    "pdfplumber", "reportlab",  "bs4",      "lxml",       "yaml",        "requests",
    "httpx",    "sqlalchemy", "geopandas",  "shapely",  "nltk",       "spacy",       "transformers",
    "pydantic", "pytest"};
static const char *const program_names[] = {
    "bash",  "node",      "git",      "make",       "cc",   "c++",    "go",
    "rustc", "java",      "Rscript",  "ruby",       "perl", "php",    "sqlite3",
    "jq",    "curl",      "ffmpeg",   "convert",    "dot",  "pandoc", "zip",
    "unzip", "pdftotext", "pdflatex", "libreoffice"};
_Static_assert(LEN(module_names) <= 64 && LEN(program_names) <= 64, "each has a bit");

const struct names mcp_notable_modules = {module_names, LEN(module_names)};
const struct names mcp_notable_programs = {program_names, LEN(program_names)};

/* It imports nothing that Python has not loaded at its start. */
static const char inventory_code[] =
    "def _sbx_step(modules, programs):\n"
    "    import os, sys\n"
    "    print('%d.%d' % sys.version_info[:2])\n"
    "    for name in modules.split():\n"
    "        if any(finder.find_spec(name, None) for finder in sys.meta_path\n"
    "               if hasattr(finder, 'find_spec')):\n"
    "            print(name)\n"
    "    for name in programs.split():\n"
    "        if any(os.access(place + '/' + name, os.X_OK) for place in os.get_exec_path()):\n"
    "            print(name)\n";

/* An interrupt takes effect between two modules, since one that is half imported stays broken. */
static const char preload_code[] =
    "def _sbx_step():\n"
    "    import signal\n"
    "    interrupts = []\n"
    "    usual = signal.signal(signal.SIGINT, lambda *_: interrupts.append(True))\n"
    "    try:\n";
static const char preload_each[] = "        try:\n"
                                   "            if not interrupts:\n"
                                   "                import %s\n"
                                   "        except Exception as error:\n"
                                   "            print('%s:', repr(error))\n";
static const char preload_end[] = "    finally:\n"
                                  "        signal.signal(signal.SIGINT, usual)\n";

static uint64_t bit_of(struct names names, const char *name)
{
    const int position = name_index(names.items, names.count, name);
    return position < 0 ? 0 : UINT64_C(1) << position;
}

bool mcp_has_program(const struct mcp_inventory *inventory, const char *name)
{
    return inventory->programs & bit_of(mcp_notable_programs, name);
}

static void add_words(struct buf *code, struct names names)
{
    buf_add_char(code, '\'');
    for (size_t i = 0; i < names.count; i++)
        buf_printf(code, "%s ", names.items[i]);
    buf_add_text(code, "',");
}

/* `code` defines the function, and `arguments` are for the call. */
static void add_python(struct pool *pool, struct buf *code, const char *arguments,
                       struct request *request)
{
    buf_printf(code, "try:\n    _sbx_step(%s)\nfinally:\n    del _sbx_step\n", arguments);
    request->language = mcp_language_names[MCP_PYTHON];
    request->code = buf_keep(code, pool);
}

struct request mcp_set_up_request(struct pool *pool, const struct mcp_settings *settings,
                                  const char *session)
{
    struct request request = mcp_settings_request(pool, settings, session);
    manifest_merge(pool, &request.inputs, &settings->flags.request.inputs);
    request.install = settings->flags.request.install;
    mcp_export_nothing(&request);
    if (!settings->allows[MCP_PYTHON]) {
        mcp_settings_add_no_op(pool, settings, &request);
        return request;
    }
    AUTO_BUF struct buf code = {0};
    AUTO_BUF struct buf arguments = {0};
    buf_add_text(&code, inventory_code);
    add_words(&arguments, mcp_notable_modules);
    add_words(&arguments, mcp_notable_programs);
    add_python(pool, &code, buf_text(&arguments), &request);
    return request;
}

struct mcp_inventory mcp_inventory_read(struct bytes output)
{
    struct mcp_inventory inventory = {0};
    while (output.len > 0) {
        const struct bytes line = bytes_take_line(&output);
        char word[sizeof inventory.python_version];
        (void)snprintf(word, sizeof word, "%.*s", (int)MIN(line.len, sizeof word), line.data);
        if (starts_with(word, "3.") && word[strspn(word, "0123456789.")] == '\0') {
            inventory.is_known = true;
            memcpy(inventory.python_version, word, strlen(word) + 1);
        }
        inventory.modules |= bit_of(mcp_notable_modules, word);
        inventory.programs |= bit_of(mcp_notable_programs, word);
    }
    return inventory;
}

struct strings mcp_preload_modules(struct pool *pool, const struct mcp_settings *settings,
                                   const struct mcp_inventory *inventory)
{
    static const struct pair defaults[] = {
        {"numpy", "numpy"}, {"pandas", "pandas"}, {"matplotlib", "matplotlib.pyplot"}};
    const struct strings named = policy_runtime(&settings->policy, "python")->preload;
    struct strings modules = {0};
    if (settings->preloads_nothing || !settings->allows[MCP_PYTHON])
        return modules;
    if (named.count > 0 || settings->sample.limits.of[LIMIT_MEMORY] < PRELOAD_MEMORY_MIN)
        return named;
    for (size_t i = 0; i < LEN(defaults); i++)
        if ((inventory->modules & bit_of(mcp_notable_modules, defaults[i].name)) &&
            !strings_have(&settings->policy.lint.forbidden_modules, defaults[i].name))
            strings_add(pool, &modules, defaults[i].value);
    return modules;
}

struct request mcp_preload_request(struct pool *pool, const struct mcp_settings *settings,
                                   const struct strings *modules, const char *session)
{
    struct request request = mcp_settings_request(pool, settings, session);
    mcp_export_nothing(&request);
    AUTO_BUF struct buf code = {0};
    buf_add_text(&code, preload_code);
    for (size_t i = 0; i < modules->count; i++)
        buf_printf(&code, preload_each, modules->items[i], modules->items[i]);
    buf_add_text(&code, preload_end);
    add_python(pool, &code, "", &request);
    return request;
}
