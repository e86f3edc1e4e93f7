/* Formulas in CSV. A spreadsheet evaluates a cell that starts with = + - or @, but so start
 * negative numbers, lists, handles and headings such as -log10(p). Those count only if they call
 * another program, or give a function what could be text: no function does harm without it, and
 * their names depend on the reader's language. */
#include <ctype.h>
#include <string.h>

#include "helper/inspect/examine.h"

struct cell {
    int sign; /* what it starts with, if a formula could */
    bool has_begun;
    bool is_quoted;
    bool has_pipe;
    bool is_in_call;
    char word[8]; /* the letters and digits just before, in lower case, as far as they fit */
    int previous;
};

static bool is_arithmetic(const char *function)
{
    static const char *const names[] = {"log", "log2", "log10", "log1p", "ln",  "exp",
                                        "abs", "sqrt", "sin",   "cos",   "tan", "sign"};
    return name_index(names, LEN(names), function) >= 0;
}

/* A string, a concatenation, a further call, or a reference to a cell. */
static bool may_be_text(int previous, int c)
{
    return strchr("&(:[$", c) || (isdigit(c) && isalpha(previous));
}

static bool take_after_sign(struct cell *cell, int previous, int c)
{
    if ((cell->sign == '=' && (c == '(' || (previous == '=' && isalnum(c)))) ||
        (cell->is_in_call && may_be_text(previous, c)))
        return true;
    /* As in cmd|'...'!A0, and unlike an exclamation in prose. */
    if (cell->has_pipe && (c == '!' ? previous == '\'' || cell->sign == '='
                                    : previous == '!' && (isalnum(c) || strchr("_'$", c))))
        return true;
    cell->has_pipe |= c == '|';
    if (c == '(' || c == ')')
        cell->is_in_call = c == '(' && isalnum(previous) && !is_arithmetic(cell->word);
    const size_t len = strlen(cell->word);
    if (!isalnum(c))
        memset(cell->word, 0, sizeof cell->word);
    else if (len < sizeof cell->word - 1)
        cell->word[len] = (char)tolower(c);
    return false;
}

/* Returns whether the cell is a formula. The separator depends on the reader's locale. */
static bool take(struct cell *cell, int c)
{
    const int previous = cell->previous;
    cell->previous = c;
    const bool ends_cell = strchr(",;\t\r\n", c) && !(cell->sign && cell->is_quoted);
    if (cell->is_in_call && (c == '"' || ends_cell))
        return true;
    if (c == '"') {
        /* After an operator it opens a string, in which another locale's separator is none. */
        cell->is_quoted =
            !cell->has_begun || (!cell->is_quoted && strchr("\"=+-@&*/^<>( ", previous));
    } else if (ends_cell) {
        *cell = (struct cell){0};
    } else if (!cell->has_begun) {
        cell->has_begun = c != ' ';
        cell->sign = strchr("=+-@", c) ? c : 0;
    } else if (cell->sign) {
        return take_after_sign(cell, previous, c);
    }
    return false;
}

void check_table(const struct inspected_file *file)
{
    const enum handling handling = file->extension->handling;
    if (handling != HANDLED_AS_TABLE &&
        (handling != HANDLED_UNKNOWN || strcmp(file->media_type, "text/csv") != 0))
        return;
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    struct cell cell = {0};
    int64_t line = 1;
    struct bytes chunk;
    for (int64_t at = 0; (chunk = chunk_read_text(file, at, room)).len > 0; at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len; i++) {
            const int c = (uint8_t)room[i];
            const bool may_be_bom = at == 0 && i < 3 && c >= 128;
            if (c && !may_be_bom && take(&cell, c)) {
                file_note(file, HAZARD_ACTIVE, "holds a spreadsheet formula on line %lld",
                          (long long)line);
                return;
            }
            line += c == '\n';
        }
}
