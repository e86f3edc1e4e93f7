/* Filters what a program writes to somebody's terminal. It may draw, and ask what a full-screen
 * program asks. It may not reach the clipboard, files or another layer of terminals, or have the
 * terminal repeat its words as input. Only whole sequences of known forms pass, so it does not
 * matter how a terminal would parse the others. */
#pragma once

#include "core/base/buf.h"

enum { ESCAPE_SEQUENCE_MAX = 4096 };

/* Start it zeroed. */
struct escape_filter {
    bool allows_input; /* sequences that make the terminal send something may pass */

    /* What has passed. */
    bool has_set_modes;
    bool has_caused_input;
    bool has_set_style;  /* colours, or a set of characters */
    bool has_set_layout; /* margins, wrapping or the like */
    bool is_on_other_screen;
    int64_t status_requests; /* each of which is answered with ESCAPE_STATUS_REPLY */

    char held[ESCAPE_SEQUENCE_MAX]; /* the start of a sequence, or of a character */
    size_t held_len;
    bool is_too_long;
};

#define ESCAPE_STATUS_REQUEST "\033[5n"
#define ESCAPE_STATUS_REPLY "\033[0n"
/* Turns off each mode in which a terminal sends more than plain keys, and shows the cursor. */
#define ESCAPE_RESET_MODES                                                                  \
    "\033[?9l\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1005l\033[?1006l\033[?1015l" \
    "\033[?1016l\033[?2004l\033[?2031l\033[?2048l\033[>4;0m\033[<99u\033[?25h\033[m"

/* Appends what may pass. A byte that is not UTF-8 becomes U+FFFD, since it could be a C1 control.
 */
void escape_filter_feed(struct escape_filter *filter, struct bytes data, struct buf *out);
/* Appends what undoes the ways of drawing that have passed, which could hide the text that follows.
 */
void escape_filter_undo_drawing(const struct escape_filter *filter, struct buf *out);
