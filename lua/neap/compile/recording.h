/* Recording commands in place: see recording.lua. */

#define RECORDS static inline __attribute__((always_inline))

RECORDS bool has_room(const recorder *to) {
    return __builtin_expect(to->commands && to->commands->count < to->commands->capacity, 1);
}

/* A processor may hold a load back until earlier stores have their addresses, so these first read
 * all that they need. */

RECORDS void append_command(const recorder *to, size_t row, uint64_t entity, uint64_t data) {
    const size_t count = to->commands->count;
    /* Member by member, as a whole command would be put together on the stack first. */
    command *made = (command *)to->commands->items + count;
    command_prefetch(made);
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
    void *values = (uint8_t *)to->values->items + at;
    append_command(to, row, entity, at);
    to->values->count = at + (size + 7) / 8 * 8;
    return values;
}

RECORDS bool can_spawn(const recorder *to, size_t row) {
    return has_room(to) &&
           __builtin_expect(to->staged[0] < to->staged[1] && *to->spawns < to->most_spawns &&
                                !(to->calls[row] >> to->call_bits),
                            1);
}

/* Where a member of the next spawn goes. */
RECORDS void *staged_member(const recorder *to, size_t member, size_t size) {
    return (uint8_t *)to->columns[member].items + *to->staged * size;
}

RECORDS neap_entity append_spawn(const recorder *to, size_t row) {
    const size_t at = *to->staged, spawns = *to->spawns;
    const uint64_t call = to->calls[row];
    append_command(to, row, 1, at);
    *to->staged = at + 1;
    *to->spawns = spawns + 1;
    to->calls[row] = call + 1;
    return to->placeholder + (row << to->call_bits) + call;
}
