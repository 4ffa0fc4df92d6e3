#include "storage/kd_search.h"

#include "storage/index_space.h"

#include <float.h>
#include <math.h>

/* For functions whose last arguments become constants. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Orders by a number's bits, and then by an id, with no branch. */
__extension__ typedef unsigned __int128 ranking;

static inline uint64_t bits_of(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline ranking rank(uint64_t bits, neap_entity entity) {
    return (ranking)bits << 64 | entity;
}

/* These give `b` if `a` is NaN. */
static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline double greater(double a, double b) {
    return a > b ? a : b;
}

/* ---- Distances from a point ---- */

typedef struct ball {
    double centre[3];
    double extents[3]; /* infinite for an axis that doesn't wrap */
    double limit;      /* the largest square whose root is within the radius */
} ball;

static inline bool has_wrap(const search_index *index) {
    return index->wrap[0] + index->wrap[1] + index->wrap[2] > 0;
}

SPECIALISED ball ball_of(const search_index *index, const neap_search *search) {
    ball ball = {{search->from[0], search->from[1], index->axis_count == 3 ? search->from[2] : 0},
                 {INFINITY, INFINITY, INFINITY},
                 space_largest_square(search->radius)};
    /* A square that overflows, or underflows, may have been rounded up too far. */
    if (!(ball.limit >= DBL_MIN && ball.limit <= DBL_MAX) && sqrt(ball.limit) > search->radius)
        ball.limit = nextafter(ball.limit, 0);
    if (!has_wrap(index)) return ball;
    space_wrap(index, ball.centre);
    for (uint32_t d = 0; d < 3; d++)
        if (index->wrap[d] > 0) ball.extents[d] = index->wrap[d];
    return ball;
}

SPECIALISED double offset_to(const ball *ball, const kd_point *point, uint32_t d, bool wraps) {
    const double offset = point->at[d] - ball->centre[d], extent = ball->extents[d];
    if (!wraps) return offset;
    return offset > extent / 2 ? offset - extent : offset < -extent / 2 ? offset + extent : offset;
}

SPECIALISED double square_to_point(const ball *ball, const kd_point *point, uint32_t axes,
                                   bool wraps) {
    double square = 0;
#pragma GCC unroll 3
    for (uint32_t d = 0; d < axes; d++) {
        double gap = point->at[d] - ball->centre[d];
        /* The size of offset_to's result, with no branch. */
        if (wraps) gap = lesser(ball->extents[d] - fabs(gap), fabs(gap));
        square = d ? square + gap * gap : gap * gap;
    }
    return square;
}

/* No more than square_to_point gives for any point of the node. */
SPECIALISED double square_to_node(const ball *ball, const kd_bounds *node, uint32_t axes,
                                  bool wraps) {
    double square = 0;
#pragma GCC unroll 3
    for (uint32_t d = 0; d < axes; d++) {
        const double centre = ball->centre[d], extent = ball->extents[d];
        double gap = lesser(greater(centre, node->low[d]), node->high[d]) - centre;
        if (wraps)
            gap = lesser(lesser(extent - (node->high[d] - centre), node->low[d] - centre + extent),
                         fabs(gap));
        square = d ? square + gap * gap : gap * gap;
    }
    return square;
}

/* ---- The nearest ---- */

/* An integer that orders as the number does, and compares in a third of the time. */
static inline int64_t place_of(const double *number) {
    int64_t bits;
    memcpy(&bits, number, sizeof bits);
    return bits ^ (int64_t)((uint64_t)(bits >> 63) >> 1);
}

/* A node that is still to be looked at, and a bound on the squared distance to it. */
typedef struct branch {
    uint64_t square;
    uint64_t node;
} branch;

/* From afar, a node's plane says little about which child is the nearer, and their boxes must. */
static inline bool is_far(const kd_node *node, const kd_bounds *bounds, double square) {
    const double width = bounds->high[node->axis] - bounds->low[node->axis];
    return square > width * width;
}

SPECIALISED bool find_nearest(memory *memory, const kd_tree *tree, uint32_t root, const ball *ball,
                              neap_entity except, const bytes *gone, kd_hits *passed,
                              const kd_point **nearest, uint32_t axes, bool wraps) {
    const kd_node *nodes = tree->nodes.items;
    const kd_point *best_point = NULL;
    ranking best = rank(bits_of(ball->limit), UINT64_MAX);
    double seams[3]; /* the least distance to anything that is reached across an edge */
    for (uint32_t d = 0; wraps && d < axes; d++) {
        const double ahead = ball->extents[d] - ball->centre[d];
        seams[d] = lesser(ball->extents[d] - ahead, ahead);
    }
    const int64_t places[] = {place_of(ball->centre), place_of(ball->centre + 1),
                              place_of(ball->centre + 2)};
    branch waiting[KD_DEPTH_LIMIT + 1];
    waiting[0] = (branch){0, root};
    for (size_t count = 1; count;) {
        const kd_node *node = &nodes[waiting[--count].node];
        const kd_bounds *bounds = &tree->bounds.items[waiting[count].node];
        const double away = square_to_node(ball, bounds, axes, wraps);
        if (rank(bits_of(away), bounds->least) >= best) continue;
        if (node->axis != KD_LEAF && is_far(node, bounds, away)) {
            branch pair[2];
            for (uint32_t i = 0; i < 2; i++)
                pair[i] = (branch){bits_of(square_to_node(
                                       ball, &tree->bounds.items[node->first + i], axes, wraps)),
                                   node->first + i};
            const size_t nearer = pair[1].square < pair[0].square;
            waiting[count++] = pair[1 - nearer];
            waiting[count++] = pair[nearer];
            continue;
        }
        while (node->axis != KD_LEAF) {
            const size_t side = places[node->axis] > place_of(&node->split);
            double gap = ball->centre[node->axis] - node->split;
            if (wraps) gap = lesser(seams[node->axis], fabs(gap));
            waiting[count++] = (branch){bits_of(gap * gap), node->first + 1 - side};
            node = &nodes[node->first + side];
        }
        for (const kd_point *p = tree->points.items + node->first, *end = p + node->count; p < end;
             p++) {
            if (gone && gone_has(gone, p->entity)) {
                if (!VECTOR_PUSH(memory, passed, (kd_hit){.entry = p->entry})) return false;
                continue;
            }
            if (__builtin_expect(p->entity == except, 0)) continue;
            const ranking ranked = rank(bits_of(square_to_point(ball, p, axes, wraps)), p->entity);
            best_point = ranked < best ? p : best_point;
            best = ranked < best ? ranked : best;
        }
        /* Dropping all that are now too far saves a mispredicted branch for each. */
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            const branch next = waiting[i];
            waiting[kept] = next;
            kept += next.square <= (uint64_t)(best >> 64);
        }
        count = kept;
    }
    *nearest = best_point;
    return true;
}

