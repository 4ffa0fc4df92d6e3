/* The `beside` pack: loads for background steps and tasks, which exist only to be measured. */
#include <neap/kernel.h>

static void churn(const neap_batch *batch) {
    volatile uint64_t bits = batch->seed;
    for (uint64_t left = (uint64_t)batch->params[0]; left; left--) bits = neap_mix(bits);
}

static void twice(const neap_batch *batch) {
    *(float *)batch->columns[1] = 2 * *(const float *)batch->columns[0];
}

static void ask(const neap_batch *batch) {
    const float *x = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++)
        neap_submit(batch, i, "twice", &x[i], sizeof *x, batch->entities[i], 1);
}

static const neap_kernel kernels[] = {
    {.name = "churn", .run = churn, .params = (const neap_param[]){{"rounds", 0}, {0}}},
    {.name = "twice",
     .run = twice,
     .columns = (const neap_column[]){{"Input.x", NEAP_F32, NEAP_READ},
                                      {"Position.x", NEAP_F32, NEAP_WRITE},
                                      {0}}},
    {.name = "ask",
     .run = ask,
     .columns = (const neap_column[]){{"Velocity.x", NEAP_F32, NEAP_READ}, {0}}},
    {0},
};

NEAP_PACK("beside", kernels)
