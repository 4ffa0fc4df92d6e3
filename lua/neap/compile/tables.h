/* A compiled body's tables on the heap. The keys from 1 up to a table's length are in an array,
 * whose last value is not nil. Any other is in a hash table of pairs, where a key stays once it is
 * nil.
 *
 * `#` of a list with holes depends on the size that LuaJIT has given its own array part. So for a
 * table that the body measures, the sizes of LuaJIT's two parts are followed too. */

enum {
    ARRAY,
    LENGTH,
    ARRAY_CAPACITY,
    PAIRS,
    PAIR_COUNT,
    PAIR_CAPACITY, /* 0, or a power of two */
    WALK,          /* the keys that calls of `next` are going through, or 0 */
    WALK_AT,
    LUA_ARRAY, /* LuaJIT's array part has the keys from 0 up to below this */
    LUA_NODES, /* the size of its hash part */
    LUA_FREE,  /* how much of that is free; -1 if the sizes are not followed */
    HAS_HOLES, /* or has had */
    TABLE_CELLS,
    FIRST_VALUES = 8,
    LUA_ARRAY_BITS = 27
};

static inline size_t table_part(const heap *heap, double table, int part) {
    return whole(heap->cells[whole(table) + part]);
}

static inline value *value_at(const heap *heap, size_t offset) {
    return (value *)(heap->cells + offset);
}

static inline double table_new(heap *heap, double lua_array, double lua_nodes) {
    const size_t table = heap_take(heap, TABLE_CELLS);
    for (int i = 0; table && i < TABLE_CELLS; i++) heap->cells[table + i] = 0;
    if (!table) return 0;
    heap->cells[table + LUA_ARRAY] = lua_array;
    heap->cells[table + LUA_NODES] = heap->cells[table + LUA_FREE] = lua_nodes;
    return (double)(int64_t)table;
}

static inline double table_length(const heap *heap, double table) {
    return heap->cells[whole(table) + LENGTH];
}

