/* tasks.h: the strings and lists in a task's result, which its job holds by itself. */
#include "async/tasks.h"

#include "storage/list_fields.h"

#include <string.h>

#define OWN_TEXT (1U << 31)

static uint32_t size_at(const uint8_t *text) {
    uint32_t size;
    memcpy(&size, text, sizeof size);
    return size;
}

static bool append(memory *memory, task_job *job, const void *bytes, size_t size) {
    return !size ||
           (job->texts.count + size < OWN_TEXT && bytes_append(memory, &job->texts, bytes, size));
}

static bool append_text(memory *memory, task_job *job, const char *text, uint32_t size) {
    return append(memory, job, &size, sizeof size) && append(memory, job, text, size);
}

bool task_job_set_text(memory *memory, task_job *job, uint32_t *cell, const char *text,
                       uint32_t size) {
    const size_t at = job->texts.count;
    if (!append_text(memory, job, text, size)) return false;
    *cell = OWN_TEXT | (uint32_t)at;
    return true;
}

bool task_job_add_element(memory *memory, task_job *job, const field *list, double number,
                          const char *text, uint32_t size) {
    if (!(list->kind.type == NEAP_STRING ? append_text(memory, job, text, size)
                                         : append(memory, job, &number, sizeof number)))
        return false;
    const uint32_t at = *(const uint32_t *)(job->result + list->offset) & ~OWN_TEXT;
    const uint32_t total = (uint32_t)(job->texts.count - at - sizeof total);
    memcpy(job->texts.items + at, &total, sizeof total);
    return true;
}

static bool copy_list(store *store, task_job *job, const field *field, uint32_t *cell) {
    const list *list = field_list(field, cell);
    bool copied = task_job_set_text(&store->memory, job, cell, NULL, 0);
    for (size_t i = 0; copied && i < list->count; i++) {
        const double number = value_load(list->type, list->items + i * list->size);
        size_t length = 0;
        const char *text = list->type == NEAP_STRING
                               ? strings_text(&store->strings, (neap_string)number, &length)
                               : NULL;
        copied = task_job_add_element(&store->memory, job, field, number, text, (uint32_t)length);
    }
    return copied;
}

bool task_job_set_record(store *store, task_job *job, const uint8_t *record) {
    const schema *schema = job->target.task->result;
    memcpy(job->result, record, schema->size);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        uint32_t *cells = (void *)(job->result + f->offset);
        if (f->element && !copy_list(store, job, f, cells)) return FAIL_MEMORY(&store->error);
        for (uint32_t i = 0; f->type == NEAP_STRING && i < f->count; i++) {
            size_t length;
            const char *text = strings_text(&store->strings, cells[i], &length);
            if (!task_job_set_text(&store->memory, job, &cells[i], text, (uint32_t)length))
                return FAIL_MEMORY(&store->error);
        }
    }
    return true;
}

static bool intern(store *store, const uint8_t *text, neap_string *cell) {
    return strings_intern(&store->memory, &store->strings, (const char *)text + sizeof(uint32_t),
                          size_at(text), cell) ||
           FAIL_MEMORY(&store->error);
}

static bool make_list(store *store, const field *field, const uint8_t *text, neap_list *cell) {
    const uint8_t *at = text + sizeof(uint32_t);
    const uint8_t *end = at + size_at(text);
    const bool has_strings = field->kind.type == NEAP_STRING;
    *cell = 0;
    for (uint32_t i = 0; at < end; i++) {
        void *to = field_splice(field, cell, (list_edit){i, 0, 1}, &store->error);
        double number;
        if (!to || (has_strings && !intern(store, at, to))) return false;
        if (!has_strings) value_store(field->kind.type, to, *(double *)memcpy(&number, at, 8));
        at += has_strings ? sizeof(uint32_t) + size_at(at) : sizeof number;
    }
    field_freeze(field, cell, 1);
    return true;
}

const uint8_t *tasks_record(tasks *tasks, const task_job *job) {
    store *store = tasks->store;
    const schema *schema = job->target.task->result;
    if (!job->texts.count) return job->result;
    tasks->record.count = 0;
    uint8_t *record = bytes_append(&store->memory, &tasks->record, job->result, schema->size);
    if (!record) return FAIL_MEMORY_NULL(&store->error);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        for (uint32_t i = 0; (f->type == NEAP_STRING || f->element) && i < f->count; i++) {
            uint32_t *cell = (uint32_t *)(record + f->offset) + i;
            if (!(*cell & OWN_TEXT)) continue;
            const uint8_t *text = job->texts.items + (*cell & ~OWN_TEXT);
            if (!(f->element ? make_list(store, f, text, cell) : intern(store, text, cell)))
                return NULL;
        }
    return record;
}
