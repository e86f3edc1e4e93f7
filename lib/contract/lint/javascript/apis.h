/* The functions of Node and of common packages whose arguments are understood. */
#pragma once

#include "contract/lint/javascript/walk.h"

struct js_api {
    const char *owners;  /* a list; NULL for a global, or for a module that is itself a function */
    const char *members; /* a list; each stands for its Sync form too, and * for a computed one */
    struct js_value (*check)(const struct js_call *call);
    enum js_rule rule;
    unsigned argument; /* the one that matters */
};

/* Each ends in a row without members. */
extern const struct js_api js_code_apis[];
extern const struct js_api js_file_apis[];
extern const struct js_api js_network_apis[];

/* The site of a call, under the rule of its API. It counts as an effect. */
struct call_site js_call_site(const struct js_call *call);
const char *js_callee_member(const struct js_call *call);
/* Blocks the call, and any other use of the function. */
struct js_value js_forbid(const struct js_call *call);
/* The text of a value, without the scheme of a file: URL. */
const char *js_path_in(struct js_value value);
