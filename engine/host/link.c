#include "host/link.h"

#include "storage/value.h"

const uint8_t *link_values(lua_link *link, const bundle *bundle, const double *numbers) {
    if (!VECTOR_RESERVE(&link_store(link)->memory, &link->values, bundle->size + 1)) {
        (void)FAIL_MEMORY(link->error);
        return NULL;
    }
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const field *field = m->field;
        uint8_t *to = link->values.items + m->offset;
        value_store(field->type, to, *numbers++);
        for (uint32_t i = 1; i < field->count; i++)
            value_store(field->type, to + (size_t)i * type_size(field->type), *numbers++);
    }
    return link->values.items;
}

double *link_numbers(const field *field, const uint8_t *from, double *numbers) {
    for (uint32_t i = 0; i < field->count; i++, from += type_size(field->type))
        *numbers++ = value_load(field->type, from);
    return numbers;
}

void link_record_numbers(const schema *schema, const uint8_t *record, double *numbers) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        numbers = link_numbers(f, record + f->offset, numbers);
}

void link_release(lua_link *link) {
    memory *memory = &link_store(link)->memory;
    VECTOR_FREE(memory, &link->values);
    VECTOR_FREE(memory, &link->bundles);
    for (uint32_t i = 0; i < LOOP_DEPTH_LIMIT; i++) VECTOR_FREE(memory, &link->loops[i].listed);
}
