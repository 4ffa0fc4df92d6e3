/* A compiled body's tables on the heap. The keys from 1 up to a table's length are in an array,
 * whose last value is not nil. Any other is in a hash table of pairs, where a key stays once it is
 * nil. */

enum {
    ARRAY,
    LENGTH,
    ARRAY_CAPACITY,
    PAIRS,
    PAIR_COUNT,
    PAIR_CAPACITY, /* 0, or a power of two */
    TABLE_CELLS,
    FIRST_VALUES = 8
};

static inline size_t table_part(const heap *heap, double table, int part) {
    return whole(heap->cells[whole(table) + part]);
}

static inline value *value_at(const heap *heap, size_t offset) {
    return (value *)(heap->cells + offset);
}

static inline double table_new(heap *heap) {
    const size_t table = heap_take(heap, TABLE_CELLS);
    for (int i = 0; table && i < TABLE_CELLS; i++) heap->cells[table + i] = 0;
    return (double)(int64_t)table;
}

static inline double table_length(const heap *heap, double table) {
    return heap->cells[whole(table) + LENGTH];
}

static inline bool table_has_in_array(const heap *heap, double table, value key) {
    return key.tag == TAG_NUMBER && key.data >= 1 && key.data <= table_length(heap, table) &&
           key.data == (double)(int64_t)key.data;
}

/* The pair with the key, or else the empty one where it belongs. The table must have pairs. */
static __attribute__((unused)) size_t table_probe(const heap *heap, double table, value key) {
    const size_t mask = table_part(heap, table, PAIR_CAPACITY) - 1;
    const double positive_zero = key.data + 0.0;
    uint64_t bits;
    __builtin_memcpy(&bits, &positive_zero, sizeof bits);
    const bool is_text = key.tag == TAG_STRING && key.data < 0;
    if (is_text) bits = text_hash(string_text(heap, key.data));
    for (size_t at = neap_mix(bits) & mask;; at = (at + 1) & mask) {
        const size_t pair = table_part(heap, table, PAIRS) + at * 4;
        const value held = *value_at(heap, pair);
        if (held.tag == 0 ||
            (held.tag == key.tag &&
             (is_text ? string_equal(heap, held.data, key.data) : held.data == key.data)))
            return pair;
    }
}

/* The offset of the key's value, or of the heap's nil. */
static inline double table_find(const heap *heap, double table, value key) {
    if (table_has_in_array(heap, table, key))
        return heap->cells[whole(table) + ARRAY] + (key.data - 1) * 2;
    if (!table_part(heap, table, PAIR_COUNT)) return 0;
    const size_t pair = table_probe(heap, table, key);
    return heap->cells[pair] == 0 ? 0 : (double)(int64_t)(pair + 2);
}

static inline value table_get(const heap *heap, double table, value key) {
    return *value_at(heap, whole(table_find(heap, table, key)));
}

static __attribute__((unused)) bool table_rehash(heap *heap, double table) {
    const size_t old = table_part(heap, table, PAIRS), had = table_part(heap, table, PAIR_CAPACITY);
    const size_t capacity = had ? had * 2 : FIRST_VALUES, pairs = heap_take(heap, capacity * 4);
    if (!pairs) return false;
    for (size_t i = 0; i < capacity; i++) heap->cells[pairs + i * 4] = 0;
    heap->cells[whole(table) + PAIRS] = (double)pairs;
    heap->cells[whole(table) + PAIR_CAPACITY] = (double)capacity;
    for (size_t pair = old; pair < old + had * 4; pair += 4)
        if (heap->cells[pair] != 0)
            __builtin_memcpy(heap->cells + table_probe(heap, table, *value_at(heap, pair)),
                             heap->cells + pair, 2 * sizeof(value));
    return true;
}

static __attribute__((unused)) void table_set_pair(heap *heap, double table, value key,
                                                   value item) {
    size_t offset = whole(table_find(heap, table, key));
    if (!offset && item.tag == TAG_NIL) return;
    if (!offset) {
        if (table_part(heap, table, PAIR_COUNT) * 4 >= table_part(heap, table, PAIR_CAPACITY) * 3 &&
            !table_rehash(heap, table))
            return;
        offset = table_probe(heap, table, key) + 2;
        *value_at(heap, offset - 2) = (value){key.tag, key.data + 0.0};
        heap->cells[whole(table) + PAIR_COUNT]++;
    }
    *value_at(heap, offset) = item;
}

