/* The public headers compile as C++, and their functions link from it. */
#include <neap/neap.h>

static void count_runs(const neap_batch *batch) {
    ++*static_cast<int *>(batch->user);
}

static const neap_kernel kernels[] = {{"count", count_runs, {}, {}, {}, {}, {}}, {}};

NEAP_PACK("plus", kernels)

int main() {
    int runs = 0;
    neap_system_def def = {};
    def.name = "count";
    def.kernel = "plus.count";
    def.user = &runs;
    neap_world *world = neap_world_create(nullptr, nullptr);
    const bool stepped = neap_world_add_pack(world, &neap_pack_entry) == NEAP_OK &&
                         neap_world_system(world, &def) == NEAP_OK &&
                         neap_world_step(world, 3) == NEAP_OK;
    return neap_world_destroy(world, nullptr) == NEAP_OK && stepped && runs == 3 ? 0 : 1;
}
