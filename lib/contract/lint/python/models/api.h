/* Models of library functions. Each file here but library.c has a table, in which a row names some
 * functions and an action, and a function `act` that carries the action out. */
#pragma once

#include "contract/lint/python/analysis/analysis.h"

enum api_trait {
    API_DANGEROUS = 1, /* whatever its arguments, so even letting it escape is a finding */
    API_ATTRIBUTE = 2, /* acts when it is read, not when it is called */
    API_NOESCAPE = 4,  /* never calls or keeps its arguments */
    API_TYPE = 8,      /* its members are the methods of what it makes */
    API_UNIONS = 16,   /* takes a union as it is, not one option at a time */
    API_COMMON = 32,   /* the name is too common to warn of an unknown target */
    API_PATH = 64,     /* what it builds is a pathlib.Path */
};

/* Arrays, since pointers would have to be relocated at every start of the program. */
struct api {
    /* Lists of words. The owner of builtins and modules is "builtins", and "*" is any object.
     * Of members, "<any>" is each that has no row, and "<computed>" one whose name is not known. */
    char owners[80];
    char members[128];
    uint8_t action; /* of the table's own enum */
    uint8_t rule;
    uint8_t traits;
    /* Where an argument is: its position or "self", and its keywords. */
    char argument[40];
    char detail[36]; /* a second argument, or what else the action needs */
};

struct apis {
    const struct api **items;
    size_t count;
};

struct library_call {
    const struct api *api;
    struct library *callee;
    const struct value *self; /* unknown, unless it is a method */
    const struct arguments *arguments;
    /* Each of these is unknown where it was not given. */
    const struct value *first;  /* the row's `argument` */
    const struct value *second; /* the row's `detail` */
    const struct value *inner;  /* what matters of the object `self` */
};

struct api_table {
    const struct api *rows;
    size_t count;
    const struct value *(*act)(struct analysis *a, const struct library_call *call);
};

extern const struct api_table py_dangerous_apis, py_file_apis, py_network_apis, py_path_apis,
    py_string_apis, py_container_apis, py_object_apis, py_reflection_apis, py_callback_apis,
    py_mock_apis;

/* A dotted name outside the file. */
struct library {
    struct value value;
    struct symbol *name;
    const char *member; /* the last part of the name */
    const struct library *parent;
    const struct api *api;
    struct apis rows;       /* those that it owns */
    struct symbol_map apis; /* the same by member, once asked for */
    struct symbol_map members;
    bool is_modeled; /* some row is about it, or about what is in it */
};

/* library.c */

/* Also the packages that they are in. */
const struct symbols *py_owners(void);
struct apis py_rows_of(struct bytes name);
void py_start_libraries(struct analysis *a);
const struct symbol_map *py_apis_of(struct analysis *a, struct library *owner);
const struct api *py_find_api(struct analysis *a, struct library *owner, const struct symbol *name);
const struct value *py_member(struct analysis *a, struct library *owner, struct symbol *name);
/* The module of that dotted name. */
const struct value *py_import(struct analysis *a, struct bytes name);
/* A member whose name is not wholly known. */
const struct value *py_computed_member(struct analysis *a, struct library *owner,
                                       const struct value *name);
/* NULL if the type has no such row. */
const struct value *py_method(struct analysis *a, struct library *type, const struct value *self,
                              struct symbol *name);
const struct value *py_call_library(struct analysis *a, struct library *callee,
                                    const struct value *self, const struct arguments *arguments);

/* For the tables' functions. */

/* NULL if it was not given. */
const struct value *py_argument(const struct library_call *call, const char *where);
const struct value *py_object(struct analysis *a, const char *type, const struct value *inner);
/* Fills in the row's rule and the callee's name. */
void py_emit_call(struct analysis *a, const struct library_call *call, struct event event);

/* paths.c */
binary_function py_join_path;
/* Where the last component starts. */
size_t py_basename_offset(const struct value *path);
const struct value *py_as_path(struct analysis *a, const struct value *text);
const struct value *py_expand_user(struct analysis *a, const struct value *path);

/* files.c */
void py_emit_write(struct analysis *a, const struct library_call *call, const struct value *target);

/* network.c */
bool py_is_url(const struct value *value);