static inline value *table_items(const heap *heap, double table) {
    return value_at(heap, table_part(heap, table, ARRAY));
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

/* ---- LuaJIT's sizes ---- */

static inline bool is_index(value key, double end) {
    return key.tag == TAG_NUMBER && among(key.data, 0, end - 1);
}

static inline bool is_metatable_key(value key) {
    return key.tag == TAG_TRUE && key.data == 0;
}

/* A hash part for so many keys. */
static inline double lua_nodes_for(double keys) {
    return keys <= 0   ? 0
           : keys <= 2 ? 2
                       : (double)(2ULL << (63 - __builtin_clzll(whole(keys) - 1)));
}

/* `counts[b]` is of the indexes that need an array up to 2^(b + 1), and no smaller one. */
static inline void count_key(size_t *counts, value key) {
    if (is_index(key, (1 << LUA_ARRAY_BITS) + 1))
        counts[key.data <= 2 ? 0 : 63 - __builtin_clzll(whole(key.data) - 1)]++;
}

/* The sizes that LuaJIT chooses when it has no room for a new key: the largest array part that is
 * over a quarter full and has a key in its upper half, and a hash part for the rest. */
static __attribute__((noinline, unused)) void lua_resize(heap *heap, double table, value key) {
    size_t counts[LUA_ARRAY_BITS] = {0}, total = 1, in_array = 0;
    double *cells = heap->cells + whole(table);
    count_key(counts, key);
    const size_t dense = cells[HAS_HOLES] ? 0 : whole(cells[LENGTH]);
    for (size_t bits = 0, done = 0; done < dense && bits < LUA_ARRAY_BITS;
         done = (size_t)2 << bits++)
        counts[bits] += (dense < (size_t)2 << bits ? dense : (size_t)2 << bits) - done;
    total += dense;
    for (size_t i = dense; i < whole(cells[LENGTH]); i++) {
        if (table_items(heap, table)[i].tag == TAG_NIL) continue;
        count_key(counts, (value){TAG_NUMBER, (double)(int64_t)(i + 1)});
        total++;
    }
    for (size_t i = 0; i < whole(cells[PAIR_CAPACITY]); i++) {
        const value *pair = value_at(heap, whole(cells[PAIRS]) + i * 4);
        if (pair->tag == 0 || pair[1].tag == TAG_NIL || is_metatable_key(*pair)) continue;
        count_key(counts, *pair);
        total++;
    }
    cells[LUA_ARRAY] = 0;
    for (size_t bits = 0, sum = 0; (size_t)1 << bits < total * 2 && bits < LUA_ARRAY_BITS; bits++) {
        sum += counts[bits];
        if (!counts[bits] || sum * 2 <= (size_t)1 << bits) continue;
        cells[LUA_ARRAY] = (2 << bits) + 1;
        in_array = sum;
    }
    const double in_nodes = (double)(total - in_array);
    cells[LUA_NODES] = lua_nodes_for(in_nodes);
    cells[LUA_FREE] = cells[LUA_NODES] - in_nodes + !is_index(key, cells[LUA_ARRAY]);
}

/* Before a store. A key that is removed is taken to free its node. */
static __attribute__((noinline, unused)) void lua_store(heap *heap, double table, value key,
                                                        bool has) {
    double *cells = heap->cells + whole(table);
    const bool had = table_get(heap, table, key).tag != TAG_NIL;
    if (had != has && is_index(key, 0x1p31) && key.data >= 1 && key.data != cells[LENGTH] + has)
        cells[HAS_HOLES] = 1;
    if (is_index(key, cells[LUA_ARRAY]) || is_metatable_key(key)) return;
    if (!had && !cells[LUA_FREE]) lua_resize(heap, table, key);
    if (!is_index(key, cells[LUA_ARRAY])) cells[LUA_FREE] += had - has;
}

/* For the results of a call at the end of a constructor, whose last key is one less than `end`. */
static inline void lua_reserve(heap *heap, double table, double end) {
    double *size = &heap->cells[whole(table) + LUA_ARRAY];
    if (end > *size) *size = end + 1;
}

static inline bool table_has(const heap *heap, double table, double index) {
    return table_get(heap, table, (value){TAG_NUMBER, index}).tag != TAG_NIL;
}

/* LuaJIT bisects its array part if that ends with a nil, and else looks beyond it by doubling. */
static __attribute__((noinline, unused)) double lua_border(const heap *heap, double table) {
    double low = 0, high = heap->cells[whole(table) + LUA_ARRAY] - 1;
    if (high <= 0 || table_has(heap, table, high)) {
        low = high < 0 ? 0 : high;
        for (high = low + 1; table_has(heap, table, high); high *= 2) low = high;
    }
    while (high - low > 1) {
        const double middle = __builtin_floor((low + high) / 2);
        *(table_has(heap, table, middle) ? &low : &high) = middle;
    }
    return low;
}

/* Lua's `#`. */
static inline double table_border(const heap *heap, double table) {
    return heap->cells[whole(table) + HAS_HOLES] ? lua_border(heap, table)
                                                 : table_length(heap, table);
}

/* ---- Changing a table ---- */

static inline double table_set(heap *heap, double table, value key, value item) {
    const double *cells = heap->cells + whole(table);
    if (cells[LUA_FREE] >= 0 &&
        !(item.tag != TAG_NIL && key.data <= cells[LENGTH] + 1 && is_index(key, cells[LUA_ARRAY])))
        lua_store(heap, table, key, item.tag != TAG_NIL);
    if (table_has_in_array(heap, table, key)) {
        value *array = table_items(heap, table);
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
    for (int64_t i = (int64_t)table_border(heap, table) + 1; (double)i > at && !heap->failed; i--)
        table_copy_item(heap, table, (double)(i - 1), (double)i);
    return heap->failed ? 0 : table_set(heap, table, (value){TAG_NUMBER, at}, item);
}

static __attribute__((unused)) double table_remove(heap *heap, double table, double at) {
    const int64_t length = (int64_t)table_border(heap, table);
    if (!(at >= 1 && at <= (double)length)) return 0;
    for (int64_t i = (int64_t)at; i < length; i++)
        table_copy_item(heap, table, (double)(i + 1), (double)i);
    return table_set(heap, table, (value){TAG_NUMBER, (double)length}, (value){TAG_NIL, 0});
}

/* It keeps its metatable, and LuaJIT's sizes. */
static __attribute__((unused)) void table_clear(heap *heap, double table) {
    double *cells = heap->cells + whole(table);
    for (size_t i = 0; i < whole(cells[PAIR_CAPACITY]); i++) {
        value *pair = value_at(heap, whole(cells[PAIRS]) + i * 4);
        if (!is_metatable_key(*pair)) pair[1] = (value){TAG_NIL, 0};
    }
    cells[LENGTH] = cells[HAS_HOLES] = 0;
    cells[LUA_FREE] = cells[LUA_NODES];
}

/* ---- Going through a table ---- */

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
    const double keys = table_new(heap, 0, -1);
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

/* The offset of the key that `next` gives, or of the heap's nil. As in code/order.lua, a call with
 * the key that the last one gave goes on through the same list of keys. */
static __attribute__((unused)) double table_after(heap *heap, double table, value key) {
    const size_t walk = whole(table) + WALK, walk_at = whole(table) + WALK_AT;
    double keys = key.tag == TAG_NIL ? 0 : heap->cells[walk], at = heap->cells[walk_at];
    const value last = keys ? table_items(heap, keys)[whole(at) - 1] : key;
    if (!keys || key_precedes(heap, last, key) || key_precedes(heap, key, last)) {
        keys = table_keys(heap, table);
        if (heap->failed) return 0;
        for (at = 0; at < table_length(heap, keys); at++)
            if (key_precedes(heap, key, table_items(heap, keys)[whole(at)])) break;
    }
    at = table_next(heap, table, keys, at);
    heap->cells[walk] = key.tag != TAG_NIL && at <= table_length(heap, keys) ? keys : 0;
    heap->cells[walk_at] = at;
    return table_find(heap, keys, (value){TAG_NUMBER, at});
}