bool kd_nearest(memory *memory, const search_index *index, const kd_tree *tree, uint32_t root,
                const neap_search *search, const bytes *gone, kd_hits *passed, found *found) {
    const ball ball = ball_of(index, search);
    const neap_entity except = search->except;
    const kd_point *point = NULL;
    const bool searched =
        has_wrap(index) || gone
            ? find_nearest(memory, tree, root, &ball, except, gone, passed, &point, 3, true)
        : tree->axes == 2
            ? find_nearest(memory, tree, root, &ball, except, NULL, NULL, &point, 2, false)
            : find_nearest(memory, tree, root, &ball, except, NULL, NULL, &point, 3, false);
    found->count = 0;
    if (!searched || !found_reserve(memory, found, 1)) return false;
    if (!point) return true;
    found->count = 1;
    found->entities[0] = point->entity;
    found->entries[0] = point->entry;
    for (uint32_t d = 0; d < 3; d++)
        found->offsets[d][0] = offset_to(&ball, point, d, has_wrap(index));
    return true;
}

/* ---- Boxes ---- */

/* On an axis that is `split`, the box crosses the edge of a wrapped world: it holds what lies above
 * `low`, and also what lies below `high`. */
typedef struct box {
    double low[3], high[3];
    bool split[3];
} box;

static box box_of(const search_index *index, const neap_search *search) {
    box box = {0};
    for (uint32_t d = 0; d < index->axis_count; d++) {
        box.low[d] = lesser(search->from[d], search->to[d]);
        box.high[d] = greater(search->from[d], search->to[d]);
    }
    const struct box given = box;
    space_wrap(index, box.low);
    space_wrap(index, box.high);
    for (uint32_t d = 0; d < 3; d++) {
        const double extent = index->wrap[d], width = given.high[d] - given.low[d];
        box.split[d] = box.low[d] > box.high[d];
        /* Rounding may make the two ends of a box that is almost as wide as the world overlap. */
        if (extent > 0 && (width >= extent ||
                           (!box.split[d] && width - (box.high[d] - box.low[d]) > extent / 2))) {
            box.low[d] = -INFINITY;
            box.high[d] = INFINITY;
            box.split[d] = false;
        }
    }
    return box;
}

static inline bool box_meets(const box *box, const double *low, const double *high) {
    bool meets = true;
#pragma GCC unroll 3
    for (uint32_t d = 0; d < 3; d++)
        meets &= (high[d] >= box->low[d]) + (low[d] <= box->high[d]) + box->split[d] >= 2;
    return meets;
}

/* ---- Segments ---- */

