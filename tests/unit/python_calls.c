/* Prints what the Python parser finds, for tests/lint/python/differential.py.
 * For each path on stdin, one line: "ok" and LINE:NAME for each call, or "refused" and why. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/python/syntax/ast.h"

struct call {
    uint32_t offset;
    const char *name;
};

struct calls {
    struct call *items;
    size_t count;
};

static void find_calls(struct arena *arena, const struct ast *node, struct calls *calls)
{
    const char *name = "";
    for (const struct ast *child = node->first; child; child = child->next) {
        if (node->kind == AST_CHAIN && child->kind == AST_CALL)
            ARENA_PUSH(arena, calls, (struct call){node->offset, name});
        name = child->kind == AST_NAME || child->kind == AST_ATTRIBUTE ? child->name->text : "";
        if (child->kind == AST_CHAIN) {
            const struct ast *last = child->first;
            while (last->next)
                last = last->next;
            name = last->kind == AST_ATTRIBUTE ? last->name->text : "";
        }
        find_calls(arena, child, calls);
    }
}

static int by_offset(const void *left, const void *right)
{
    uint32_t a = ((const struct call *)left)->offset;
    uint32_t b = ((const struct call *)right)->offset;
    return (a > b) - (a < b);
}

static void print_calls(struct bytes source)
{
    CLEANUP(py_module_free) struct py_module module = {0};
    struct py_position position = FIRST_POSITION;
    struct calls calls = {0};
    if (!py_parse(source, &module)) {
        py_seek(&position, buf_text(&module.text), module.error.offset);
        printf("refused %u:%u %s\n", position.line, position.column, module.error.what);
        return;
    }
    find_calls(&module.arena, module.body, &calls);
    if (calls.items)
        qsort(calls.items, calls.count, sizeof *calls.items, by_offset);
    printf("ok");
    for (size_t i = 0; calls.items && i < calls.count; i++) {
        py_seek(&position, buf_text(&module.text), calls.items[i].offset);
        printf(" %u:%s", position.line, calls.items[i].name);
    }
    printf("\n");
}

static bool read_file(const char *path, struct buf *content)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    for (size_t len; (len = fread(buf_reserve(content, BUFSIZ), 1, BUFSIZ, file)) > 0;)
        buf_resize(content, content->len + len);
    bool is_read = !ferror(file);
    return fclose(file) == 0 && is_read;
}

int main(void)
{
    AUTO_FREE char *path = NULL;
    for (size_t size = 0; getline(&path, &size, stdin) > 0;) {
        AUTO_BUF struct buf source = {0};
        path[strcspn(path, "\n")] = '\0';
        if (!read_file(path, &source)) {
            perror(path);
            return EXIT_FAILURE;
        }
        print_calls(buf_bytes(&source));
        if (fflush(stdout) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
