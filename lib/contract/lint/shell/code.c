/* Commands that run code, or other commands. */
#include <string.h>

#include "contract/lint/shell/programs.h"
#include "core/base/text.h"

static void check_eval(struct sh_call *call)
{
    script_block(call->script, SHELL_EVAL, call->at, call->name);
}

static void check_enable(struct sh_call *call)
{
    if (sh_option(call, "f"))
        script_block(call->script, SHELL_NATIVE, call->at, call->name);
}

static bool is_all_unknown(const char *code)
{
    return !partial_is_whole(code) && !code[strspn(code, HOLE " \t\n")];
}

/* False if nothing of the code is known. */
static bool check_holes(const struct sh_call *call, const char *code)
{
    if (is_all_unknown(code))
        script_block(call->script, SHELL_COMPUTED_CODE, call->at, call->name);
    else if (!partial_is_whole(code))
        script_warn(call->script, SHELL_SPLICED_CODE, call->at, call->name);
    return !is_all_unknown(code);
}

/* Findings get their true place where the code stands in the script just as it runs. */
static struct sh_source locate(const struct shell *shell, struct sh_word code)
{
    const struct script *script = &shell->script;
    for (uint32_t at = code.at; at <= code.at + 1 && at < script->len; at++)
        if (starts_with(script->text + at, code.text))
            return (struct sh_source){code.text, at, true, shell->depth};
    return (struct sh_source){code.text, code.at, false, shell->depth};
}

static bool can_afford(const struct sh_call *call, size_t cost)
{
    bool can = script_spend(call->script, cost);
    if (!can)
        script_block(call->script, SHELL_TOO_COMPLEX, call->at, "this much nested code");
    return can;
}

static bool can_read(const struct sh_call *call, const char *code)
{
    return can_afford(call, NODE_COST + 2 * strlen(code)) && check_holes(call, code);
}

static void walk_code(const struct sh_call *call, struct sh_word code, const char *arguments)
{
    struct shell *shell = call->shell;
    if (!can_read(call, code.text))
        return;
    struct sh_subshell subshell = sh_enter_subshell(shell);
    sh_set(shell, "@", arguments);
    sh_walk_source(shell, locate(shell, code));
    sh_leave_subshell(shell, subshell);
}

/* Where the code comes from, for an interpreter whose first operand is a file or is missing. */
static struct sh_input code_input(const struct sh_call *call)
{
    const char *path = call->operands.count > 0 ? call->operands.items[0].text : "-";
    if (strcmp(path, PROCESS_PATH) == 0)
        return (struct sh_input){INPUT_PIPE, {HOLE}};
    if (is_listed("- /dev/stdin /dev/fd/0 /proc/self/fd/0", bytes_of(path)))
        return call->shell->input;
    checker_depends_on(call->script->checker, partial_known(path));
    return (struct sh_input){INPUT_FILE, {HOLE}};
}

static void check_shell_input(const struct sh_call *call, struct sh_input input)
{
    struct shell *shell = call->shell;
    if (input.kind == INPUT_PIPE)
        script_block(call->script, SHELL_PIPED_CODE, call->at, call->name);
    if (input.kind != INPUT_TEXT)
        return;
    const struct sh_input outer = shell->input;
    shell->input = (struct sh_input){INPUT_FILE, {HOLE}};
    walk_code(call, input.text, HOLE);
    shell->input = outer;
}

static void check_source(struct sh_call *call)
{
    if (call->operands.count == 0)
        return;
    if (!partial_is_whole(call->operands.items[0].text))
        script_warn(call->script, SHELL_COMPUTED_SOURCE, call->at, call->name);
    call->shell->has_sourced = true;
    check_shell_input(call, code_input(call));
}

static void check_trap(struct sh_call *call)
{
    if (call->operands.count < 2)
        return;
    struct sh_word code = call->operands.items[0];
    if (is_all_unknown(code.text)) /* a script may put back a trap that it saved */
        script_warn(call->script, SHELL_COMPUTED_CODE, call->at, call->name);
    else if (can_read(call, code.text))
        sh_defer_source(call->shell, locate(call->shell, code));
}

static void check_shell(struct sh_call *call)
{
    struct shell *shell = call->shell;
    if (!sh_option(call, "c"))
        check_shell_input(call, sh_option(call, "s") ? shell->input : code_input(call));
    else if (call->operands.count > 0)
        walk_code(call, call->operands.items[0],
                  sh_join(shell, sh_words_after(call->operands, 2), ELEMENT_SEP));
}

