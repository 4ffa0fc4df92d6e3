#include "tick/condition.h"

#include "os/machine.h"
#include "storage/value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum comparison {
    EQUAL,
    UNEQUAL,
    ALSO_UNEQUAL,
    AT_MOST,
    AT_LEAST,
    LESS,
    GREATER,
    COMPARISONS
} comparison;

static const char *const spellings[COMPARISONS] = {"==", "~=", "!=", "<=", ">=", "<", ">"};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

static bool parse_value(store *store, const field *field, const char *word, double *value) {
    if (field->type == NEAP_ENUM) {
        uint16_t number = 0;
        const bool known = field_enum_value(field, word, &number, &store->error);
        *value = number;
        return known;
    }
    if (field->type == NEAP_BOOL) {
        *value = strcmp(word, "true") == 0;
        return *value != 0 || strcmp(word, "false") == 0 ||
               FAIL(&store->error, "\"%s\" is neither true nor false", word);
    }
    if (field->type == NEAP_ENTITY && strcmp(word, "nil") == 0) word = "0";
    char *end;
    *value = strtod(word, &end);
    if (field->type == NEAP_F32) *value = (float)*value;
    return (*word && !*end) ||
           FAIL(&store->error,
                "\"%s\" is not a number; to compare with anything that varies, use an `if`", word);
}

static double next_value(neap_type type, double from, double toward) {
    if (from == toward) return NAN;
    return type == NEAP_F32 ? nextafterf((float)from, (float)toward) : nextafter(from, toward);
}

/* As value_store saturates. */
static double nearest_value(neap_type type, double number) {
    uint64_t stored;
    value_store(type, &stored, number);
    return value_load(type, &stored);
}

static void set_range(condition *self, comparison how, double value) {
    const neap_type type = self->field->type;
    double low = how == LESS || how == AT_MOST ? -INFINITY : value;
    double high = how == GREATER || how == AT_LEAST ? INFINITY : value;
    if (how == LESS) high = next_value(type, value, -INFINITY);
    if (how == GREATER) low = next_value(type, value, INFINITY);
    if (type != NEAP_F32 && type != NEAP_F64) {
        const bool is_number = type_is_number(type);
        const double least = is_number ? nearest_value(type, -INFINITY) : 0;
        const double most = is_number           ? nearest_value(type, INFINITY)
                            : type == NEAP_BOOL ? 1
                            : type == NEAP_ENUM ? UINT16_MAX
                                                : 0x1p63;
        low = low < least ? least : ceil(low);
        high = high > most ? most : floor(high);
    }
    const bool is_empty = !(low <= high);
    self->low = is_empty ? 1 : low;
    self->high = is_empty ? 0 : type == NEAP_BOOL && high != 0 ? UINT8_MAX : high;
    self->is_negated = how == UNEQUAL || how == ALSO_UNEQUAL;
}

/* `text` without its quotes and the spaces after it. */
static const char *copy_word(arena *arena, const char *text) {
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ') length--;
    const bool quoted = length >= 2 && strchr("\"'", *text) && text[length - 1] == *text;
    char *word = arena_alloc(arena, length + 1);
    return word ? memcpy(word, text + quoted, length - (quoted ? 2 : 0)) : NULL;
}

/* Whatever is taken for a string by mistake would match nothing, with no error. */
static bool check_string(store *store, const char *text, const char *word) {
    if (*text == '"' || *text == '\'')
        return !strchr(word, *text) ||
               FAIL(&store->error, "the string must end at its second quote");
    if (schema_path(store, word, KIND_COMPONENT | KIND_GRID | KIND_RESOURCE))
        return FAIL(&store->error, "to compare with anything that varies, use an `if`");
    if (strcmp(word, "nil") == 0) return FAIL(&store->error, "compare with '', the empty string");
    return (*word && !strchr(word, ' ')) || FAIL(&store->error, "put the string in quotes");
}

static bool parse_test(store *store, arena *arena, const char *rest, condition *self) {
    const field *field = self->field;
    const bool is_ordered = field->type != NEAP_ENTITY && field->type != NEAP_STRING;
    if (field->is_array || field->element || field->type == NEAP_OBJECT)
        return FAIL(&store->error,
                    "it can test only a number, a bool, an enum, a string or an entity");
    if (!*rest) {
        self->word = "";
        set_range(self, UNEQUAL, 0);
        return field->type != NEAP_ENUM ||
               FAIL(&store->error, "compare the enum with a value, as in `== %s`", *field->values);
    }
    for (comparison how = EQUAL; how < COMPARISONS; how++) {
        const size_t length = strlen(spellings[how]);
        if (strncmp(rest, spellings[how], length) != 0) continue;
        if (!is_ordered && how > ALSO_UNEQUAL)
            return FAIL(&store->error, "strings and entities have no order; use == or ~=");
        rest = skip_spaces(rest + length);
        self->word = copy_word(arena, rest);
        if (!self->word) return FAIL_MEMORY(&store->error);
        double value = 0;
        if (field->type != NEAP_STRING && !parse_value(store, field, self->word, &value))
            return false;
        set_range(self, how, value);
        return field->type != NEAP_STRING || check_string(store, rest, self->word);
    }
    return FAIL(&store->error,
                "write it as the field alone, or with ==, ~=, <, <=, > or >= and a value");
}

