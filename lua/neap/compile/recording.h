/* Recording commands in place: see recording.lua. */

#define RECORDS static inline __attribute__((always_inline))

RECORDS bool has_room(const recorder *to) {
    return __builtin_expect(to->commands && to->commands->count < to->commands->capacity, 1);
}

RECORDS void append_command(const recorder *to, size_t row, uint64_t entity, uint64_t data) {
    const size_t count = to->commands->count;
    /* Member by member, as a whole command would be put together on the stack first. */
    command *made = (command *)to->commands->items + count;
    const uint64_t head = to->head + row;
    __builtin_memcpy(made, &head, sizeof head);
    made->entity = entity;
    made->data = data;
    /* A body that is jumped out of must leave only whole commands. */
    __atomic_signal_fence(__ATOMIC_RELEASE);
    to->commands->count = count + 1;
}

RECORDS bool has_room_for(const recorder *to, size_t size) {
    return has_room(to) &&
           __builtin_expect(to->values->count + size + 8 <= to->values->capacity, 1);
}

/* Returns where the command's values go. */
RECORDS void *append_values(const recorder *to, size_t row, neap_entity entity, size_t size) {
    const size_t at = to->values->count;
    to->values->count = at + (size + 7) / 8 * 8;
    append_command(to, row, entity, at);
    return (uint8_t *)to->values->items + at;
}

RECORDS bool can_spawn(const recorder *to, size_t row) {
    return has_room(to) &&
           __builtin_expect(to->staged[0] < to->staged[1] && *to->spawns < to->most_spawns &&
                                !(to->calls[row] >> to->call_bits),
                            1);
}

/* Its values go in row `at` of the staging. */
RECORDS neap_entity append_spawn(const recorder *to, size_t row, size_t at) {
    const neap_entity placeholder = to->placeholder + (row << to->call_bits) + to->calls[row]++;
    ++*to->spawns;
    *to->staged = at + 1;
    append_command(to, row, 1, at);
    return placeholder;
}

#define STAGE(to, column, at, value)                                                               \
    __builtin_memcpy((uint8_t *)(to).columns[column].items + (at) * sizeof(value), value,          \
                     sizeof(value))