/* Code in another language is not read, but it has to be there to read. */
static void check_interpreter(struct sh_call *call)
{
    const struct sh_word *code = sh_option(call, call->program->code);
    /* What follows a module's name is the module's. */
    if (sh_option(call, "m") && is_listed(call->program->valued, bytes_of("m")))
        return;
    if (code) {
        check_holes(call, code->text);
        return;
    }
    if (sh_option(call, "V version help check"))
        return;
    struct sh_input input = code_input(call);
    if (input.kind == INPUT_PIPE && (!*input.text.text || *input.text.text == *HOLE))
        script_block(call->script, SHELL_PIPED_CODE, call->at, call->name);
    else if (input.kind != INPUT_FILE)
        can_read(call, input.text.text);
}

static void check_perl(struct sh_call *call)
{
    check_interpreter(call);
    if (sh_option(call, "i") && sh_option(call, call->program->code))
        sh_check_writer(call);
}

static bool is_assignment(const char *word)
{
    return word[strcspn(word, "=/")] == '=' || strcmp(word, "-") == 0;
}

static struct sh_subshell enter_directory(struct shell *shell, const char *directory)
{
    const struct sh_subshell subshell = sh_enter_subshell(shell);
    sh_set(shell, "PWD", partial_resolve(&shell->script, sh_get(shell, "PWD"), directory));
    return subshell;
}

void sh_check_wrapper(struct sh_call *call)
{
    const struct sh_word *code = sh_option(call, call->program->code);
    if (code) {
        walk_code(call, *code, HOLE);
        return;
    }
    struct sh_words words = sh_words_after(call->operands, call->program->skipped);
    for (; words.count > 0 && is_assignment(words.items[0].text); sh_shift(&words))
        if (starts_with(words.items[0].text, "LD_PRELOAD=") && !ends_with(words.items[0].text, "="))
            script_block(call->script, SHELL_NATIVE, call->at, call->name);
    const struct sh_word *directory = sh_option(call, call->program->chdir);
    if (words.count > 0 && directory) {
        const struct sh_subshell subshell = enter_directory(call->shell, directory->text);
        call->output = sh_run(call->shell, words);
        sh_leave_subshell(call->shell, subshell);
    } else if (words.count > 0) {
        call->output = sh_run(call->shell, words);
    }
}

/* Its -c comes after the file. */
static void check_flock(struct sh_call *call)
{
    const struct sh_word *operands = call->operands.items;
    if (call->operands.count == 3 && is_listed("-c --command", bytes_of(operands[1].text)))
        walk_code(call, operands[2], HOLE);
    else
        sh_check_wrapper(call);
}

static const char *with_item(struct script *script, const char *text, const char *mark,
                             const char *item)
{
    AUTO_BUF struct buf made = {0};
    const char *rest = text;
    for (const char *at; (at = strstr(rest, mark)); rest = at + strlen(mark)) {
        if (!script_spend(script, (size_t)(at - rest) + strlen(item) + 1))
            return HOLE;
        buf_add(&made, rest, (size_t)(at - rest));
        buf_add_text(&made, item);
    }
    if (rest == text)
        return text;
    buf_add_text(&made, rest);
    return script_spend(script, made.len) ? arena_strndup(&script->arena, buf_text(&made), made.len)
                                          : HOLE;
}

/* Runs `words` with `item` in place of each `mark`, or after them if there is no mark. */
static void run_with_item(const struct sh_call *call, struct sh_words words, const char *mark,
                          const char *item)
{
    struct shell *shell = call->shell;
    if (words.count == 0 || !can_afford(call, words.count * NODE_COST))
        return;
    AUTO_BUF struct buf fields = {0};
    for (size_t i = 0; i < words.count; i++) {
        struct sh_word word = words.items[i];
        if (mark)
            word.text = with_item(&shell->script, word.text, mark, item);
        buf_add(&fields, &word, sizeof word);
    }
    if (!mark)
        buf_add(&fields, &(struct sh_word){item, call->at}, sizeof(struct sh_word));
    const struct sh_input outer = shell->input;
    shell->input = (struct sh_input){INPUT_FILE, {HOLE}};
    sh_run(shell, sh_words_in(&fields));
    shell->input = outer;
}

static void check_xargs(struct sh_call *call)
{
    const struct sh_word *mark = sh_option(call, "I i replace");
    const char *item = call->shell->input.text.text;
    if (sh_option(call, "a arg-file") || !*item || strnlen(item, PARTIAL_MAX) == PARTIAL_MAX ||
        strpbrk(item, " \t\n"))
        item = HOLE;
    run_with_item(call, call->operands, !mark ? NULL : *mark->text ? mark->text : "{}", item);
}

