/* The walk over a parsed file. */
#pragma once

#include "contract/lint/javascript/rules.h"
#include "contract/lint/javascript/value.h"

struct js_walk {
    struct script script;
    struct symbols apis; /* the dotted names that were met */
    const char *path;    /* of this file, absolute */
    struct js_cell dir;
    struct js_function *function; /* being walked, or NULL */
    struct js_value self;
    struct js_value returned;
    struct js_function *queue;
    struct js_function **queue_end;
    size_t effects; /* how many were met */
    unsigned depth;
};

struct js_call {
    struct js_walk *walk;
    uint32_t at;
    struct js_value callee;
    struct js_value self;
    struct js_value arguments; /* an array */
    bool is_new;
};

#define JS_UNKNOWN ((struct js_value){VALUE_UNKNOWN})
#define JS_UNDEFINED ((struct js_value){VALUE_NOTHING})

/* values.c */
struct js_value js_text(const char *text);
/* A hole unless it is a string or a number. */
const char *js_text_of(struct js_value value) __attribute__((returns_nonnull));
struct js_value js_merge(struct js_walk *walk, struct js_value one, struct js_value other);
struct js_value js_add(struct js_walk *walk, struct js_value first, struct js_value second);
struct js_value js_read(struct js_walk *walk, const struct js_cell *cell);
void js_write(struct js_walk *walk, struct js_cell *cell, struct js_value value);
/* Writes to a cell that begins its life here. */
void js_initialize(struct js_walk *walk, struct js_cell *cell, struct js_value value);

/* A key that is NULL is not known. */
struct js_value js_new_object(struct js_walk *walk);
struct js_value js_new_array(struct js_walk *walk);
bool js_is_array(struct js_value value);
const struct symbol *js_key(struct js_walk *walk, struct js_value value);
struct js_value js_get(struct js_walk *walk, struct js_value owner, const struct symbol *key);
/* What an object that the file made holds under `name`, or NULL. */
const struct js_cell *js_own(struct js_walk *walk, struct js_value owner, const char *name);
void js_put(struct js_walk *walk, struct js_value owner, const struct symbol *key,
            struct js_value value);
/* Those that are known, and one more if there may be others. */
size_t js_element_count(struct js_value array);
struct js_value js_element(struct js_walk *walk, struct js_value array, size_t index);
void js_push(struct js_walk *walk, struct js_value array, struct js_value value);
/* Adds all that `source` holds to `target`, but for the first `skipped` elements. */
void js_spread(struct js_walk *walk, struct js_value target, struct js_value source,
               size_t skipped);

/* walk.c */
struct js_value js_evaluate(struct js_walk *walk, const struct js_node *node);
/* The nodes, as an array. */
struct js_value js_evaluate_elements(struct js_walk *walk, const struct js_node *nodes);
/* Calls `visit` for each element of `array`, or for as many as can make a difference. */
void js_for_each(struct js_walk *walk, struct js_value array,
                 void (*visit)(struct js_walk *walk, struct js_value element, const void *context),
                 const void *context);
enum js_binding_mode { JS_ASSIGNING, JS_DECLARING };
void js_bind(struct js_walk *walk, const struct js_node *pattern, struct js_value value,
             enum js_binding_mode mode);

/* calls.c */
/* Evaluates a chain up to the link `end`, which may be NULL. */
struct js_value js_evaluate_chain(struct js_walk *walk, const struct js_node *chain,
                                  const struct js_node *end);
const struct symbol *js_link_key(struct js_walk *walk, const struct js_node *link);
struct js_value js_call(struct js_call call);
struct js_value js_argument(const struct js_call *call, size_t index);
/* The arguments go to code that is not followed. */
void js_escape_arguments(const struct js_call *call);
struct js_value js_define_function(struct js_walk *walk, struct js_function *function);
/* Walks the functions that nothing was seen to call. */
void js_walk_uncalled(struct js_walk *walk);

/* network.c */
struct js_value js_url_part(struct js_walk *walk, const char *url, const char *name);

/* code.c */
/* `what` loads the module that `specifier` names. */
struct js_value js_load(struct js_walk *walk, uint32_t at, const char *what, const char *specifier);

/* apis.c */
/* NULL unless it is a function in the table. */
const struct js_api *js_api_of(struct js_value value);
struct js_value js_api_named(struct js_walk *walk, const char *name);
struct js_value js_global(struct js_walk *walk, const char *name);
struct js_value js_api_member(struct js_walk *walk, struct js_value owner, const char *name);
/* A function that is a finding to call is one too where it is passed on or stored. */
void js_check_escape(struct js_walk *walk, uint32_t at, struct js_value value);
struct js_value js_call_api(const struct js_call *call);
