/* An abstract interpreter: it runs each statement in order, on what is known of its values. It
 * takes every arm of a branch, follows calls into the file's own functions, and at the end runs
 * those that nothing called. A call into a library is looked up in the tables of models/. A sink is
 * a call that writes a file or uses the network, and its target is the path, URL or host. */
#pragma once

#include "contract/lint/python/analysis/value.h"

struct variable {
    const struct value *value;
    const struct py_frame *frame; /* NULL for an attribute */
    uint32_t owner_arm;           /* the arm in which its frame or object was made */
    /* For branch.c: */
    uint32_t seen_in;
    uint32_t live_arms;
    const struct value *merged;
};

enum frame_kind { FRAME_MODULE, FRAME_FUNCTION, FRAME_CLASS, FRAME_COMPREHENSION };

struct py_frame {
    enum frame_kind kind;
    uint32_t owner_arm;
    struct py_frame *parent;
    struct symbol_map variables;
    const struct value *owner;  /* the class of a class body or of a method */
    const struct value *self;   /* a function's first argument */
    const struct value *result; /* what it returned, or the list that it yields to */
    bool is_generator;
    const struct mock *yielded_mocks; /* in force where it last yielded */
};

/* A dotted name that a test has replaced. The latest comes first. */
struct mock {
    const char *name;
    bool is_stopped;
    bool is_foreign; /* another file has it */
    size_t count;    /* with those in `outer` */
    const struct mock *outer;
};

enum fixture { FIXTURE_NONE, FIXTURE_BY_NAME, FIXTURE_AUTOUSE };

enum method_kind { METHOD_PLAIN, METHOD_STATIC, METHOD_CLASS, METHOD_PROPERTY };

struct function {
    const struct ast *node;
    struct py_frame *parent;
    struct values defaults;
    const struct value *owner;
    enum method_kind method_kind;
    unsigned active_calls;
    const struct mock *mocks; /* from its decorators */
    enum fixture fixture;
};

struct user_class {
    struct py_frame *body;
    struct values mro; /* itself, then the file's classes that it inherits from */
    const struct value *library_base;
    struct values fields; /* the names that a dataclass takes as arguments */
    const struct value *last_instance;
    const struct value *dummy_instance;
    const struct mock *mocks; /* for its tests */
};

struct instance {
    const struct value *user_class; /* NULL for a plain namespace */
    struct symbol_map attributes;
    uint32_t owner_arm;
    const struct value *library_part;
};

struct argument {
    struct symbol *keyword;
    const struct value *value;
};

struct arguments {
    struct argument *items;
    size_t count;
    bool is_open; /* there may be more */
};

/* How the last statement ended. Later is further away. */
enum flow { FLOW_ON, FLOW_CONTINUE, FLOW_BREAK, FLOW_LEAVE };

struct change {
    struct variable *variable;
    const struct value *value;
    bool is_live;
};

struct changes {
    struct change *items;
    size_t count;
    size_t capacity;
};

struct analysis {
    struct checker *checker;
    struct py_module *module;
    struct arena *arena;
    const char *path;

    struct py_frame globals;
    struct py_frame *frame;
    struct variable cwd;
    const struct value *environment; /* a dict of the variables that are known to be set */
    uint32_t offset;                 /* of the expression at hand */
    enum flow flow;
    bool is_unreachable; /* known values lead elsewhere, so none of them is trusted here */
    bool is_noescape;    /* the value is read, but never kept or called */
    bool is_dry_run;     /* the code runs only for the attributes that it sets */
    bool is_bare_call;   /* the call at hand names its function without a dot */

    const struct mock *mocks; /* in force */
    const struct mock *autouse_mocks;
    struct symbol_map fixture_mocks; /* by the name of the fixture */

    uint32_t arm;
    uint32_t arm_count;
    struct changes undo;
    struct changes outcomes;

    struct symbol_map libraries;
    struct library *root;
    struct symbol *any_member;
    struct library *types[VALUE_DICT + 1];
    struct values functions;
    const struct value *small_numbers[10];

