/* The kernel tester's child process, and turning its faults into a verdict. */
#include "tools/kernel_tester/tester.h"

#include "os/machine.h"
#include "os/signals.h"
#include "tools/kernel_tester/state.h"

#include <errno.h>
#include <string.h>

/* Static so that on_fault can find it. Only the child uses it. */
static tester tested;

static void blame_array(tester *tester, const tester_array *array, bool has_rows,
                        uintptr_t address) {
    const fenced_pages *memory = &array->memory;
    const uintptr_t start = (uintptr_t)memory->shown;
    if (!start || address < start - memory->fence_size ||
        address >= start + memory->size + memory->fence_size)
        return;
    const char *name = array->column.name;
    if (address >= start && address < start + memory->size)
        tester_conclude(tester, false, "it writes %s, which is read-only; %s", name,
                        array == &tester->entities || array == &tester->params
                            ? "copy it first"
                            : "list it as NEAP_WRITE");
    if (!has_rows) tester_conclude(tester, false, "it reads or writes outside %s", name);
    tester_conclude(tester, false, "it goes %s in %s, in a batch of %u",
                    address < start ? "before row 0" : "past count", name, tester->batch.count);
}

/* Formatting here is safe enough: the child has one thread, and ends at once. */
static void on_fault(fault fault, uintptr_t address) {
    tester *tester = &tested;
    if (fault == FAULT_BAD_POINTER) {
        const tester_list *lists[] = {&tester->columns, &tester->resources, &tester->lookups};
        for (size_t list = 0; list < 3; list++)
            for (uint32_t i = 0; i < lists[list]->count; i++)
                blame_array(tester, &lists[list]->items[i], list == 0, address);
        blame_array(tester, &tester->entities, true, address);
        blame_array(tester, &tester->params, false, address);
    }
    tester_conclude(tester, false, "it crashed: %s",
                    fault == FAULT_ABORT         ? "it called abort"
                    : fault == FAULT_DIVISION    ? "division by zero"
                    : fault == FAULT_INSTRUCTION ? "an illegal instruction"
                                                 : "a bad pointer, or a stack overflow");
}

static void run_child(const sandbox *sandbox) {
    const neap_kernel *const *levels = sandbox->user;
    tester *tester = &tested;
    *tester =
        (struct tester){.kernel = levels[0], .report = sandbox->report, .sample.circumstance = ""};
    memory_init(&tester->memory, (neap_allocator){0}, machine_memory());
    lists_init(&tester->lists);
    tester_lay_out(tester);
    tester_host_init(tester);
    tester_run(tester, levels[1]);
}

bool tester_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                        neap_error *verdict) {
    const neap_kernel *const levels[] = {baseline, avx2};
    tester_report report;
    sandbox_exit exit;
    if (!sandbox_run((sandbox){run_child, on_fault, levels, &report, sizeof report, seconds},
                     &exit))
        return FAIL(verdict, "can't start its test: %s", strerror(errno));
    if (report.concluded) {
        *verdict = report.verdict;
        return report.passed;
    }
    if (exit.timed_out)
        return FAIL(verdict, "it hangs: one pass over the rows was not over after %g s", seconds);
    if (exit.signal) return FAIL(verdict, "it crashed: %s", signal_text(exit.signal));
    return FAIL(verdict, "it ended the process; use neap_fail instead");
}