static size_t count_until(struct sh_words words, const char *enders)
{
    size_t count = 0;
    while (count < words.count && !is_listed(enders, bytes_of(words.items[count].text)))
        count++;
    return count;
}

static void check_actions(struct sh_call *call, struct sh_word root, struct sh_words words)
{
    static const char actions[] = "-delete -exec -execdir -ok -okdir";
    struct shell *shell = call->shell;
    struct sh_word found = {partial_resolve(&shell->script, root.text, "*"), root.at};
    while ((words = sh_words_after(words, count_until(words, actions))).count) {
        const char *action = sh_shift(&words).text;
        bool is_delete = strcmp(action, "-delete") == 0;
        struct sh_words command = {words.items, is_delete ? 0 : count_until(words, "; +")};
        if (is_delete) {
            sh_check_write(call, SHELL_REMOVE, found);
        } else if (ends_with(action, "dir")) { /* it runs beside the file, at any depth */
            const struct sh_subshell subshell =
                enter_directory(shell, partial_add(&shell->script, root.text, "/" HOLE));
            run_with_item(call, command, "{}", "./*");
            sh_leave_subshell(shell, subshell);
        } else {
            run_with_item(call, command, "{}", found.text);
        }
        words = sh_words_after(words, command.count);
    }
}

static void check_find(struct sh_call *call)
{
    struct sh_words words = call->arguments;
    while (words.count > 0 && is_listed("-H -L -P", bytes_of(words.items[0].text)))
        sh_shift(&words);
    size_t roots = 0;
    while (roots < words.count && !strchr("-(!", *words.items[roots].text))
        roots++;
    if (roots == 0)
        check_actions(call, (struct sh_word){".", call->at}, words);
    for (size_t i = 0; i < roots && can_afford(call, (words.count - roots) * NODE_COST); i++)
        check_actions(call, words.items[i], sh_words_after(words, roots));
}

const struct sh_program sh_code_programs[] = {
    {"eval", check_eval},
    {"enable", check_enable},
    {"source .", check_source, .is_ordered = true},
    {"trap", check_trap, .is_ordered = true, .is_silent = true},
    {"sh bash dash ash ksh zsh", check_shell, "o O rcfile init-file", .unless = "n version help",
     .is_ordered = true, .has_plus_options = true},
    {"python python2 python3 pypy pypy3", check_interpreter, "m W X", .code = "c",
     .is_ordered = true},
    {"node nodejs", check_interpreter,
     "C r conditions env-file experimental-loader import input-type loader require",
     .code = "e p eval print", .is_ordered = true},
    {"perl", check_perl, "I", .code = "e E", .attached = "C F i m M x", .is_ordered = true},
    {"ruby", check_perl, "C E I r", .code = "e", .attached = "F i x", .is_ordered = true},
    {"php", check_interpreter, "c d t", .code = "r R", .is_ordered = true},
    {"lua Rscript", check_interpreter, "l", .code = "e", .is_ordered = true},

    /* Commands that run another. */
    {"builtin nohup setsid busybox", sh_check_wrapper, .is_ordered = true},
    {"sudo doas", sh_check_wrapper, "C D g h p r R t T u U chdir group prompt user",
     .chdir = "D chdir", .is_ordered = true},
    {"env", sh_check_wrapper, "a u C argv0 unset chdir", .chdir = "C chdir",
     .code = "S split-string", .is_ordered = true},
    {"nice ionice", sh_check_wrapper, "c n adjustment class classdata", .is_ordered = true},
    {"stdbuf", sh_check_wrapper, "e i o error input output", .is_ordered = true},
    {"time", sh_check_wrapper, "f format", "o output", .is_ordered = true},
    {"watch", sh_check_wrapper, "n q equexit interval", .is_ordered = true},
    {"timeout", sh_check_wrapper, "k s kill-after signal", .skipped = 1, .is_ordered = true},
    {"flock", check_flock, "E w conflict-exit-code timeout wait", .skipped = 1, .is_ordered = true},
    {"taskset", sh_check_wrapper, .skipped = 1, .is_ordered = true},
    {"su", sh_check_wrapper, "g G s w group shell supp-group", .code = "c command", .skipped = 1},
    {"xargs", check_xargs,
     "a d E I L n P s arg-file delimiter max-args max-chars max-procs process-slot-var",
     .attached = "e i l", .is_ordered = true},
    {"find", check_find, .is_ordered = true},
    {0},
};
