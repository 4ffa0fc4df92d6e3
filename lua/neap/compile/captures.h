/* Where a key is among the ascending keys of a captured table, or their count if it is not there.
 */
static inline double search_keys(const double *keys, size_t count, double key) {
    size_t low = 0;
    for (size_t size = count; size > 1; size -= size / 2)
        low += keys[low + size / 2] <= key ? size / 2 : 0;
    return (double)(int64_t)(count && keys[low] == key ? low : count);
}
