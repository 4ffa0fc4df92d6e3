#include "kernel/run.h"

#include "base/critical_section.h"
#include "storage/value.h"

#include <stdio.h>

static void keep_first(run *run, uint32_t row, neap_entity entity, failure_kind kind,
                       neap_status status, const char *message) {
    critical_section_enter();
    os_mutex_lock(&run->failure_lock);
    if (run_failed_row(run) == NO_FAILURE || row < run->reported_row) {
        run->reported_row = row;
        run->failed_kind = kind;
        run->failed_entity = entity;
        run->failed_status = status;
        snprintf(run->failure, sizeof run->failure, "%s", message);
    }
    const uint32_t last = kind == FAILURE_HANG ? 0 : row;
    if (last < run_failed_row(run))
        atomic_store_explicit(&run->failed_row, last, memory_order_relaxed);
    os_mutex_unlock(&run->failure_lock);
    critical_section_leave();
}

void run_fail(run *run, uint32_t row, neap_entity entity, neap_status status, const char *message) {
    keep_first(run, row, entity, FAILURE_ERROR, status, message);
}

void run_fail_as(run *run, uint32_t row, neap_entity entity, failure_kind kind,
                 const char *message) {
    keep_first(run, row, entity, kind, NEAP_FAILED, message);
}

const reader *run_reader(const run *run, const schema *event) {
    for (uint32_t i = 0; i < run->reader_count; i++)
        if (run->readers[i].queue == event->queue) return &run->readers[i];
    return NULL;
}

uint32_t run_reduction(const run *run, const field *field) {
    uint32_t at = 0;
    while (at < run->reductions.count && run->reductions.items[at].field != field) at++;
    return at;
}

bool run_start_reductions(memory *memory, run *run, uint32_t rows) {
    const size_t blocks = rows / BLOCK_ROWS + 1;
    run->partials.count = 0;
    if (!VECTOR_RESERVE(memory, &run->partials, blocks * run->reductions.count)) return false;
    for (size_t block = 0; block < blocks; block++)
        VECTOR_EACH (reduction, &run->reductions)
            run->partials.items[run->partials.count++] = reduction_identity(reduction->how);
    return true;
}

void run_clear_reductions(run *run) {
    run->partials.count = 0;
    run_finish_reductions(run);
}

void run_finish_reductions(run *run) {
    for (size_t i = 0; i < run->reductions.count; i++) {
        const reduction *reduction = &run->reductions.items[i];
        double total = reduction_identity(reduction->how);
        for (size_t at = i; at < run->partials.count; at += run->reductions.count)
            total = reduction_fold(reduction->how, total, run->partials.items[at]);
        const field *field = reduction->field;
        value_store(field->type, field->schema->value + field->offset, total);
    }
}
