/* What the shell and JavaScript front ends share while they check one file. Both parse it into a
 * tree, then walk the tree in the order it would run, with what is known in place of each value. */
#pragma once

#include "contract/lint/checker.h"
#include "contract/lint/symbol.h"

/* Stands in a string for a stretch that is not known until the program runs. */
#define HOLE "\1"

enum {
    SCRIPT_BYTES_MAX = 64 * MIB,
    SCRIPT_NODES_MAX = 3 * 1000 * 1000,
    PARTIAL_MAX = 4096,
    ANY_RULE = 0,   /* for a site whose rule the checker chooses */
    NODE_COST = 32, /* of walking a node again, where copying a byte is 1 */
};

/* Why a text cannot be read. */
struct syntax_error {
    unsigned rule;
    uint32_t at;
    const char *what; /* NULL: it can */
};

/* Code that may or may not run. NULL is the code that always does. */
struct branch {
    struct branch *outer;
    bool is_over;
};

struct script {
    struct checker *checker;
    enum lint_language language;
    const struct rule *rules; /* the language's; a `rule` here is an index into them */
    unsigned unfollowed;      /* the rule which warns that the budget is spent */
    const char *text;         /* the source, which holds no NUL but the one that ends it */
    size_t len;
    uint32_t at;                  /* how far the walk has come, as an offset in `text` */
    struct syntax_error stray_cr; /* the first that a shell misreads */
    struct branch *branch;
    size_t node_count;
    size_t budget;    /* what is left for following values and calls */
    unsigned repeats; /* not 0 in code that has been walked before */
    bool has_given_up;
    struct position *checkpoints; /* made as far as a site has needed them */
    size_t last_checkpoint;
    struct arena arena;
    struct symbols symbols;
};

/* Copies the source, with `nul` in place of each NUL. False if it is too long. */
MUST_USE bool script_load(struct script *script, struct bytes source, const char *nul);

struct call_site script_site(struct script *script, unsigned rule, uint32_t at, const char *what);
void script_block(struct script *script, unsigned rule, uint32_t at, const char *what);
void script_warn(struct script *script, unsigned rule, uint32_t at, const char *what);
/* Blocks a call of `name` if the policy forbids it. */
void script_call(struct script *script, uint32_t at, const char *name);

/* Walking the source once is free, and all other work is paid for. False if it cannot be. */
bool script_spend(struct script *script, size_t cost);
/* Pays for work that is free only the first time round. */
void script_spend_if_repeating(struct script *script, size_t cost);
/* Whether a function can be walked, perhaps again. If not, it warns that one was not followed. */
bool script_can_enter(struct script *script, bool is_too_deep, bool is_repeat);

void branch_enter(struct script *script);
void branch_leave(struct script *script);
/* Whether what was done in `branch` is sure to have been done by now. */
bool branch_is_certain(const struct branch *branch);

/* Partial strings: what is known of a string, with a HOLE for each stretch that is not. What comes
 * from here is at most about PARTIAL_MAX long, and a bare HOLE once the budget is spent. */

bool partial_is_whole(const char *text);
struct known_text partial_known(const char *text);

/* Appends UTF-8. A NUL becomes a hole, since a partial string cannot hold one. */
void partial_add_code_point(struct buf *out, uint32_t code_point);

/* `text`, with a hole for what goes beyond PARTIAL_MAX. */
const char *partial_bounded(struct script *script, const char *text);
const char *partial_add(struct script *script, const char *first, const char *second);
/* What holds of a string that is one of the two. */
const char *partial_merge(struct script *script, const char *one, const char *other);

/* Where `path` leads from `dir`. */
const char *partial_resolve(struct script *script, const char *dir, const char *path);
/* Where the file at `path` will be, even if that is absolute or begins with "..". */
const char *partial_in_workspace(struct script *script, const char *path);
const char *partial_dirname(struct script *script, const char *path);
const char *partial_basename(struct script *script, const char *path);

/* Reports a write to `path` from the working directory `dir`. */
void partial_write(struct script *script, struct call_site site, const char *dir, const char *path);
/* Reports a request. `method` is in either case. */
void partial_request(struct script *script, struct call_site site, const char *url,
                     const char *method);
