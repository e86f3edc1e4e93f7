/* The functions of Node and of common packages whose arguments are understood. */
#pragma once

#include "contract/lint/javascript/walk.h"

struct js_api {
    const char *owner;   /* "" for a global, or for a module that is itself a function */
    const char *members; /* a list; each stands for its Sync form too, and * for a computed one */
    struct js_value (*check)(const struct js_call *call);
    enum js_rule rule;
    unsigned argument; /* the one that matters */
};

/* apis.c */
const struct js_api *js_find_api(const char *name);
/* The name under which a module or one of its members is listed. */
const char *js_usual_name(const char *name);

/* names.c */
/* The site of a call, under the rule of its API. It counts as an effect. */
struct call_site js_call_site(const struct js_call *call);
const char *js_callee_member(const struct js_call *call);

/* code.c */
/* Blocks the call, and any other use of the function. */
struct js_value js_forbid(const struct js_call *call);
struct js_value js_check_constructor(const struct js_call *call);
struct js_value js_check_computed_global(const struct js_call *call);
struct js_value js_check_timer(const struct js_call *call);
struct js_value js_check_worker(const struct js_call *call);
struct js_value js_check_require(const struct js_call *call);
struct js_value js_make_require(const struct js_call *call);
struct js_value js_first_argument(const struct js_call *call);
struct js_value js_prototype_of(const struct js_call *call);
struct js_value js_object_values(const struct js_call *call);
struct js_value js_object_assign(const struct js_call *call);
struct js_value js_reflect_get(const struct js_call *call);
struct js_value js_reflect_apply(const struct js_call *call);

/* files.c */
struct js_value js_check_write(const struct js_call *call);
struct js_value js_check_mkdir(const struct js_call *call);
struct js_value js_check_rename(const struct js_call *call);
struct js_value js_check_open(const struct js_call *call);
struct js_value js_check_mkdtemp(const struct js_call *call);
struct js_value js_path_join(const struct js_call *call);
struct js_value js_path_resolve(const struct js_call *call);
struct js_value js_path_part(const struct js_call *call);
struct js_value js_path_of_url(const struct js_call *call);
struct js_value js_known_dir(const struct js_call *call);
struct js_value js_change_dir(const struct js_call *call);

/* urls.c */
bool js_has_scheme(const char *url);
const char *js_resolve_url(struct script *script, const char *base, const char *url);
struct js_value js_make_url(const struct js_call *call);

/* network.c */
struct js_value js_make_request(const struct js_call *call);
struct js_value js_make_client(const struct js_call *call);
struct js_value js_make_socket(const struct js_call *call);
struct js_value js_check_fetch(const struct js_call *call);
struct js_value js_check_http(const struct js_call *call);
struct js_value js_check_connect(const struct js_call *call);
struct js_value js_check_lookup(const struct js_call *call);
struct js_value js_check_datagram(const struct js_call *call);
