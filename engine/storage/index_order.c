#include "storage/index_order.h"

int keys_compare_values(const key_order *order, const double *a, const double *b, uint32_t parts) {
    for (uint32_t i = 0; i < parts; i++) {
        if (keys_same_part(a[i], b[i])) continue;
        /* Only a sorted index shows the order of its keys. */
        if (order->index->fields[i]->type != NEAP_STRING || !order->index->sorted)
            return a[i] < b[i] || isnan(b[i]) ? -1 : 1;
        /* Two handles can read alike: an unknown one reads as "". */
        const int by_text =
            strings_compare(&order->store->strings, (neap_string)a[i], (neap_string)b[i]);
        if (by_text) return by_text;
    }
    return 0;
}

int keys_compare(const store *store, const search_index *index, const entry *a, const entry *b) {
    return keys_compare_values(&(key_order){store, index, NULL}, a->values, b->values,
                               index->part_count);
}

int keys_order(const key_order *order, uint32_t a, uint32_t b) {
    const index_buckets *buckets = order->buckets;
    const int by_key =
        keys_compare_values(order, buckets_entry(buckets, a)->values,
                            buckets_entry(buckets, b)->values, order->index->part_count);
    if (by_key) return by_key;
    const table_row *places = buckets->placed ? buckets->places.items : NULL;
    if (places && places[a].table != places[b].table)
        return table_compare(order->store, places[a].table, places[b].table);
    const uint32_t row_a = places ? places[a].row : buckets->rows.items[a];
    const uint32_t row_b = places ? places[b].row : buckets->rows.items[b];
    return row_a != row_b ? (row_a > row_b) - (row_a < row_b) : (a > b) - (a < b);
}

int keys_against(const key_order *order, uint32_t number, key_bound bound) {
    return keys_compare_values(order, buckets_entry(order->buckets, number)->values, bound.key,
                               bound.parts);
}

int keys_compare_numbers(const void *a, const void *b, void *order) {
    return keys_order(order, *(const uint32_t *)a, *(const uint32_t *)b);
}
