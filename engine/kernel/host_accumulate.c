/* The host table's calls for accumulation. */
#include "kernel/host.h"

/* The accumulation of one of the kernel's lookups. If there is none, or the row is out of order,
 * the system fails. */
static const accumulation *find(context *context, uint32_t row, uint32_t lookup) {
    const run *run = context->run;
    if (!host_in_list(context, row, "lookups", lookup, run->binding.lookups.count)) return NULL;
    const bound *listed = &run->binding.lookups.items[lookup];
    if (!bound_folds(listed) || row >= context->slice.count) {
        host_check(context, row,
                   FAIL(&context->error, "neap_accumulate takes a row of the batch, and a lookup "
                                         "listed as NEAP_SUM, NEAP_MIN or NEAP_MAX"));
        return NULL;
    }
    const accumulation *found =
        &run->accumulations.items[accumulations_find(&run->accumulations, listed->field)];
    accumulation_log *log = found->logs.items[context->thread];
    if (context->slice.first + row >= log->last_row) {
        log->last_row = context->slice.first + row;
        return found;
    }
    host_check(context, row,
               FAIL(&context->error,
                    "the kernel accumulates into %s.%s out of row order; do that in one loop",
                    listed->schema->name, listed->field->name));
    return NULL;
}

void host_accumulate(const neap_batch *batch, uint32_t row, uint32_t lookup, neap_entity entity,
                     double value) {
    context *context = host_context(batch);
    const accumulation *into = find(context, row, lookup);
    if (!into || (is_placeholder(entity) && !into->field->schema->grid &&
                  !host_check(context, row, context_check_lookup(context, entity))))
        return;
    host_check(
        context, row,
        accumulation_record(&context->structure->store, into, context->thread, entity, value) ||
            FAIL_MEMORY(&context->error));
}
