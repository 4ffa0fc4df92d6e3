/* Where a key is in the hash table of a captured table's keys, or else an empty place, which holds
 * a NaN. image.lua lays the table out, with the same hash. */
static inline double search_keys(const double *keys, size_t size, double key) {
    const uint64_t bits = bits_of(key + 0.0);
    uint64_t hash = (bits ^ bits >> 32) * DRAW_STEP;
    hash = (hash ^ hash >> 32) * DRAW_STEP;
    size_t at = (hash >> 32) * size >> 32;
    while (keys[at] != key && keys[at] == keys[at]) at = at + 1 == size ? 0 : at + 1;
    return (double)(int64_t)at;
}