static const field *find_field(store *store, const char *path, bool is_where) {
    const unsigned of_rows = KIND_COMPONENT | KIND_GRID;
    if (*path == '#') return FAIL_NULL(&store->error, "it can't test a length; use an `if`");
    if (is_where && !strchr(path, '.'))
        return FAIL_NULL(&store->error, "\"%s\" names no field; %s", path,
                         schema_find(store, path, KIND_COMPONENT)
                             ? "to test for a component, use with or without"
                             : "begin with one, as in \"Health.hp < 10\"");
    const field *other = schema_path(store, path, is_where ? KIND_RESOURCE : of_rows);
    if (!other) return schema_path(store, path, is_where ? of_rows : KIND_RESOURCE);
    return FAIL_NULL(&store->error, "%s is a %s, not a %s; test it under %s", other->schema->name,
                     schema_kind_name(other->schema->kind), is_where ? "component" : "resource",
                     is_where ? "when" : "where");
}

static bool parse(store *store, arena *arena, const char *text, bool is_where, condition *self) {
    const char *at = skip_spaces(text);
    const bool negated = strncmp(at, "not ", 4) == 0;
    if (negated) at = skip_spaces(at + 4);
    const size_t length = strcspn(at, " \t=~!<>");
    char path[NAME_LIMIT * 2 + 3];
    snprintf(path, sizeof path, "%.*s", (int)length, at);
    *self = (condition){.field = find_field(store, path, is_where)};
    if (!arena_text(arena, text, &self->text)) return FAIL_MEMORY(&store->error);
    if (self->field && parse_test(store, arena, skip_spaces(at + length), self)) {
        self->is_negated ^= negated;
        return true;
    }
    if (strstr(at, " and "))
        (void)FAIL(&store->error, "give a list of conditions, as in %s",
                   is_where ? "{ \"Team.side == red\", \"Health.hp < 10\" }"
                            : "{ \"Game.running\", \"Game.lives > 0\" }");
    else if (strstr(at, " or "))
        (void)FAIL(&store->error, "there is no `or`; use an `if` in the body");
    error_prefix(&store->error, "%s = \"%s\": ", is_where ? "where" : "when", text);
    return false;
}

/* `first` and `others` may each be NULL. */
static bool parse_all(store *store, arena *arena, const char *first, const char *const *others,
                      bool is_where, conditions *self) {
    size_t count = first != NULL, length = first ? strlen(first) + 1 : 0;
    for (const char *const *text = others; text && *text; text++, count++)
        length += strlen(*text) + sizeof " and ";
    *self = (conditions){0};
    if (!count) return true;
    char *joined = arena_alloc(arena, length);
    *self = (conditions){arena_alloc(arena, sizeof(condition) * count), 0, joined};
    if (!joined || !self->items) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++) {
        const char *text = first && !i ? first : others[i - (first != NULL)];
        joined = stpcpy(stpcpy(joined, i ? " and " : ""), text);
        if (!parse(store, arena, text, is_where, &self->items[self->count++])) return false;
    }
    return true;
}

bool conditions_parse(store *store, arena *arena, const neap_system_def *def,
                      conditions *conditions) {
    return parse_all(store, arena, def->when, def->when_all, false, conditions);
}

bool conditions_parse_where(store *store, arena *arena, const char *const *texts,
                            conditions *conditions) {
    return parse_all(store, arena, NULL, texts, true, conditions);
}

/* Written so that it vectorises. */
#define TEST_RANGE(type)                                                                           \
    for (size_t i = 0; i < count; i++)                                                             \
        passes[i] &= ((((const type *)values)[i] >= (type)low) &                                   \
                      (((const type *)values)[i] <= (type)high)) ^                                 \
                     is_negated;                                                                   \
    return

static inline __attribute__((always_inline)) void test_range(const condition *self,
                                                             const void *restrict values,
                                                             size_t count,
                                                             uint8_t *restrict passes) {
    const double low = self->low, high = self->high;
    const uint8_t is_negated = self->is_negated;
    switch (self->field->type) {
    case NEAP_F32: TEST_RANGE(float);
    case NEAP_F64: TEST_RANGE(double);
    case NEAP_I8: TEST_RANGE(int8_t);
    case NEAP_I16: TEST_RANGE(int16_t);
    case NEAP_I32: TEST_RANGE(int32_t);
    case NEAP_U32: TEST_RANGE(uint32_t);
    case NEAP_ENTITY: TEST_RANGE(neap_entity);
    case NEAP_ENUM:
    case NEAP_U16: TEST_RANGE(uint16_t);
    default: TEST_RANGE(uint8_t);
    }
}

FOR_AVX2 static void test_range_avx2(const condition *self, const void *values, size_t count,
                                     uint8_t *passes) {
    test_range(self, values, count, passes);
}

/* By text, since a handle that no field holds may be collected. */
static void test_strings(const condition *self, const neap_string *handles, size_t count,
                         uint8_t *passes) {
    const size_t wanted = strlen(self->word);
    bool is_equal = false;
    for (size_t i = 0, length; i < count; i++) {
        if (!i || handles[i] != handles[i - 1]) {
            const char *text =
                strings_text(&self->field->schema->store->strings, handles[i], &length);
            is_equal = length == wanted && memcmp(text, self->word, wanted) == 0;
        }
        passes[i] &= is_equal != self->is_negated;
    }
}

void condition_test(const condition *self, const void *values, size_t count, uint8_t *passes) {
    if (self->field->type == NEAP_STRING)
        test_strings(self, values, count, passes);
    else if (count > 1 && self->field->schema->store->avx2)
        test_range_avx2(self, values, count, passes);
    else
        test_range(self, values, count, passes);
}

bool conditions_hold(const conditions *conditions) {
    uint8_t passes = true;
    for (uint32_t i = 0; i < conditions->count; i++) {
        const field *field = conditions->items[i].field;
        condition_test(&conditions->items[i], field->schema->value + field->offset, 1, &passes);
    }
    return passes;
}
