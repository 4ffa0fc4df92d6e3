/* The bridge, for indexes and relations; see bridge.h. A search returns how many it found, or -1.
 * In a run, those are its first page.
 * Between ticks it first brings the index up to date. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

int32_t neap_bridge_find(neap_bridge *bridge, int32_t index, const double *key);

/* The first id with the key, 0 for none, or -1. */
double neap_bridge_first(neap_bridge *bridge, int32_t index, const double *key);

/* The same for a random one, which is not the entity that asks. It takes a draw. */
double neap_bridge_pick(neap_bridge *bridge, int32_t index, const double *key);
int32_t neap_bridge_range(neap_bridge *bridge, int32_t index, const double *low, uint32_t low_parts,
                          const double *high, uint32_t high_parts);
int32_t neap_bridge_near(neap_bridge *bridge, int32_t index, double x, double y, double z,
                         double radius);

/* It sets `except` to the entity that asks: that of the outermost loop's row. */
int32_t neap_bridge_search(neap_bridge *bridge, int32_t index, neap_search *search);

/* Copies out the first id that was found, and its three offsets. */
void neap_bridge_take_first(neap_bridge *bridge, double *numbers);

/* The text for a place_problem of kernel/search_place.h. */
const char *neap_bridge_place_problem(int32_t problem);
int32_t neap_bridge_links(neap_bridge *bridge, int32_t relation, double entity, bool from_source);
uint32_t neap_bridge_degree(neap_bridge *bridge, int32_t relation, double entity);

/* An iterator's copy of a search, in Lua's memory; see lua/neap/access/search_results.lua. */
typedef struct neap_results {
    double *numbers; /* for each, its id and then its offsets: `width` in all */
    double capacity;
    int32_t at, stop, width;
    int32_t driven, spent;
    int32_t row;               /* that searched */
    double serial;             /* of its run, or 0 */
    double loan;               /* counts the searches */
    int32_t has_rest, is_live; /* whether more pages follow, and from buckets that may change */
    uint64_t rest[24];
} neap_results;

/* Copies out the last search, which there must be room for. */
void neap_bridge_take_found(neap_bridge *bridge, neap_results *results, uint32_t offsets,
                            double serial);

/* Searches for the next page of the results, or for all that is left. */
int32_t neap_bridge_more(neap_bridge *bridge, neap_results *results, bool whole);

/* Appends that page, which there must be room for. */
void neap_bridge_take_more(neap_bridge *bridge, neap_results *results);

/* Whether the next search will change a live index. */
bool neap_bridge_is_touched(neap_bridge *bridge);

/* The running system's row, as a number that no other row of the run has. */
int32_t neap_bridge_row(neap_bridge *bridge);

/* Tells the run's live indexes of a write. Only while `following` is set. */
void neap_bridge_touch(neap_bridge *bridge, int32_t schema, double entity);

/* Relates, or with `numbers` NULL unrelates: at once between ticks, and by command in a run. */
bool neap_bridge_relate(neap_bridge *bridge, double source, int32_t bundle, double target,
                        const double *numbers);

/* Copies out a link's payload, if there is such a link. */
bool neap_bridge_related(neap_bridge *bridge, double source, int32_t relation, double target,
                         double *numbers);

/* As neap_bridge_locate, for the present row's nearest ancestor with the component. */
void **neap_bridge_up(neap_bridge *bridge, int32_t schema);

#pragma GCC visibility pop