    size_t spent; /* work beyond one visit to each node */
    size_t budget;
    unsigned repeats; /* how many of the enclosing calls and loops have run before */
    unsigned depth;
    size_t sinks;          /* how many were met */
    size_t sensitive_uses; /* of other places where a value could change a finding */
    bool has_hit_limit;

    struct {
        struct event *items;
        size_t count;
        size_t capacity;
    } events;
};

/* analysis.c */

void py_analyse(struct checker *checker, const char *path, struct py_module *module);

/* False once the budget has run out, which is reported. */
MUST_USE bool py_spend(struct analysis *a, size_t work);
/* For reading `len` bytes. A few are free, so short targets are judged even then. */
MUST_USE bool py_spend_on_text(struct analysis *a, size_t len);
/* Whether there is work to spare for code that is not known to matter. */
bool py_has_spare_budget(const struct analysis *a);
/* Whether the stack has room for another call, and if not, reports it. */
MUST_USE bool py_check_depth(struct analysis *a);

static inline void count_step(struct analysis *a)
{
    a->spent += a->repeats > 0;
}

enum event_kind {
    EVENT_BLOCK,
    EVENT_WARN,
    EVENT_WRITE,
    EVENT_REQUEST,
    EVENT_HTTP_HOST,
    EVENT_CONNECT,
    EVENT_CALL,
    EVENT_MODULE,
};

/* One call to the checker. */
struct event {
    enum event_kind kind;
    enum rule_id rule;
    const char *what;
    struct known_text target;
    const char *method;
    int port;
    uint32_t offset;
    const char *warn_reason;
};

/* At the expression at hand. */
void py_emit(struct analysis *a, struct event event);
/* The value escapes to where it may be called unseen. */
void py_escape(struct analysis *a, const struct value *value);

/* frame.c */

struct py_frame *py_new_frame(struct analysis *a, enum frame_kind kind, struct py_frame *parent);
struct variable *py_declare(struct analysis *a, struct py_frame *frame, struct symbol *name);
void py_declare_scope(struct analysis *a, struct py_frame *frame, const struct scope *scope);
/* The variable that an assignment in `frame` changes. */
struct variable *py_variable(struct analysis *a, struct py_frame *frame, struct symbol *name);
const struct value *py_load(struct analysis *a, struct py_frame *frame, struct symbol *name);
void py_store(struct analysis *a, struct py_frame *frame, struct symbol *name,
              const struct value *value);

/* branch.c */

/* A branch, of whose arms the program takes one. Each starts from the state before the fork. */
struct fork {
    size_t first_outcome;
    size_t first_undo;
    uint32_t outer_arm;
    uint32_t live_arms;
    bool is_exhaustive; /* else there is one more arm, which does nothing */
    bool was_unreachable;
    enum flow flow;
};

void py_set(struct analysis *a, struct variable *variable, const struct value *value);
struct fork py_fork(const struct analysis *a);
void py_enter_arm(struct analysis *a, struct fork *fork, bool is_unreachable);
void py_leave_arm(struct analysis *a, struct fork *fork);
/* Lets the current arm start after any part of the arms whose outcomes end at `end`. */
void py_resume_after(struct analysis *a, const struct fork *fork, size_t end);
void py_merge(struct analysis *a, const struct fork *fork);

/* evaluate.c */

const struct value *py_eval(struct analysis *a, const struct ast *node);
/* For a value that is read, but never kept or called. */
const struct value *py_eval_noescape(struct analysis *a, const struct ast *node);
/* For a value that is passed, stored or returned, so that a dangerous function may be called
 * unseen. */
const struct value *py_eval_escaping(struct analysis *a, const struct ast *node);
/* The chain up to `end`, which may be NULL. */
const struct value *py_eval_chain(struct analysis *a, const struct ast *chain,
                                  const struct ast *end);
const struct value *py_operate(struct analysis *a, uint8_t op, const struct value *left,
                               const struct value *right);

