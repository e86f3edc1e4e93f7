/* What reaches a name through a string, and what shapes the file's own classes. */
#include <string.h>

#include "contract/lint/python/models/api.h"

enum action {
    OWN_MODULE,
    MODULE,
    GETATTR, /* `detail` is the name */
    SETATTR,
    NAMESPACE,
    LOCALS,
    GLOBALS,
    BUILTINS,
    CLASS,
    SUPER,
    METHOD_KIND,
};

/* clang-format off */
static const struct api rows[] = {
    {"builtins", "__main__", OWN_MODULE, 0, API_ATTRIBUTE},
    {"sys.modules", "get __getitem__", MODULE, 0, 0, "0"},
    {"builtins", "getattr", GETATTR, 0, 0, "0", "1"},
    {"inspect", "getattr_static", GETATTR, 0, 0, "0", "1"},
    {"*", "__getattribute__", GETATTR, 0, 0, "self", "0"},
    {"builtins", "setattr", SETATTR, 0, API_UNIONS, "0", "1"},
    {"*", "__dict__", NAMESPACE, 0, API_ATTRIBUTE, "self"},
    {"*", "__self__", BUILTINS, 0, API_ATTRIBUTE, "self"},
    {"*", "f_globals", GLOBALS, 0, API_ATTRIBUTE},
    {"*", "__class__", CLASS, 0, API_ATTRIBUTE, "self"},
    {"builtins", "type", CLASS, 0, API_NOESCAPE, "0"},
    {"builtins", "vars locals", LOCALS, 0, 0, "0"},
    {"builtins", "globals", GLOBALS},
    {"builtins", "super", SUPER},
    {"builtins functools", "staticmethod classmethod property cached_property", METHOD_KIND, 0,
     API_UNIONS, "0"},
};
/* clang-format on */

static const struct value *frame_value(struct analysis *a, struct py_frame *frame)
{
    return py_new(a, (struct value){VALUE_FRAME, .frame = frame});
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *first = call->first;
    const struct value *value;
    switch (call->api->action) {
    case MODULE:
        if (first->kind == VALUE_LIBRARY && symbol_is(first->library->name, "__name__"))
            return frame_value(a, &a->globals);
        a->sensitive_uses++;
        return is_whole_text(first) ? py_import(a, first->text.start) : NULL;
    case GETATTR:
        value = py_getattr(a, first, call->second);
        return value == &py_unknown ? py_join(a, value, py_argument(call, "2")) : value;
    case SETATTR:
        py_setattr(a, first, call->second, or_unknown(py_argument(call, "2")));
        return NULL;
    case LOCALS:
        value = call->arguments->count == 0 ? frame_value(a, a->frame) : first;
        return py_pair(a, VALUE_NAMESPACE, NULL, value);
    case NAMESPACE:
        return py_pair(a, VALUE_NAMESPACE, NULL, first);
    case GLOBALS:
        return py_pair(a, VALUE_NAMESPACE, NULL, frame_value(a, &a->globals));
    case BUILTINS:
        return first->kind == VALUE_LIBRARY && first->library->parent == a->root ? &a->root->value
                                                                                 : NULL;
    case CLASS:
        return first->kind == VALUE_INSTANCE ? first->instance->user_class : NULL;
    case SUPER: {
        const struct value *self = or_unknown(a->frame->self);
        bool has_class = self->kind == VALUE_CLASS ||
                         (self->kind == VALUE_INSTANCE && self->instance->user_class);
        return has_class && a->frame->owner ? py_pair(a, VALUE_SUPER, a->frame->owner, self) : NULL;
    }
    case METHOD_KIND:
        if (first->kind == VALUE_FUNCTION)
            first->function->method_kind =
                strcmp(call->callee->member, "staticmethod") == 0  ? METHOD_STATIC
                : strcmp(call->callee->member, "classmethod") == 0 ? METHOD_CLASS
                                                                   : METHOD_PROPERTY;
        return first;
    default:
        return frame_value(a, &a->globals);
    }
}

const struct api_table py_reflection_apis = {rows, LEN(rows), act};
