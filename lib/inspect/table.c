/* Formulas in CSV. A spreadsheet evaluates a cell that starts with = + - or @, but so start
 * negative numbers, lists and handles. Those count only if they call a function or another program.
 */
#include <ctype.h>
#include <string.h>

#include "inspect/examine.h"

struct cell {
    int sign; /* what it starts with, if a formula could */
    bool has_begun;
    bool is_quoted;
    bool has_pipe;
    int previous;
};

/* Returns whether the cell is a formula. The separator depends on the reader's locale. */
static bool take(struct cell *cell, int c)
{
    const int previous = cell->previous;
    cell->previous = c;
    if (c == '"') {
        /* After an operator it opens a string, in which another locale's separator is none. */
        cell->is_quoted =
            !cell->has_begun || (!cell->is_quoted && strchr("\"=+-@&*/^<>( ", previous));
    } else if (strchr(",;\t\r\n", c) && !(cell->sign && cell->is_quoted)) {
        *cell = (struct cell){0};
    } else if (!cell->has_begun) {
        cell->has_begun = c != ' ';
        cell->sign = strchr("=+-@", c) ? c : 0;
    } else if (cell->sign) {
        cell->has_pipe |= c == '|';
        return (c == '(' && (isalnum(previous) || cell->sign == '=')) ||
               (c == '!' && cell->has_pipe) || (cell->sign == '=' && previous == '=' && isalnum(c));
    }
    return false;
}

void check_table(const struct specimen *specimen)
{
    const enum handling handling = specimen->extension->handling;
    if (handling != HANDLED_AS_TABLE &&
        (handling != HANDLED_UNKNOWN || strcmp(specimen->media_type, "text/csv") != 0))
        return;
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    struct cell cell = {0};
    int64_t line = 1;
    struct bytes chunk;
    for (int64_t at = 0; (chunk = specimen_read_text(specimen, at, room)).len > 0;
         at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len; i++) {
            const int c = (uint8_t)room[i];
            const bool may_be_bom = at == 0 && i < 3 && c >= 128;
            if (c && !may_be_bom && take(&cell, c)) {
                specimen_note(specimen, HAZARD_ACTIVE, "holds a spreadsheet formula on line %lld",
                              (long long)line);
                return;
            }
            line += c == '\n';
        }
}
