/* The kernel tester's passes. Each runs the kernel over the same rows in another way, and must give
 * what the first gave. */
#include "os/exceptions.h"
#include "tools/kernel_tester/state.h"

#include "storage/value.h"

#include <stdlib.h>

typedef struct pass {
    uint32_t slice; /* rows in a batch; 0 for all of them */
    bool at_end;    /* against the fence after the rows */
    bool backwards; /* the last batch first, as threads may take them */
    bool avx2;
    const char *blame; /* for a result that differs */
} pass;

#define SLICING(how) "its result depends on how the rows are sliced: " how
#define SIMD "its result depends on the SIMD level: with AVX2"

static const pass passes[] = {
    {0, true, false, false, NULL},
    {0, false, false, false, "its result is not repeatable: on the same rows a second time"},
    {1, true, false, false, SLICING("one row at a time")},
    {1, false, true, false, SLICING("one row at a time, from the last")},
    {2, true, false, false, SLICING("in batches of 2")},
    {13, true, true, false, SLICING("in batches of 13, from the last")},
    {64, true, false, false, SLICING("in batches of 64")},
    {0, true, false, true, SIMD},
    {0, false, false, true, SIMD},
    {1, true, false, true, SIMD " and one row at a time"},
    {13, false, true, true, SIMD " and batches of 13"},
    {64, true, false, true, SIMD " and batches of 64"},
};

static const tester_sample samples[] = {
    {.circumstance = ""},
    {.signs = true, .circumstance = " (with zeros and negative numbers among the rows)"},
    {.absences = true, .circumstance = " (with its optional columns NULL)"},
    {.params = true, .circumstance = " (with 1 for each param that is 0 by default)"},
    {.params = true,
     .signs = true,
     .circumstance = " (with 1 for each param that is 0 by default, and negative numbers)"},
    {.axes = 2, .circumstance = " (as the cells of a grid)"},
    {.axes = 2,
     .wrap = true,
     .params = true,
     .circumstance = " (as the cells of a grid that wraps)"},
    {.axes = 3, .params = true, .circumstance = " (as the cells of a grid with three axes)"},
};

/* What a pass did, beyond its arrays. */
typedef struct outcome {
    uint64_t calls[2]; /* a digest of the commands, and of the events */
    bool stopped;
    uint32_t failed_row;
} outcome;

static bool writes_any(const tester_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].column.access == NEAP_WRITE) return true;
    return false;
}

static bool is_given(const tester *tester, neap_access access) {
    if (access == NEAP_OPTIONAL) return !tester->sample.absences;
    return access != NEAP_WITH && access != NEAP_WITHOUT;
}

static void run_batch(tester *tester, const neap_kernel *kernel, uint32_t first, uint32_t count,
                      bool at_end) {
    const tester_list *columns = &tester->columns;
    void **pointers = (void **)tester->batch.columns;
    for (uint32_t i = 0; i < columns->count; i++)
        pointers[i] = is_given(tester, columns->items[i].column.access)
                          ? tester_show(&columns->items[i], first, count, at_end)
                          : NULL;
    /* It holds other bytes on each pass, so a kernel that leaves any is not repeatable. */
    for (uint32_t i = 0; i < columns->count; i++)
        if (columns->items[i].replaces && pointers[i])
            memset(pointers[i], (int)(0x35 + tester->pass % 8), columns->items[i].size * count);
    const uint32_t *size = tester->shape.size;
    tester->batch.x = first % size[0];
    tester->batch.y = first / size[0] % size[1];
    tester->batch.z = first / size[0] / size[1];
    tester->batch.cell = first;
    tester->batch.entities = tester_show(&tester->entities, first, count, at_end);
    tester->batch.count = count;
    tester->first = first;
    if (!call_catching(kernel->run, &tester->batch)) tester_conclude(tester, false, THREW);
    tester_end_batch(tester);
    for (uint32_t i = 0; i < columns->count; i++)
        tester_take_back(&columns->items[i], first, count, at_end);
}

/* As a world would: one that edits gets single rows, and one on a single thread gets them in order.
 * No batch runs past the end of a line. */
static void run_batches(tester *tester, const neap_kernel *kernel, const pass *pass) {
    const bool edits = writes_any(&tester->lookups);
    const bool backwards = pass->backwards && !edits && !writes_any(&tester->resources);
    const uint32_t rows = tester->columns.count ? tester->rows : 0;
    const uint32_t slice = edits ? 1 : pass->slice ? pass->slice : tester->rows;
    const uint32_t width = tester->shape.size[0], in_line = (width + slice - 1) / slice;
    const uint32_t batches = rows / width * in_line;
    if (!rows) run_batch(tester, kernel, 0, 0, pass->at_end);
    for (uint32_t i = 0; i < batches; i++) {
        const uint32_t batch = backwards ? batches - 1 - i : i, x = batch % in_line * slice;
        run_batch(tester, kernel, batch / in_line * width + x,
                  width - x < slice ? width - x : slice, pass->at_end);
    }
}

/* Leaves out the rows that don't fill the last line. */
static void shape_rows(tester *tester, uint32_t rows) {
    const uint32_t axes = tester->sample.axes;
    const uint32_t height = !axes ? 1 : axes == 2 && rows >= 64 ? 7 : 3, depth = axes == 3 ? 3 : 1;
    tester->shape = (neap_grid){.size = {rows / height / depth, height, depth},
                                .axes = axes ? axes : 2,
                                .wrap = tester->sample.wrap};
    tester->rows = tester->shape.size[0] * height * depth;
    tester->batch.has_cells = axes != 0;
}

