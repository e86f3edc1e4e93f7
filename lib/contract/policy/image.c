#include "contract/policy/image.h"

#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/path.h"
#include "core/base/text.h"

/* As a container runtime reads it: python:3 is docker.io/library/python:3. */
static const char *full_name(struct pool *pool, const char *image)
{
    const char *slash = strchr(image, '/');
    if (!slash)
        return pool_printf(pool, "docker.io/library/%s", image);
    bool has_host = image + strcspn(image, ".:") < slash || starts_with(image, "localhost/");
    return has_host ? image : pool_printf(pool, "docker.io/%s", image);
}

bool image_is_approved(struct pool *pool, const struct kubernetes_policy *policy, const char *image)
{
    const struct strings *registries = &policy->registries;
    const char *name = full_name(pool, image);
    for (size_t i = 0; i < registries->count; i++)
        if (starts_with(name, pool_printf(pool, "%s/", registries->items[i])))
            return true;
    return registries->count == 0;
}

bool read_image(const struct reader *reader, const struct node *node, struct runtime *runtime)
{
    const struct node given = node_get(node, "image_command");
    struct strings *command = &runtime->image_command;
    struct error *err = reader->err;
    if (!read_text(FIELD(node, "image"), &runtime->image, err) ||
        !read_strings(&given, reader->pool, command, err))
        return false;
    if (runtime->image && !is_word(runtime->image, "-_.:/@"))
        return fail_at(FIELD(node, "image"), err, REASON_BAD_INPUT,
                       "expected an image such as python:3.12-slim, but found \"%.80s\"",
                       runtime->image);
    if (node_is_set(&given) && strcmp(runtime->language, LANGUAGE_COMMAND) == 0)
        return fail_at(&given, err, REASON_BAD_INPUT, "a command runs as it is, so it takes none");
    if (node_is_set(&given))
        return (command->count > 0 && *command->items[0]) ||
               fail_at(&given, err, REASON_BAD_INPUT, "give the interpreter, as [ruby]");

    /* A directory of this host means nothing in an image, whose PATH has to find the name. */
    strings_add_all(reader->pool, command, &runtime->command);
    if (command->count > 0)
        command->items[0] = path_basename(command->items[0]);
    return true;
}