static inline void table_append(heap *heap, double table, value item) {
    const size_t length = table_part(heap, table, LENGTH);
    if (length == table_part(heap, table, ARRAY_CAPACITY)) {
        const size_t capacity = length ? length * 2 : FIRST_VALUES,
                     array = heap_take(heap, capacity * 2);
        if (!array) return;
        if (length)
            __builtin_memcpy(heap->cells + array, heap->cells + table_part(heap, table, ARRAY),
                             length * sizeof(value));
        heap->cells[whole(table) + ARRAY] = (double)(int64_t)array;
        heap->cells[whole(table) + ARRAY_CAPACITY] = (double)(int64_t)capacity;
    }
    *value_at(heap, table_part(heap, table, ARRAY) + length * 2) = item;
    heap->cells[whole(table) + LENGTH]++;
}

/* Moves to the array the pairs whose keys now follow it. */
static __attribute__((unused)) void table_gather(heap *heap, double table) {
    while (!heap->failed) {
        const value key = {TAG_NUMBER, table_length(heap, table) + 1};
        const value item = table_get(heap, table, key);
        if (item.tag == TAG_NIL) return;
        table_set_pair(heap, table, key, (value){TAG_NIL, 0});
        table_append(heap, table, item);
    }
}

static inline double table_set(heap *heap, double table, value key, value item) {
    if (table_has_in_array(heap, table, key)) {
        value *array = value_at(heap, table_part(heap, table, ARRAY));
        double *length = &heap->cells[whole(table) + LENGTH];
        array[whole(key.data) - 1] = item;
        while (item.tag == TAG_NIL && *length > 0 && array[whole(*length) - 1].tag == TAG_NIL)
            --*length;
    } else if (key.tag == TAG_NUMBER && key.data == table_length(heap, table) + 1 &&
               item.tag != TAG_NIL) {
        table_append(heap, table, item);
        if (table_part(heap, table, PAIR_COUNT)) table_gather(heap, table);
    } else {
        table_set_pair(heap, table, key, item);
    }
    return 0;
}

static inline void table_copy_item(heap *heap, double table, double from, double to) {
    table_set(heap, table, (value){TAG_NUMBER, to},
              table_get(heap, table, (value){TAG_NUMBER, from}));
}

/* For these two, `at` is a whole number. */
static __attribute__((unused)) double table_insert(heap *heap, double table, double at,
                                                   value item) {
    for (int64_t i = (int64_t)table_length(heap, table) + 1; (double)i > at && !heap->failed; i--)
        table_copy_item(heap, table, (double)(i - 1), (double)i);
    return heap->failed ? 0 : table_set(heap, table, (value){TAG_NUMBER, at}, item);
}

static __attribute__((unused)) double table_remove(heap *heap, double table, double at) {
    const int64_t length = (int64_t)table_length(heap, table);
    if (!(at >= 1 && at <= (double)length)) return 0;
    for (int64_t i = (int64_t)at; i < length; i++)
        table_copy_item(heap, table, (double)(i + 1), (double)i);
    return table_set(heap, table, (value){TAG_NUMBER, (double)length}, (value){TAG_NIL, 0});
}

/* The order of `pairs`: numbers, and then strings by their bytes. */
static inline bool key_precedes(const heap *heap, value a, value b) {
    if (a.tag != b.tag) return a.tag < b.tag;
    return a.tag == TAG_NUMBER ? a.data < b.data : string_compare(heap, a.data, b.data) < 0;
}

/* A Shell sort, which needs no memory. */
static __attribute__((unused)) void keys_sort(const heap *heap, value *keys, size_t count) {
    for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11)
        for (size_t i = gap; i < count; i++) {
            const value key = keys[i];
            size_t at = i;
            for (; at >= gap && key_precedes(heap, key, keys[at - gap]); at -= gap)
                keys[at] = keys[at - gap];
            keys[at] = key;
        }
}

/* A new list of the table's keys, in order. */
static __attribute__((unused)) double table_keys(heap *heap, double table) {
    const double keys = table_new(heap);
    for (size_t i = 1; !heap->failed && i <= table_part(heap, table, LENGTH); i++)
        if (table_get(heap, table, (value){TAG_NUMBER, (double)i}).tag != TAG_NIL)
            table_append(heap, keys, (value){TAG_NUMBER, (double)i});
    for (size_t i = 0; !heap->failed && i < table_part(heap, table, PAIR_CAPACITY); i++) {
        const value *pair = value_at(heap, table_part(heap, table, PAIRS) + i * 4);
        if (pair->tag > TAG_TRUE && pair[1].tag != TAG_NIL) table_append(heap, keys, *pair);
    }
    if (!heap->failed && table_part(heap, table, PAIR_COUNT))
        keys_sort(heap, value_at(heap, table_part(heap, keys, ARRAY)),
                  table_part(heap, keys, LENGTH));
    return keys;
}

/* The place in that list, after `at`, of the next key that still has a value; or past its end. */
static inline double table_next(const heap *heap, double table, double keys, double at) {
    while (++at <= table_length(heap, keys) &&
           table_get(heap, table, table_get(heap, keys, (value){TAG_NUMBER, at})).tag == TAG_NIL)
        continue;
    return at;
}
