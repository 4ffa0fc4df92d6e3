/* Searching a k-d tree: for the nearest point, and for those in a ball, in a box or along a
 * segment. A node is passed over only by a bound that holds after rounding, so each search finds
 * what a test of every point would, to the last bit. */
#pragma once

#include "storage/index.h"

enum {
    LAP_LIMIT = 16 /* how many times a segment may go round a wrapped axis */
};

/* A point that a search has found. */
typedef struct kd_hit {
    uint64_t rank; /* hits are sorted by this, and then by id */
    neap_entity entity;
    double offsets[3];
    double position, square; /* along a segment, and its squared distance from that */
    uint32_t entry;
} kd_hit;

typedef VECTOR(kd_hit) kd_hits;

/* Finds the nearest point under a root that is not the search's `except`, and has no bit in `gone`,
 * which may be NULL. The entries of those that it passes over for their bit are appended to
 * `passed`. False if memory ran out, as for the next. */
bool kd_nearest(memory *memory, const search_index *index, const kd_tree *tree, uint32_t root,
                const neap_search *search, const bytes *gone, kd_hits *passed, found *found);

/* Makes any other kind of search. `hits` is working memory. The results of NEAP_ALONG are in order
 * along the segment. Others are in order of id if `by_id` is set, and else in the tree's. */
bool kd_gather(memory *memory, const search_index *index, const kd_tree *tree, uint32_t root,
               const neap_search *search, bool by_id, kd_hits *hits, found *found);
