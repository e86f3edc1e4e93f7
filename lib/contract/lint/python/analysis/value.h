/* Abstract values: what is known of a value before the program runs. NULL is no value at all: a
 * name that is not bound, or an argument that was not given. */
#pragma once

#include "contract/lint/python/syntax/ast.h"

struct analysis;

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_NONE,
    VALUE_NUMBER,    /* `number`; also a bool */
    VALUE_TEXT,      /* `text` */
    VALUE_PATH,      /* `text`, as a pathlib.Path */
    VALUE_LIST,      /* `container`; also a tuple, a set or a generator */
    VALUE_DICT,      /* `container` */
    VALUE_INSTANCE,  /* `instance`, of one of the file's classes */
    VALUE_CLASS,     /* `user_class` */
    VALUE_FUNCTION,  /* `function` */
    VALUE_LIBRARY,   /* `library`: a module, or a name in one */
    VALUE_OBJECT,    /* made by the library `outer`, with `inner` as what matters of it */
    VALUE_METHOD,    /* `outer`, bound to `inner` */
    VALUE_PARTIAL,   /* `outer`, with `arguments` */
    VALUE_SUPER,     /* what the class `outer` inherits, for `inner` */
    VALUE_NAMESPACE, /* the attributes of `inner`, as a dict */
    VALUE_FRAME,     /* `frame`, whose variables are its attributes */
    VALUE_UNION,     /* any of `options`, none of which is a union */
};

struct values {
    const struct value **items;
    size_t count;
};

struct value {
    enum value_kind kind;
    union {
        int64_t number;
        struct known_text text;
        struct container *container;
        struct instance *instance;
        struct user_class *user_class;
        struct function *function;
        struct library *library;
        struct py_frame *frame;
        struct values options;
        struct {
            const struct value *outer;
            const struct value *inner;
            const struct arguments *arguments;
        };
    };
};

extern const struct value py_unknown, py_none, py_false, py_true, py_unknown_text, py_empty_text;

enum { MAX_OPTIONS = 32, MAX_ITEMS = 256, MAX_TEXT = 2048 };

static inline size_t option_count(const struct value *value)
{
    return value->kind == VALUE_UNION ? value->options.count : 1;
}

static inline const struct value *option_at(const struct value *value, size_t i)
{
    return value->kind == VALUE_UNION ? value->options.items[i] : value;
}

static inline const struct value *or_unknown(const struct value *value)
{
    return value ? value : &py_unknown;
}

static inline bool is_text(const struct value *value)
{
    return value->kind == VALUE_TEXT || value->kind == VALUE_PATH;
}

static inline bool is_whole_text(const struct value *value)
{
    return is_text(value) && value->text.is_whole;
}

static inline struct known_text text_of(const struct value *value)
{
    return is_text(value) ? value->text : py_unknown_text.text;
}

/* value.c */

const struct value *py_new(struct analysis *a, struct value value);
const struct value *py_number(struct analysis *a, int64_t number);
const struct value *py_pair(struct analysis *a, enum value_kind kind, const struct value *outer,
                            const struct value *inner);
/* The union of the two; one may be NULL. Past MAX_OPTIONS the rest becomes unknown. */
const struct value *py_join(struct analysis *a, const struct value *left,
                            const struct value *right);
bool py_subsumes(const struct value *value, const struct value *option);
/* Whether the rules could come to care for it, wherever it goes. */
bool py_is_relevant(const struct value *value);

typedef const struct value *binary_function(struct analysis *a, const struct value *left,
                                            const struct value *right);
/* Applies `function` to each option of `left` with each of `right`. It returns NULL for a pair
 * that would raise an exception. */
const struct value *py_combine(struct analysis *a, binary_function *function,
                               const struct value *left, const struct value *right);

enum truth { TRUTH_NO, TRUTH_YES, TRUTH_MAYBE };
enum truth py_truth(const struct value *value);
enum truth py_equals(const struct value *left, const struct value *right);
const struct value *py_boolean(enum truth truth);

/* text.c */

/* Borrows `text`, which must last as long as the analysis. */
const struct value *py_text(struct analysis *a, struct known_text text);
const struct value *py_literal(struct analysis *a, const char *text);
const struct value *py_copy_text(struct analysis *a, struct bytes text, bool is_whole);
const struct value *py_substring(struct analysis *a, const struct value *text, size_t from,
                                 size_t to);
bool py_text_starts(const struct value *value, const char *prefix);
bool py_text_has(const struct value *value, const char *part);
/* As if each went through str() first. */
binary_function py_concat;
binary_function py_percent_format;
const struct value *py_brace_format(struct analysis *a, const struct value *format,
                                    const struct arguments *arguments);

/* container.c */

struct container_item {
    const struct value *key;   /* NULL in a list */
    const struct value *value; /* all that it may be */
    struct variable *latest;   /* what it is now, once a branch has changed it */
};

struct container {
    struct container_item *items;
    size_t count;
    uint32_t owner_arm;
    bool is_exact; /* these are all its items, in this order */
};

const struct value *py_container(struct analysis *a, enum value_kind kind);
/* A list of any number of `element`. */
const struct value *py_list_of(struct analysis *a, const struct value *element);
const struct value *py_tuple_of(struct analysis *a, const struct value *first,
                                const struct value *second);
bool py_is_exact_list(const struct value *value);
void py_append(struct analysis *a, const struct value *list, const struct value *item);
void py_put(struct analysis *a, const struct value *container, const struct value *key,
            const struct value *item);
/* As list.extend or dict.update. */
void py_extend(struct analysis *a, const struct value *container, const struct value *more);
/* Whatever a loop over it may yield. */
const struct value *py_element(struct analysis *a, const struct value *iterable);
/* NULL if the key is known not to be there. */
const struct value *py_lookup(struct analysis *a, const struct value *container,
                              const struct value *key);
