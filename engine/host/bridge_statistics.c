#include "host/bridge_statistics.h"

#include "host/vm.h"
#include "tick/frequencies.h"

#include <math.h>

static bool measure_by_sum(const population *rows, neap_bridge_statistic statistic, totals *found,
                           double *result) {
    if (!population_total(rows, TOTAL_SUM, 0, found)) return false;
    *result = statistic == NEAP_BRIDGE_SUM ? found->sum : found->sum / found->count;
    if (statistic != NEAP_BRIDGE_SD) return true;
    if (!population_total(rows, TOTAL_SQUARES, *result, found)) return false;
    *result = sqrt(found->sum / (found->count - 1));
    return true;
}

static double by_order(const frequencies *values, neap_bridge_statistic statistic, double given) {
    return statistic == NEAP_BRIDGE_COUNT_BY   ? frequencies_count(values, given)
           : statistic == NEAP_BRIDGE_QUANTILE ? frequencies_quantile(values, given)
                                               : frequencies_gini(values);
}

static bool measure_by_order(const population *rows, const neap_bridge_measure *measure,
                             totals *range) {
    const neap_bridge_statistic statistic = measure->statistic;
    const bool is_enum = rows->field->type == NEAP_ENUM;
    if (!population_total(rows, is_enum ? TOTAL_COUNT : TOTAL_RANGE, 0, range)) return false;
    /* The last bin takes whatever a kernel has left past an enum's values. */
    if (is_enum) range->least = 0, range->most = rows->field->value_count;
    const bool is_extreme = statistic == NEAP_BRIDGE_MIN || statistic == NEAP_BRIDGE_MAX;
    frequencies values = {0};
    const bool done =
        is_extreme || range->has_nan || !range->count || frequencies_find(rows, range, &values);
    for (double *at = measure->numbers; at < measure->numbers + measure->count; at++)
        *at = range->has_nan                 ? NAN
              : statistic == NEAP_BRIDGE_MIN ? range->least
              : statistic == NEAP_BRIDGE_MAX ? range->most
              : values.count                 ? by_order(&values, statistic, *at)
                                             : 0;
    VECTOR_FREE(&rows->store->memory, &values);
    return done;
}

static bool measure_rows(const population *rows, const neap_bridge_measure *measure,
                         totals *found) {
    switch (measure->statistic) {
    case NEAP_BRIDGE_COUNT: {
        const bool done = population_total(rows, TOTAL_COUNT, 0, found);
        *measure->numbers = found->count;
        return done;
    }
    case NEAP_BRIDGE_SUM:
    case NEAP_BRIDGE_MEAN:
    case NEAP_BRIDGE_SD: return measure_by_sum(rows, measure->statistic, found, measure->numbers);
    default: return measure_by_order(rows, measure, found);
    }
}

double neap_bridge_take_measure(neap_bridge *bridge, const neap_bridge_measure *measure) {
    lua_vm *vm = vm_of(bridge);
    const schema *schema = measure->schema < 0 ? NULL : vm_schema(vm, measure->schema);
    const grid *grid = schema ? schema->grid : NULL;
    population rows = {.store = vm_store(vm),
                       .field =
                           schema && measure->field >= 0 ? &schema->fields[measure->field] : NULL};
    arena arena = {.memory = &rows.store->memory};
    conditions where;
    totals found;
    const bool done = where_parse(rows.store, &arena, measure->where, grid, &where) &&
                      population_open(&rows, measure->query, grid, &where) &&
                      measure_rows(&rows, measure, &found);
    population_close(&rows);
    arena_free(&arena);
    return done ? found.count : -1;
}
