#include "tick/condition.h"

#include "storage/value.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8,
    UNEQUAL = LESS | GREATER | UNORDERED
};

static const struct {
    const char *spelling;
    unsigned passes;
} comparisons[] = {{"==", EQUAL},           {"~=", UNEQUAL}, {"!=", UNEQUAL}, {"<=", LESS | EQUAL},
                   {">=", GREATER | EQUAL}, {"<", LESS},     {">", GREATER}};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

static bool parse_value(store *store, const char *text, condition *condition) {
    const field *field = condition->field;
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ') length--;
    const bool quoted = length >= 2 && strchr("\"'", *text) && text[length - 1] == *text;
    char word[NAME_LIMIT + 2];
    snprintf(word, sizeof word, "%.*s", (int)length - (quoted ? 2 : 0), text + quoted);
    if (field->type == NEAP_ENUM) {
        uint16_t value = 0;
        const bool known = field_enum_value(field, word, &value, &store->error);
        condition->value = value;
        return known;
    }
    if (field->type == NEAP_BOOL) {
        condition->value = strcmp(word, "true") == 0;
        return condition->value != 0 || strcmp(word, "false") == 0 ||
               FAIL(&store->error, "\"%s\" is neither true nor false", word);
    }
    char *end;
    condition->value = strtod(word, &end);
    if (field->type == NEAP_F32) condition->value = (float)condition->value;
    return (*word && !*end) || FAIL(&store->error, "\"%s\" is not a number", word);
}

static bool parse_test(store *store, const char *rest, condition *condition) {
    const field *field = condition->field;
    const bool comparable =
        type_is_number(field->type) || field->type == NEAP_BOOL || field->type == NEAP_ENUM;
    if (field->is_array || !(comparable || field->type == NEAP_ENTITY))
        return FAIL(&store->error, "it can test only a number, a bool, an enum or an entity");
    condition->passes = UNEQUAL;
    if (!*rest)
        return field->type != NEAP_ENUM ||
               FAIL(&store->error, "compare the enum with a value, as in `== %s`", *field->values);
    for (size_t i = 0; comparable && i < sizeof comparisons / sizeof *comparisons; i++) {
        const size_t length = strlen(comparisons[i].spelling);
        if (strncmp(rest, comparisons[i].spelling, length) != 0) continue;
        condition->passes = comparisons[i].passes;
        return parse_value(store, skip_spaces(rest + length), condition);
    }
    return FAIL(&store->error, "write it as \"R.field\", \"not R.field\" or \"R.field == value\"");
}

static bool parse(store *store, const char *text, condition *condition) {
    const char *at = skip_spaces(text);
    const bool negated = strncmp(at, "not ", 4) == 0;
    if (negated) at = skip_spaces(at + 4);
    const size_t length = strcspn(at, " \t=~!<>");
    char path[NAME_LIMIT * 2 + 3];
    snprintf(path, sizeof path, "%.*s", (int)length, at);
    *condition = (struct condition){.field = schema_path(store, path, KIND_RESOURCE)};
    if (!condition->field || !parse_test(store, skip_spaces(at + length), condition)) {
        if (strstr(at, " and "))
            (void)FAIL(&store->error, "give a list of conditions, as in { \"Game.running\", "
                                      "\"Game.lives > 0\" }");
        error_prefix(&store->error, "when = \"%s\": ", text);
        return false;
    }
    if (negated) condition->passes = ~condition->passes;
    return true;
}

static bool holds(const condition *condition) {
    const field *field = condition->field;
    const double now = value_load(field->type, field->schema->value + field->offset);
    if (now == condition->value) return condition->passes & EQUAL;
    if (now < condition->value) return condition->passes & LESS;
    return condition->passes & (now > condition->value ? GREATER : UNORDERED);
}

static bool add(store *store, const char *text, conditions *conditions, char *joined) {
    memcpy(stpcpy(joined + strlen(joined), conditions->count ? " and " : ""), text, strlen(text));
    return parse(store, text, &conditions->items[conditions->count++]);
}

bool conditions_parse(store *store, arena *arena, const neap_system_def *def,
                      conditions *conditions) {
    size_t count = def->when != NULL, length = def->when ? strlen(def->when) + 1 : 0;
    for (const char *const *text = def->when_all; text && *text; text++, count++)
        length += strlen(*text) + sizeof " and ";
    if (!count) return true;
    char *joined = arena_alloc(arena, length);
    *conditions = (struct conditions){arena_alloc(arena, sizeof(condition) * count), 0, joined};
    if (!joined || !conditions->items) return FAIL_MEMORY(&store->error);
    if (def->when && !add(store, def->when, conditions, joined)) return false;
    for (const char *const *text = def->when_all; text && *text; text++)
        if (!add(store, *text, conditions, joined)) return false;
    return true;
}

bool conditions_hold(const conditions *conditions) {
    for (uint32_t i = 0; i < conditions->count; i++)
        if (!holds(&conditions->items[i])) return false;
    return true;
}
