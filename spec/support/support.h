/* What the core's tests share: short spellings of lists, checks of a status, and a world to start
 * from. A cmocka check jumps, so none may be made in a kernel. */
#pragma once

#include <neap/neap.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define COLUMNS(...) ((const neap_column[]){__VA_ARGS__, {0}})
#define FIELDS(...) ((const neap_field_def[]){__VA_ARGS__, {0}})
#define BUNDLES(...) ((const neap_bundle[]){__VA_ARGS__, {0}})
#define DATA(...) (&(const neap_data_def){__VA_ARGS__})
#define RULE(...) (&(const neap_rule_def){__VA_ARGS__})
#define KERNEL(...) (&(const neap_kernel){__VA_ARGS__})
#define SYSTEM(...) (&(const neap_system_def){__VA_ARGS__})

/* These use the `world` in scope. `words` must be part of the message. */
#define EXPECT(status, call, words) check_status(world, call, status, words, __FILE__, __LINE__)
#define OK(call) EXPECT(NEAP_OK, call, "")
#define REFUSED(call, words) EXPECT(NEAP_INVALID, call, words)
#define BUNDLE(...) bundle_of(world, COLUMNS(__VA_ARGS__))

void check_status(const neap_world *world, neap_status status, neap_status expected,
                  const char *words, const char *file, int line);
uint32_t bundle_of(neap_world *world, const neap_column *fields);
uint32_t count_with(neap_world *world, const char *const *with);

typedef struct digest {
    char hex[33];
} digest;

digest digest_of(neap_world *world);

/* A world with the components A and B { n: i32 }, the tag Tag, the resource R { n: i32, sum: f64 }
 * and the event E { n: i32 }. */
neap_world *small_world(neap_world_def def);

/* Spawns entities whose A.n are 0, 1, 2 and so on. `entities` may be NULL. */
void spawn_numbered(neap_world *world, int32_t count, neap_entity *entities);

/* An i32 field, such as "A.n". */
int32_t number_of(neap_world *world, neap_entity entity, const char *field);
void set_number(neap_world *world, neap_entity entity, const char *field, int32_t number);

/* A kernel that adds its rows to the atomic_int at `user`. */
void count_rows(const neap_batch *batch);

/* Gives a test a small world in `*state`, on that many threads. */
#define WORLD_TEST(test)                                                                           \
    { #test, test, open_world, close_world, (void *)1 }
#define THREADS_TEST(test)                                                                         \
    WORLD_TEST(test), {#test " on 2 threads", test, open_world, close_world, (void *)2}, {         \
#test " on 8 threads", test, open_world, close_world, (void *)8                            \
    }

int open_world(void **state);
int close_world(void **state);

/* An allocator that counts its blocks, fills new ones with rubbish, and refuses on demand. All is
 * relaxed: these are tallies, read between calls into the world. */
typedef struct ration {
    atomic_long requests;
    atomic_long refusals;
    atomic_long blocks;
    long first_refused; /* requests count from 1; 0 refuses none */
    long last_refused;
} ration;

neap_allocator ration_allocator(ration *ration);
