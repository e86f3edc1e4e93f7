/* What is known of a JavaScript value before the program runs. */
#pragma once

#include "contract/lint/javascript/ast.h"

struct js_value {
    enum {
        VALUE_UNKNOWN,
        VALUE_NOTHING,  /* undefined, null or false */
        VALUE_TEXT,     /* text: a partial string; a URL counts as its text */
        VALUE_NUMBER,   /* text */
        VALUE_API,      /* api: a global or a module, or something in one, as "fs.rm" */
        VALUE_OBJECT,   /* object; an array or a class is one too */
        VALUE_FUNCTION, /* function */
    } kind;
    union {
        const char *text;
        const struct symbol *api;
        struct js_function *function;
    };
    struct js_object *object; /* of an API: the settings that it was made with, or NULL */
};

/* Where a value is kept. */
struct js_cell {
    struct js_value value;  /* the latest */
    struct js_value merged; /* what holds whether or not the branches that set it ran */
    const struct branch *set_in;
    const struct branch *declared_in;
    bool is_set;
};

struct js_property {
    struct js_property *next;
    const struct symbol *key; /* NULL in an array */
    struct js_cell cell;
};

struct js_object {
    struct js_property *first;
    struct js_property *last;
    struct js_object *prototype;
    uint32_t count;
    bool is_array;
    bool is_open; /* it may have more than is listed */
};

/* A variable has one cell, however many calls of its function there are. */
struct js_binding {
    struct js_cell cell;
    struct symbol *symbol;
    struct js_binding *shadowed;
    struct js_binding *next; /* in the scopes that are open, innermost first */
    unsigned scope;          /* 0 for a global */
};

struct js_function {
    const struct js_node *node;
    size_t size; /* in nodes */
    bool is_arrow;

    /* The walk's notes. */
    bool is_queued;
    bool is_walked;
    bool is_running;
    bool has_effect; /* it writes, connects or loads, so its arguments matter */
    bool ran_early;  /* it read a variable whose declaration the walk had not come to */
    struct js_value self;
    struct js_value arguments; /* of the latest call */
    struct js_function *next;
};
