/* All the tables, by owner. */
#include "contract/lint/python/api.h"

#include <pthread.h>
#include <string.h>

static const struct api_table *const tables[] = {
    &py_danger_apis,     &py_file_apis,     &py_network_apis,   &py_path_apis,
    &py_url_apis,        &py_text_apis,     &py_container_apis, &py_object_apis,
    &py_reflection_apis, &py_callback_apis, &py_test_apis,
};

/* Made once, and only read from then on. */
static struct arena arena;
static struct symbols owners;
static struct {
    struct apis *items; /* by the index of the owner's symbol */
    size_t count;
} rows;

static void add_row(const struct api *row)
{
    for (const char *words = row->owners; *words;) {
        struct bytes name = next_word(&words);
        struct symbol *owner = symbol_intern(&owners, name);
        for (const char *dot; (dot = memrchr(name.data, '.', name.len));) {
            name.len = (size_t)(dot - name.data);
            symbol_intern(&owners, name);
        }
        while (rows.count < owners.by_index.count)
            ARENA_PUSH(&arena, &rows, (struct apis){0});
        ARENA_PUSH(&arena, &rows.items[owner->index], row);
    }
}

static void add_all_rows(void)
{
    symbols_init(&owners, &arena);
    for (size_t i = 0; i < LEN(tables); i++)
        for (size_t j = 0; j < tables[i]->count; j++)
            add_row(&tables[i]->rows[j]);
}

const struct symbols *py_owners(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_all_rows);
    return &owners;
}

struct apis py_rows_of(struct bytes name)
{
    const struct symbol *owner = symbol_find(py_owners(), name);
    return owner ? rows.items[owner->index] : (struct apis){0};
}

/* An action may read each of its strings, and the same long one can be given again and again. */
static bool can_afford(struct analysis *a, const struct library_call *call)
{
    size_t len = text_of(call->self).start.len;
    for (size_t i = 0; i < call->arguments->count; i++)
        len += text_of(call->arguments->items[i].value).start.len;
    return py_spend_on_text(a, len) || (call->api->traits & API_DANGEROUS);
}

const struct value *py_act(struct analysis *a, const struct library_call *call)
{
    if (!can_afford(a, call))
        return &py_unknown;
    size_t i = 0;
    while ((uintptr_t)call->api - (uintptr_t)tables[i]->rows >=
           tables[i]->count * sizeof *call->api)
        i++;
    return or_unknown(tables[i]->act(a, call));
}