static void show_lookups(tester *tester, bool at_end) {
    neap_grid *grids = (neap_grid *)tester->batch.grids;
    for (uint32_t i = 0; i < tester->lookups.count; i++) {
        tester_array *array = &tester->lookups.items[i];
        array->start = tester_show(array, 0, tester->rows, at_end);
        grids[i] = tester->shape;
        grids[i].values = array->size ? array->start : NULL;
    }
}

static int compare_calls(const void *left, const void *right) {
    const tester_call *a = left;
    const tester_call *b = right;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    return a->number < b->number ? -1 : a->number > b->number;
}

static outcome run_pass(tester *tester, const neap_kernel *kernel, const pass *pass) {
    sandbox_progress();
    tester_generate(tester);
    tester->pass++;
    tester->calls.count = 0;
    tester->stopped = false;
    tester->failed_row = UINT32_MAX;
    tester->batch.params = tester_show(&tester->params, 0, tester->params.rows, pass->at_end);
    void **resources = (void **)tester->batch.resources;
    for (uint32_t i = 0; i < tester->resources.count; i++)
        resources[i] = tester_show(&tester->resources.items[i], 0, 1, pass->at_end);
    show_lookups(tester, pass->at_end);

    run_batches(tester, kernel, pass);

    for (uint32_t i = 0; i < tester->resources.count; i++)
        tester_take_back(&tester->resources.items[i], 0, 1, pass->at_end);
    for (uint32_t i = 0; i < tester->lookups.count; i++)
        tester_take_back(&tester->lookups.items[i], 0, tester->rows, pass->at_end);
    outcome outcome = {.stopped = tester->stopped, .failed_row = tester->failed_row};
    VECTOR_SORT(&tester->calls, compare_calls);
    VECTOR_EACH (call, &tester->calls)
        outcome.calls[call->is_event] = neap_mix(outcome.calls[call->is_event] ^ call->digest);
    return outcome;
}

/* A reduction is compared before it is rounded to its field's type, which would hide most faults.
 */
static void settle(tester *tester, tester_array *array, const char *blame) {
    if (array->reduced) {
        double total = array->reduced[0];
        for (uint32_t row = 1; row < tester->rows; row++)
            total = reduction_fold(array->column.access, total, array->reduced[row]);
        if (!blame) array->expected_total = total;
        if (values_differ(NEAP_F64, &total, &array->expected_total, sizeof total))
            tester_conclude(tester, false, "%s, the reduction into %s is %.17g instead of %.17g",
                            blame, array->column.name, total, array->expected_total);
    }
    if (array->column.access != NEAP_WRITE || !array->size) return;
    const neap_type type = tester_type(&array->column);
    const size_t count = (size_t)array->elements * array->rows;
    tester_normalise(type, array->values, count);
    for (size_t i = 0; type == NEAP_LIST && i < count; i++) {
        uint32_t *value = (uint32_t *)array->values + i;
        *value = tester_digest_list(tester, &array->column, *value);
        if (blame && *value != ((const uint32_t *)array->expected)[i])
            tester_conclude(tester, false, "%s, %s has other elements in row %zu", blame,
                            array->column.name, i);
    }
    if (!blame) memcpy(array->expected, array->values, array->size * array->rows);
    for (size_t i = 0, size = type_size(type); i < count; i++)
        if (memcmp(array->values + i * size, array->expected + i * size, size) != 0)
            tester_conclude(tester, false, "%s, %s is %.17g instead of %.17g in row %zu", blame,
                            array->column.name, value_load(type, array->values + i * size),
                            value_load(type, array->expected + i * size), i / array->elements);
}

static void compare(tester *tester, const outcome *got, const outcome *expected,
                    const char *blame) {
    if (got->failed_row != expected->failed_row)
        tester_conclude(tester, false, "%s, it doesn't fail at the same row", blame);
    /* After a failure, what a system wrote is unspecified. */
    if (got->failed_row != UINT32_MAX) return;
    const tester_list *lists[] = {&tester->columns, &tester->resources, &tester->lookups};
    for (size_t list = 0; list < 3; list++)
        for (uint32_t i = 0; i < lists[list]->count; i++)
            settle(tester, &lists[list]->items[i], blame);
    if (got->calls[0] != expected->calls[0] || got->stopped != expected->stopped)
        tester_conclude(tester, false, "%s, its commands differ", blame);
    if (got->calls[1] != expected->calls[1])
        tester_conclude(tester, false, "%s, its events differ", blame);
}

/* False if the kernel refused these rows with neap_fail. */
static bool run_passes(tester *tester, const neap_kernel *avx2) {
    outcome expected = {0};
    for (const pass *pass = passes; pass < passes + sizeof passes / sizeof *passes; pass++) {
        if (pass->avx2 && !avx2) continue;
        const outcome got = run_pass(tester, pass->avx2 ? avx2 : tester->kernel, pass);
        if (!pass->blame) expected = got;
        compare(tester, &got, &expected, pass->blame);
    }
    return expected.failed_row == UINT32_MAX;
}

void tester_run(tester *tester, const neap_kernel *avx2) {
    tester->batch.columns = tester_alloc(tester, sizeof(void *) * tester->columns.count);
    tester->batch.resources = tester_alloc(tester, sizeof(void *) * tester->resources.count);
    tester->batch.grids = tester_alloc(tester, sizeof(neap_grid) * tester->lookups.count);
    tester->batch.dt = 1.0 / 60;
    tester->batch.tick = 60;
    tester->batch.time = 1;
    tester->batch.seed = neap_mix(1);
    bool compared = false;
    const uint32_t rows = tester->rows;
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        tester->sample = samples[i];
        shape_rows(tester, rows);
        compared |= run_passes(tester, avx2);
    }
    if (compared) tester_conclude(tester, true, "%s", "");
    tester_conclude(tester, true, "results not compared, as it refuses the generated rows: %s",
                    tester->failure);
}