/* access.c */

const struct value *py_attribute(struct analysis *a, const struct value *owner,
                                 struct symbol *name);
void py_set_attribute(struct analysis *a, const struct value *owner, struct symbol *name,
                      const struct value *value);
/* As getattr() and setattr(). */
binary_function py_getattr;
void py_setattr(struct analysis *a, const struct value *owner, const struct value *name,
                const struct value *value);
binary_function py_item;
void py_set_item(struct analysis *a, const struct value *owner, const struct value *key,
                 const struct value *value);
const struct value *py_sublist(struct analysis *a, const struct value *list, size_t from,
                               size_t to);
const struct value *py_slice(struct analysis *a, const struct value *owner,
                             const struct ast *slice);

/* call.c */

struct symbol *py_symbol(struct analysis *a, const char *text);
void py_add_argument(struct analysis *a, struct arguments *arguments, struct symbol *keyword,
                     const struct value *value);
/* Appends those of `more` from position `from` on. */
void py_add_arguments(struct analysis *a, struct arguments *arguments, const struct arguments *more,
                      size_t from);
/* As *values and **values do. */
void py_spread(struct analysis *a, struct arguments *arguments, const struct value *values);
void py_spread_keywords(struct analysis *a, struct arguments *arguments,
                        const struct value *values);
const struct value *py_positional(const struct arguments *arguments, size_t position);
const struct value *py_keyword(const struct arguments *arguments, struct bytes keyword);
struct arguments py_eval_arguments(struct analysis *a, const struct ast *call);
const struct value *py_call(struct analysis *a, const struct value *callee,
                            const struct arguments *arguments);
/* With one argument, or none if it is NULL. */
binary_function py_call_with;

/* function.c, class.c */

/* A def or a lambda, before its decorators. */
const struct value *py_make_function(struct analysis *a, const struct ast *node);
const struct value *py_call_function(struct analysis *a, struct function *function,
                                     const struct value *self, const struct arguments *arguments);
/* `foreign` are the mocks under which another file may call them. */
void py_run_uncalled(struct analysis *a, const struct mock *foreign);
void py_define(struct analysis *a, const struct ast *node);
const struct value *py_make_class(struct analysis *a, const struct ast *node);
/* A class with no more than these fields. */
const struct value *py_record_class(struct analysis *a, struct values fields);
const struct value *py_new_instance(struct analysis *a, const struct value *cls);
const struct value *py_instantiate(struct analysis *a, const struct value *cls,
                                   const struct arguments *arguments);
/* Of a class, an instance or super(). NULL if the file does not define it. */
const struct value *py_user_attribute(struct analysis *a, const struct value *owner,
                                      struct symbol *name);
/* What `self` is in a method that nothing was seen to call. */
const struct value *py_likely_self(struct analysis *a, const struct function *method);

/* execute.c, loop.c */

void py_execute(struct analysis *a, const struct ast *node);
void py_assign(struct analysis *a, const struct ast *target, const struct value *value);
void py_execute_loop(struct analysis *a, const struct ast *node);
const struct value *py_eval_comprehension(struct analysis *a, const struct ast *node);

/* models/mocks.c */

/* In the order in which they are run, if nothing calls them. */
enum test_role { TEST_SET_UP, TEST_CASE, TEST_NONE };
enum test_role py_test_role(const struct function *function);

void py_add_mocks(struct analysis *a, const struct mock **mocks, const struct mock *more);
/* Those of the files that import this one. */
const struct mock *py_foreign_mocks(struct analysis *a);
/* Puts in force those of the function's decorators, class and fixtures. */
void py_start_mocks(struct analysis *a, const struct function *function);
/* Keeps what a setUp method or a fixture left in force, for the tests that it serves. */
void py_keep_mocks(struct analysis *a, const struct function *set_up, const struct mock *mocks);
/* Why the event need not block, or NULL. */
const char *py_excuse(struct analysis *a, const struct event *event, bool is_sink);
