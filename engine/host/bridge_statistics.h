/* The bridge for built-in metrics, between ticks; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef enum neap_bridge_statistic {
    NEAP_BRIDGE_COUNT,
    NEAP_BRIDGE_COUNT_BY,
    NEAP_BRIDGE_SUM,
    NEAP_BRIDGE_MEAN,
    NEAP_BRIDGE_SD,
    NEAP_BRIDGE_MIN,
    NEAP_BRIDGE_MAX,
    NEAP_BRIDGE_QUANTILE,
    NEAP_BRIDGE_GINI
} neap_bridge_statistic;

typedef struct neap_bridge_measure {
    neap_bridge_statistic statistic;
    void *query;    /* NULL for the cells of `schema` */
    int32_t schema; /* an id, or -1 to count a query's rows */
    int32_t field;  /* an index, or -1 to count */
    const char *const *where;
    /* The values to count, or the shares of the quantiles, each of which is replaced by its result.
     * Other statistics have one result. */
    double *numbers;
    uint32_t count;
} neap_bridge_measure;

/* Returns how many rows were measured, or -1. */
double neap_bridge_take_measure(neap_bridge *bridge, const neap_bridge_measure *measure);

#pragma GCC visibility pop
