/* Inside the parser. What a character means to bash depends on the grammar around it, so there is
 * no stream of tokens. After an error the text seems to end, which unwinds every loop. */
#pragma once

#include "contract/lint/shell/ast.h"
#include "contract/lint/shell/rules.h"

struct sh_parser {
    struct script *script;
    struct sh_source source;
    const char *at;
    const char *end;
    unsigned depth;
    bool is_in_substitution;
    bool has_only_cr; /* no line feed parts two lines */
    struct sh_heredocs {
        struct sh_heredoc *items;
        size_t count;
    } heredocs; /* whose bodies follow this line */
    struct syntax_error error;
};

/* Nodes being linked, in order. */
struct sh_list {
    struct sh_node *first;
    struct sh_node *last;
};

/* parser.c */
void sh_fail(struct sh_parser *p, enum shell_rule rule, const char *at, const char *what);
/* Notes a carriage return in `text`, which is not quoted, if it is meant to end a line. */
void sh_note_cr(struct sh_parser *p, struct bytes text);
/* Goes one level deeper, or fails. The caller lowers p->depth again. */
bool sh_descend(struct sh_parser *p);
/* Pays for reading `len` bytes a second time, or fails. */
bool sh_reread(struct sh_parser *p, size_t len);
/* Parses `text`, which bash parses only when it comes to run it. It was made from what stands at
 * `at`. An error there is no sure failure, so it only warns. */
struct sh_node *sh_parse_inner(struct sh_parser *p, const char *text, const char *at,
                               struct sh_node *(*parse)(struct sh_parser *inner));
/* Moves past the character that ends a quote, or fails at the end of the text. */
void sh_close_quote(struct sh_parser *p, const char *opener, const char *start);

struct sh_node *sh_node(struct sh_parser *p, enum sh_kind kind, const char *at,
                        struct sh_node *child) __attribute__((returns_nonnull));
struct sh_node *sh_text_node(struct sh_parser *p, enum sh_kind kind, const char *at,
                             struct bytes text) __attribute__((returns_nonnull));
void sh_append(struct sh_list *list, struct sh_node *node);
/* The only node in `list`, or else a node of `kind` that holds them. */
struct sh_node *sh_collapse(struct sh_parser *p, enum sh_kind kind, const char *at,
                            struct sh_list list) __attribute__((returns_nonnull));

bool sh_is_one_of(char c, const char *set);
size_t sh_name_len(const char *text);
/* Skips blanks, continuations and a comment. */
void sh_skip_blanks(struct sh_parser *p);
/* Skips line breaks too, and reads the here-documents that follow them. */
void sh_skip_lines(struct sh_parser *p);
/* Each of these skips blanks first. A keyword is a word of its own.
 * sh_sees and sh_sees_keyword return where it ends, or NULL if it is not next. */
const char *sh_sees(struct sh_parser *p, const char *text);
bool sh_accept(struct sh_parser *p, const char *symbol);
const char *sh_sees_keyword(struct sh_parser *p, const char *keyword);
bool sh_accept_keyword(struct sh_parser *p, const char *keyword);
bool sh_sees_word(struct sh_parser *p);

/* words.c */
#define SH_QUOTING "\\'\"$`"
/* Reads parts up to a character in `stops` that is not one of SH_QUOTING. Those of SH_QUOTING that
 * `stops` leaves out are plain text. */
void sh_parse_parts(struct sh_parser *p, const char *stops, struct sh_list *parts);
/* From an opening bracket to the one that matches it, as an SH_OPAQUE. */
struct sh_node *sh_parse_bracketed(struct sh_parser *p);
/* Fails if no word is there. */
struct sh_node *sh_parse_word(struct sh_parser *p);
/* The word after =~, in which | and parentheses are text. */
struct sh_node *sh_parse_regex(struct sh_parser *p);
/* NULL if none is there. */
struct sh_node *sh_parse_assignment(struct sh_parser *p);
/* Whether the (( here begins arithmetic, and not a subshell in a subshell. */
bool sh_sees_arithmetic(struct sh_parser *p);

/* redirections.c */
/* NULL if none is there. */
struct sh_node *sh_parse_redirection(struct sh_parser *p);
void sh_read_heredocs(struct sh_parser *p);

/* commands.c */
/* Commands, up to something that cannot begin one. */
struct sh_node *sh_parse_list(struct sh_parser *p);
/* Commands, up to the end of the text. */
struct sh_node *sh_parse_all(struct sh_parser *p);
/* Reads `closer`, or fails. `opener` stands at `start`. */
void sh_close(struct sh_parser *p, const char *closer, const char *opener, const char *start);