typedef struct line {
    ball start;
    double span[3];      /* from the start to the end */
    double direction[3]; /* the same, but scaled by a power of two if its square would overflow */
    double square;       /* of `direction` */
    double end;          /* the end's position, which is the product of those two vectors */
    double reach[3];     /* how far off the segment to look, with room for rounding */
    double inverse[3];   /* of `span`; 0 where that is lost in rounding */
    double shift[3];     /* whole extents, which are added to each offset */
} line;

static inline double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static line line_of(const search_index *index, const neap_search *search) {
    line line = {.start = ball_of(index, search)};
    double longest = 0;
    for (uint32_t d = 0; d < index->axis_count; d++) {
        line.span[d] = search->to[d] - search->from[d];
        longest = greater(fabs(line.span[d]), longest);
    }
    const double scale = longest > 0x1p300 ? ldexp(0x1p-4, -ilogb(longest)) : 1;
    for (uint32_t d = 0; d < 3; d++) {
        /* What is within the radius of a place is also within half an extent of it. */
        const double reach = lesser(line.start.extents[d] / 2, search->radius);
        const double slack = reach * 0x1p-40 + longest * 0x1p-40 + 0x1p-500;
        line.direction[d] = line.span[d] * scale;
        line.reach[d] = reach + 2 * slack;
        line.inverse[d] = fabs(line.span[d]) > slack ? 1 / line.span[d] : 0;
    }
    line.square = dot(line.direction, line.direction);
    line.end = dot(line.span, line.direction);
    return line;
}

/* Whether the segment passes through the box, once that is widened by the reach. */
static inline bool line_meets(const line *line, const double *low, const double *high) {
    double enters = 0, leaves = 1;
    for (uint32_t d = 0; d < 3; d++) {
        const double from = low[d] - line->start.centre[d] + line->shift[d] - line->reach[d];
        const double to = high[d] - line->start.centre[d] + line->shift[d] + line->reach[d];
        if (line->inverse[d] == 0) {
            if (from > 0 || to < 0) return false;
            continue;
        }
        enters = greater((line->inverse[d] > 0 ? from : to) * line->inverse[d], enters);
        leaves = lesser((line->inverse[d] > 0 ? to : from) * line->inverse[d], leaves);
    }
    return enters <= leaves;
}

/* Dividing last keeps a whole-number point that lies on the segment at a distance of just 0. */
static inline bool line_holds(const line *line, const kd_point *point, kd_hit *hit) {
    double gaps[3];
    for (uint32_t d = 0; d < 3; d++)
        hit->offsets[d] = point->at[d] - line->start.centre[d] + line->shift[d];
    const double position = dot(hit->offsets, line->direction);
    for (uint32_t d = 0; d < 3; d++)
        gaps[d] = hit->offsets[d] - (!(position > 0) ? 0
                                     : position >= line->end
                                         ? line->span[d]
                                         : position * line->direction[d] / line->square);
    hit->position = lesser(greater(position, 0), line->end);
    hit->square = dot(gaps, gaps);
    return hit->square <= line->start.limit && line_meets(line, point->at, point->at);
}

/* ---- Gathering ---- */

SPECIALISED bool meets(const void *region, const kd_bounds *node, neap_search_kind kind,
                       bool wraps) {
    if (kind == NEAP_IN_BOX) return box_meets(region, node->low, node->high);
    if (kind == NEAP_ALONG) return line_meets(region, node->low, node->high);
    return square_to_node(region, node, 3, wraps) <= ((const ball *)region)->limit;
}

SPECIALISED bool holds(const void *region, const kd_point *point, kd_hit *hit,
                       neap_search_kind kind, bool wraps) {
    if (kind == NEAP_ALONG) return line_holds(region, point, hit);
    for (uint32_t d = 0; d < 3; d++)
        hit->offsets[d] = kind == NEAP_NEAR ? offset_to(region, point, d, wraps) : 0;
    if (kind == NEAP_IN_BOX) return box_meets(region, point->at, point->at);
    return dot(hit->offsets, hit->offsets) <= ((const ball *)region)->limit;
}

/* `region` is a ball, a box or a line, as the kind says. */
SPECIALISED bool gather(memory *memory, const kd_tree *tree, uint32_t root, const void *region,
                        kd_hits *hits, neap_search_kind kind, bool wraps) {
    const kd_node *nodes = tree->nodes.items;
    const kd_bounds *bounds = tree->bounds.items;
    uint32_t waiting[KD_DEPTH_LIMIT + 1];
    waiting[0] = root;
    for (size_t count = meets(region, &bounds[root], kind, wraps); count;) {
        const kd_node *node = &nodes[waiting[--count]];
        if (node->axis != KD_LEAF) {
            for (uint32_t child = node->first; child < node->first + 2; child++) {
                waiting[count] = child;
                count += meets(region, &bounds[child], kind, wraps) &
                         (bounds[child].least != UINT64_MAX);
            }
            continue;
        }
        if (!VECTOR_RESERVE(memory, hits, node->count + 1)) return false;
        kd_hit *next = hits->items + hits->count;
        for (const kd_point *p = tree->points.items + node->first, *end = p + node->count; p < end;
             p++) {
            next->rank = 0;
            next->entity = p->entity;
            next->entry = p->entry;
            next += holds(region, p, next, kind, wraps);
        }
        hits->count = (size_t)(next - hits->items);
    }
    return true;
}

