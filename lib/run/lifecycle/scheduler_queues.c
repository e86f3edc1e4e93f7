/* Where a document waits: in its tenant's queue, or behind the others that name its session. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "run/lifecycle/scheduler_state.h"

static int compare_queues(const void *a, const void *b)
{
    return strcmp(((const struct task_queue *)a)->tenant_id,
                  ((const struct task_queue *)b)->tenant_id);
}

struct task_queue *task_queue_for(struct scheduler *scheduler, const struct policy *policy,
                                  const json_t *doc)
{
    const char *id = doc_is(doc, "contract") ? doc_text(doc, "tenant_id") : NULL;
    const struct tenant *tenant = id ? policy_tenant(policy, id) : NULL;
    if (!tenant || !tenant->max_concurrent)
        return &scheduler->common_queue;
    const size_t id_size = strlen(id) + 1;
    struct task_queue *queue = must_malloc(sizeof *queue + id_size);
    *queue = (struct task_queue){memcpy(queue + 1, id, id_size),
                                 .max_concurrent = tenant->max_concurrent};
    struct task_queue *const *found =
        (struct task_queue *const *)tsearch(queue, &scheduler->tenant_queues, compare_queues);
    if (!found)
        out_of_memory();
    if (*found != queue)
        free(queue);
    return *found;
}

size_t task_serialize(struct task *task)
{
    struct source_item *item = task->item;
    if (!item->doc)
        return sizeof *item;
    struct buf text = {0};
    buf_add(&text, item->place, strlen(item->place) + 1);
    doc_add_line(&text, item->doc);
    task->text = must_realloc(text.data, text.len + 1);
    task->sent_after_ms = item->sent_after_ms;
    task->item = NULL;
    json_decref(item->doc);
    free(item);
    return text.len;
}

void task_restore(struct task *task)
{
    const size_t place_size = strlen(task->text) + 1;
    struct source_item *item = task->item = must_malloc(sizeof *item);
    *item = (struct source_item){.sent_after_ms = task->sent_after_ms};
    memcpy(item->place, task->text, place_size);
    item->doc = doc_parse(bytes_of(task->text + place_size), 1, &item->err);
    free(task->text);
}

void task_enqueue(struct scheduler *scheduler, struct task *task)
{
    struct task_queue *queue = task->queue;
    struct task **place = &queue->first;
    if (!queue->first) {
        queue->next = scheduler->busy_queues;
        scheduler->busy_queues = queue;
    } else if (queue->last->position < task->position) {
        place = &queue->last->next;
    }
    while (*place && (*place)->position < task->position)
        place = &(*place)->next;
    task->next = *place;
    *place = task;
    if (!task->next)
        queue->last = task;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct session_line *)a)->key.text,
                  ((const struct session_line *)b)->key.text);
}

struct session_line *session_line_new(const json_t *doc)
{
    const char *name = doc_text(doc, "session") ?: doc_text(doc, "from_session");
    const char *tenant_id = doc_text(doc, "tenant_id");
    if (!name || !tenant_id || !doc_is(doc, "contract"))
        return NULL;
    struct session_line *line = must_malloc(sizeof *line);
    *line = (struct session_line){session_named(NULL, tenant_id, name).key};
    return line;
}

bool session_line_is_taken(const struct scheduler *scheduler, const struct session_line *line)
{
    return tfind(line, &scheduler->session_lines, compare_lines) != NULL;
}

bool task_join_line(struct scheduler *scheduler, struct task *task, struct session_line *line)
{
    struct session_line *const *found =
        (struct session_line *const *)tsearch(line, &scheduler->session_lines, compare_lines);
    if (!found)
        out_of_memory();
    task->line = *found;
    if (task->line == line)
        return false;
    free(line);
    *(task->line->first ? &task->line->last->next : &task->line->first) = task;
    task->line->last = task;
    return true;
}

void task_leave_line(struct task *task)
{
    struct session_line *line = task->line;
    task->line = NULL;
    if (line && line->first) {
        struct task *next = line->first;
        line->first = next->next;
        task_enqueue(task->scheduler, next);
    } else if (line) {
        tdelete(line, &task->scheduler->session_lines, compare_lines);
        free(line);
    }
}
