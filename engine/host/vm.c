#include "host/vm.h"

#include "storage/value.h"

const uint8_t *vm_values(lua_vm *vm, const bundle *bundle, const double *numbers) {
    if (!VECTOR_RESERVE(&vm_store(vm)->memory, &vm->values, bundle->size + 1))
        return FAIL_MEMORY_NULL(vm->error);
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const field *field = m->field;
        uint8_t *to = vm->values.items + m->offset;
        value_store(field->type, to, *numbers++);
        for (uint32_t i = 1; i < field->count; i++)
            value_store(field->type, to + (size_t)i * type_size(field->type), *numbers++);
    }
    return vm->values.items;
}

double *vm_numbers(const field *field, const uint8_t *from, double *numbers) {
    for (uint32_t i = 0; i < field->count; i++, from += type_size(field->type))
        *numbers++ = value_load(field->type, from);
    return numbers;
}

void vm_record_numbers(const schema *schema, const uint8_t *record, double *numbers) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        numbers = vm_numbers(f, record + f->offset, numbers);
}

void vm_release(lua_vm *vm) {
    memory *memory = &vm_store(vm)->memory;
    VECTOR_FREE(memory, &vm->values);
    VECTOR_FREE(memory, &vm->bundles);
    for (uint32_t i = 0; i < LOOP_DEPTH_LIMIT; i++) {
        VECTOR_FREE(memory, &vm->loops[i].listed);
        VECTOR_FREE(memory, &vm->loops[i].sparse);
        VECTOR_FREE(memory, &vm->loops[i].mask);
        VECTOR_FREE(memory, &vm->loops[i].picks);
    }
}

/* Looking once for a slice is far cheaper than Lua's looking at each read. */
bool vm_may_hold_odd_nan(lua_vm *vm, const neap_cursor *cursor, span slice) {
    void *const *column = cursor->columns;
    for (uint32_t i = 0; i < cursor->term_count; i++) {
        const schema *schema = vm_schema(vm, cursor->terms[i].schema);
        const span rows = schema->shared ? (span){.count = 1} : slice;
        for (uint32_t f = 0; schema->raw && *column && f < schema->field_count; f++) {
            const field *field = &schema->fields[f];
            const uintptr_t values = (uintptr_t)column[1 + f] + (size_t)rows.begin * field->size;
            if (!field->is_array && values_hold_odd_nan(field->type, (const void *)values,
                                                        rows.count, vm_store(vm)->avx2))
                return true;
        }
        column += 1 + schema->field_count;
    }
    return false;
}
