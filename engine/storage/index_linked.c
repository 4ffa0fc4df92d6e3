#include "storage/index_linked.h"

#include <string.h>

enum {
    /* On average, the length of the list that a row is in. Past this, sorted buckets are quicker.
     */
    MEAN_LINKED = 4
};

bool linked_build(index_buckets *live, uint32_t rows, uint32_t used_buckets) {
    uint32_t *numbers = live->numbers.items;
    uint32_t *lengths = memset(live->starts.items, 0, sizeof *lengths * used_buckets);
    uint64_t steps = 0;
    for (uint32_t row = 0; row < rows; row++) {
        const uint32_t length = ++lengths[numbers[row]];
        if (length > LONGEST_LINKED) return false;
        steps += 2 * length - 1;
    }
    if (steps > (uint64_t)rows * MEAN_LINKED) return false;
    for (uint32_t row = rows; row-- > 0;) {
        linked_insert(live, row + 1, numbers[row]);
        numbers[row] = row;
    }
    return true;
}
