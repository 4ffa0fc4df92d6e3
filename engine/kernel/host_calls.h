/* The calls of kernel.h's host table, listed once. Every table is made from these lists, so a call
 * that one of them lacks fails to compile.
 *
 * An entry is VALUE(type, name, parameters, arguments), or VOID with no type. The parameters and
 * arguments are those after the batch. */
#pragma once

#include "base/distributions.h"
#include "base/elementary.h"

#include <neap/kernel.h>

/* clang-format off */
/* The calls that concern only the calling thread. */
#define HOST_LOCAL_CALLS(VALUE, VOID) \
    VALUE(void *, scratch, (, size_t size), (, size)) \
    VOID(fail, (, uint32_t row, const char *message), (, row, message))

/* The calls that read or change the world. */
#define HOST_WORLD_CALLS(VALUE, VOID) \
    VALUE(neap_entity, spawn, (, uint32_t row, uint32_t index, const void *values), \
          (, row, index, values)) \
    VALUE(neap_entity, spawn_many, (, uint32_t row, uint32_t index, uint32_t count, void **columns), \
          (, row, index, count, columns)) \
    VALUE(neap_entity, spawn_now, (, uint32_t row, uint32_t index, const void *values), \
          (, row, index, values)) \
    VOID(despawn, (, uint32_t row, neap_entity entity), (, row, entity)) \
    VOID(add, (, uint32_t row, neap_entity entity, uint32_t index, const void *values), \
         (, row, entity, index, values)) \
    VOID(set, (, uint32_t row, neap_entity entity, uint32_t index, const void *values), \
         (, row, entity, index, values)) \
    VOID(remove, (, uint32_t row, neap_entity entity, uint32_t index), (, row, entity, index)) \
    VALUE(bool, alive, (, neap_entity entity), (, entity)) \
    VALUE(void *, lookup, (, uint32_t index, neap_entity entity), (, index, entity)) \
    VALUE(const void *, list_items, (, neap_list handle, uint32_t *count), (, handle, count)) \
    VALUE(void *, list_splice, \
          (, neap_list *place, neap_type type, uint32_t at, uint32_t removed, uint32_t added), \
          (, place, type, at, removed, added)) \
    VALUE(neap_list, list_copy, (, neap_list handle), (, handle)) \
    VOID(stop, (), ()) \
    VOID(emit, (, uint32_t row, uint32_t index, const void *values), (, row, index, values)) \
    VOID(emit_after, (, uint32_t row, uint32_t index, const void *values, double seconds), \
         (, row, index, values, seconds)) \
    VALUE(bool, event, (, uint32_t index, size_t number, void *values), (, index, number, values)) \
    VOID(reduce, (, uint32_t row, uint32_t index, double value), (, row, index, value)) \
    VOID(accumulate, (, uint32_t row, uint32_t index, neap_entity entity, double value), \
         (, row, index, entity, value)) \
    VALUE(neap_string, intern, (, const char *text, size_t length), (, text, length)) \
    VALUE(const char *, text, (, neap_string handle, size_t *length), (, handle, length)) \
    VALUE(uint16_t, enum_value, (, const char *path, const char *name), (, path, name)) \
    VALUE(const neap_found *, find, (, uint32_t number, const double *key, uint32_t parts), \
          (, number, key, parts)) \
    VALUE(const neap_found *, range, \
          (, uint32_t number, const double *low, const double *high, uint32_t parts), \
          (, number, low, high, parts)) \
    VALUE(const neap_found *, nearby, \
          (, uint32_t number, double x, double y, double z, double radius), \
          (, number, x, y, z, radius)) \
    VOID(expect_near, (, uint32_t number, double x, double y, double z, double radius), \
         (, number, x, y, z, radius)) \
    VALUE(const neap_found *, search, (, uint32_t number, const neap_search *search), \
          (, number, search)) \
    VALUE(const neap_found *, targets, (, uint32_t number, neap_entity source), (, number, source)) \
    VALUE(const neap_found *, sources, (, uint32_t number, neap_entity target), (, number, target)) \
    VALUE(const void *, related, (, uint32_t number, neap_entity source, neap_entity target), \
          (, number, source, target)) \
    VALUE(uint32_t, degree, (, uint32_t number, neap_entity entity), (, number, entity)) \
    VALUE(neap_hit, raycast, (, uint32_t number, const double *from, const double *to), \
          (, number, from, to)) \
    VOID(relate, \
         (, uint32_t row, neap_entity source, uint32_t number, neap_entity target, \
          const void *values), \
         (, row, source, number, target, values)) \
    VOID(unrelate, (, uint32_t row, neap_entity source, uint32_t number, neap_entity target), \
         (, row, source, number, target)) \
    VALUE(uint64_t, submit, \
          (, uint32_t row, const char *name, const void *input, size_t size, neap_entity entity, \
           uint32_t ticks), \
          (, row, name, input, size, entity, ticks)) \
    VOID(cancel, (, uint32_t row, uint64_t handle), (, row, handle))
/* clang-format on */

#define HOST_CALLS(VALUE, VOID) HOST_LOCAL_CALLS(VALUE, VOID) HOST_WORLD_CALLS(VALUE, VOID)

/* Takes the brackets off an entry's parameters or arguments. */
#define HOST_UNWRAP(...) __VA_ARGS__

/* Part of a neap_host's initialiser: an entry for each call of the list. Define HOST_FUNCTION(name)
 * first, as the function for the call of that name. */
#define HOST_ENTRIES(LIST) LIST(HOST_VALUE_ENTRY, HOST_VOID_ENTRY)
#define HOST_VOID_ENTRY(name, parameters, arguments) .name = HOST_FUNCTION(name),
#define HOST_VALUE_ENTRY(type, name, parameters, arguments) .name = HOST_FUNCTION(name),

/* The rest of an initialiser, but for `progress`: the mathematical functions. They touch no state
 * and can't fail, so every table has the same. */
#define HOST_MATH_ENTRY(name) .math_##name = elementary_##name
#define HOST_MATH_ENTRIES                                                                          \
    ELEMENTARY_FUNCTIONS(HOST_MATH_ENTRY, HOST_MATH_ENTRY), .math_normal = distribution_normal,    \
                                                            .math_poisson = distribution_poisson

/* The table has `progress`, two distributions, the calls above and the elementary functions, in any
 * order. */
#define HOST_COUNT(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define HOST_BYTE(name) 0
_Static_assert(sizeof(neap_host) / sizeof(void (*)(void)) ==
                   3 HOST_CALLS(HOST_COUNT, HOST_COUNT) +
                       sizeof((char[]){ELEMENTARY_FUNCTIONS(HOST_BYTE, HOST_BYTE)}),
               "list each call of the host table here");