/* A stable merge sort. */
static bool sort_hits(memory *memory, kd_hits *hits) {
    const size_t count = hits->count;
    if (count < 2) return true;
    if (!VECTOR_RESERVE(memory, hits, count)) return false;
    kd_hit *from = hits->items, *to = from + count;
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t begin = 0; begin < count; begin += width * 2) {
            const kd_hit *a = from + begin, *last = from + count;
            const kd_hit *middle = count - begin > width ? a + width : last, *b = middle;
            const kd_hit *end = (size_t)(last - b) > width ? b + width : last;
            kd_hit *next = to + begin;
            while (a < middle && b < end) {
                const bool takes_b = rank(b->rank, b->entity) < rank(a->rank, a->entity);
                *next++ = *(takes_b ? b : a);
                b += takes_b;
                a += !takes_b;
            }
            while (a < middle) *next++ = *a++;
            while (b < end) *next++ = *b++;
        }
        SWAP(from, to);
    }
    if (from != hits->items) memcpy(hits->items, from, sizeof *from * count);
    return true;
}

/* Searches each copy of a wrapped world that the segment comes near, from this axis on. */
static bool gather_laps(memory *memory, const kd_tree *tree, uint32_t root, line *line,
                        kd_hits *hits, uint32_t axis) {
    if (axis == 3) return gather(memory, tree, root, line, hits, NEAP_ALONG, false);
    const double extent = line->start.extents[axis], start = line->start.centre[axis];
    if (isinf(extent)) return gather_laps(memory, tree, root, line, hits, axis + 1);
    const double reach = line->reach[axis] / extent + 0x1p-30, span = line->span[axis] / extent;
    const double first = floor(start / extent + lesser(span, 0) - lesser(reach, 1));
    const double last = floor(start / extent + greater(span, 0) + lesser(reach, 1));
    for (int lap = (int)first; lap <= (int)last; lap++) {
        line->shift[axis] = lap * extent;
        if (!gather_laps(memory, tree, root, line, hits, axis + 1)) return false;
    }
    return true;
}

/* Of an entity's hits in several laps, keeps the earliest, and of those the closest. */
static bool keep_earliest(memory *memory, kd_hits *hits) {
    if (!sort_hits(memory, hits)) return false;
    size_t kept = 0;
    VECTOR_EACH (hit, hits) {
        kd_hit *last = kept ? &hits->items[kept - 1] : NULL;
        if (!last || last->entity != hit->entity)
            hits->items[kept++] = *hit;
        else if (hit->position < last->position ||
                 (hit->position == last->position && hit->square < last->square))
            *last = *hit;
    }
    hits->count = kept;
    return true;
}

static bool gather_hits(memory *memory, const search_index *index, const kd_tree *tree,
                        uint32_t root, const neap_search *search, kd_hits *hits) {
    if (search->kind == NEAP_IN_BOX) {
        const box box = box_of(index, search);
        return gather(memory, tree, root, &box, hits, NEAP_IN_BOX, false);
    }
    if (search->kind == NEAP_NEAR) {
        const ball ball = ball_of(index, search);
        return has_wrap(index) ? gather(memory, tree, root, &ball, hits, NEAP_NEAR, true)
                               : gather(memory, tree, root, &ball, hits, NEAP_NEAR, false);
    }
    line line = line_of(index, search);
    if (!gather_laps(memory, tree, root, &line, hits, 0) ||
        (has_wrap(index) && !keep_earliest(memory, hits)))
        return false;
    VECTOR_EACH (hit, hits) hit->rank = bits_of(hit->position + 0.0);
    return true;
}

bool kd_gather(memory *memory, const search_index *index, const kd_tree *tree, uint32_t root,
               const neap_search *search, bool by_id, kd_hits *hits, found *found) {
    hits->count = found->count = 0;
    if (!gather_hits(memory, index, tree, root, search, hits) ||
        ((by_id || search->kind == NEAP_ALONG) && !sort_hits(memory, hits)) ||
        !found_reserve(memory, found, hits->count))
        return false;
    for (size_t i = 0; i < hits->count; i++) {
        const kd_hit *hit = &hits->items[i];
        found->entities[i] = hit->entity;
        found->entries[i] = hit->entry;
        for (uint32_t d = 0; d < 3; d++) found->offsets[d][i] = hit->offsets[d];
    }
    found->count = (uint32_t)hits->count;
    return true;
}
