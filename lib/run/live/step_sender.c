#include "run/live/step_sender.h"

#include <string.h>

enum part {
    PART_REMOVALS,
    PART_FILES,
    PART_INPUTS,
    PART_HOME_FILES,
    PART_INTERPRETER,
    PART_ARGS,
    PART_ENV,
    PART_ENTRYPOINT,
    PART_CODE,
    PART_STANDARD_INPUT,
    PART_COUNT,
};

/* What follows a form feed is compiled only when a step needs it. */
static const char python_driver[] =
#include "inside_live.py.inc"
    "\f"
#include "inside_live_display.py.inc"
    ;

static const char javascript_driver[] =
#include "inside_live_syntax.js.inc"
    "\n"
#include "inside_live.js.inc"
    ;

static const char shell_driver[] =
#include "inside_live.sh.inc"
    ;

struct bytes step_driver_source(enum step_language language)
{
    static const char *const sources[STEP_COMMAND] = {python_driver, javascript_driver,
                                                      shell_driver};
    return bytes_of(sources[language]);
}

bool step_program_check(const struct step_program *program, struct error *err)
{
    const struct strings *const lists[] = {&program->interpreter, &program->args, &program->env};
    for (size_t i = 0; i < LEN(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (strlen(lists[i]->items[j]) > FRAME_PAYLOAD_MAX)
                return fail(err, REASON_BAD_INPUT,
                            "an argument or a variable is longer than %d bytes" FIX_MARK
                            "pass it in a file",
                            FRAME_PAYLOAD_MAX);
    return true;
}

static void put_later(struct step_sender *sender, enum step_frame_type type, unsigned channel,
                      struct bytes text)
{
    sender->rest = text;
    sender->rest_type = type;
    sender->rest_channel = channel;
}

/* Each of these three returns whether its part has the sender's item. */
static bool put_file(struct step_sender *sender, struct link *link, const struct files *files)
{
    if (sender->item >= files->count)
        return false;
    const struct file *file = &files->items[sender->item];
    const struct timespec time = file_stamp_time(&file->stamp);
    const struct bytes content = file->kind == FILE_DIR ? (struct bytes){0} : file->content;
    const struct wire_file head = {file_mode(file, sender->part == PART_INPUTS),
                                   (int64_t)content.len,
                                   file->kind,
                                   file->stamp.is_set,
                                   time.tv_sec,
                                   time.tv_nsec};
    step_put(link, STEP_FRAME_FILE, sender->part == PART_HOME_FILES ? PLACE_HOME : PLACE_WORKSPACE,
             NUMBERS(&head), bytes_of(file->path));
    put_later(sender, STEP_FRAME_CONTENT, 0, content);
    return true;
}

static bool put_string(const struct step_sender *sender, struct link *link,
                       enum step_frame_type type, unsigned channel, const struct strings *list)
{
    if (sender->item < list->count)
        step_put_text(link, type, channel, bytes_of(list->items[sender->item]));
    return sender->item < list->count;
}

static bool put_item(struct step_sender *sender, struct link *link)
{
    const struct step_program *program = sender->program;
    switch (sender->part) {
    case PART_REMOVALS:
        return put_string(sender, link, STEP_FRAME_REMOVAL, 0, &program->removals);
    case PART_FILES:
        return put_file(sender, link, &program->files);
    case PART_INPUTS:
        return put_file(sender, link, &program->inputs);
    case PART_HOME_FILES:
        return put_file(sender, link, &program->home_files);
    case PART_INTERPRETER:
        return put_string(sender, link, STEP_FRAME_FIELD, FIELD_INTERPRETER_WORD,
                          &program->interpreter);
    case PART_ARGS:
        return put_string(sender, link, STEP_FRAME_FIELD, FIELD_ARGUMENT, &program->args);
    case PART_ENV:
        return put_string(sender, link, STEP_FRAME_FIELD, FIELD_VARIABLE, &program->env);
    case PART_ENTRYPOINT:
        if (program->entrypoint)
            step_put_text(link, STEP_FRAME_FIELD, FIELD_ENTRYPOINT, bytes_of(program->entrypoint));
        return false;
    case PART_CODE:
        put_later(sender, STEP_FRAME_FIELD, FIELD_CODE, program->code);
        return false;
    default:
        put_later(sender, STEP_FRAME_FIELD, FIELD_STANDARD_INPUT, program->standard_input);
        return false;
    }
}

bool step_sender_put_next(struct step_sender *sender, struct link *link)
{
    struct bytes *rest = &sender->rest;
    if (rest->len > 0) {
        const size_t len = MIN(rest->len, FRAME_CHUNK_BYTES);
        step_put_text(link, sender->rest_type, sender->rest_channel,
                      (struct bytes){rest->data, len});
        *rest = (struct bytes){rest->data + len, rest->len - len};
    } else if (sender->part == PART_COUNT) {
        return false;
    } else if (put_item(sender, link)) {
        sender->item++;
    } else {
        sender->part++;
        sender->item = 0;
    }
    return true;
}
