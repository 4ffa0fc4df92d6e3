/* How a vector loop takes turns with the scalar code. It follows the header that defines LANES. */

enum {
    LONGEST_SCALAR_RUN = 1024,
    WORTHWHILE_VECTOR_RUN = 16,
    SIFTED_ROWS = 64,
    UNSIFTED_RUNS = 15
};

/* The engine has SSE instructions, and while the upper halves are in use each call of it costs
 * 100 ns. GCC 11 to 13 forget to clear them in a loop that also calls a static function. */
INLINE void leave_vectors(void) {
#ifdef __AVX2__
    __builtin_ia32_vzeroupper();
#endif
}

/* A bit for each of `count` rows that is not idle. If few are idle, the next rows go unsifted. */
INLINE uint64_t end_sifting(size_t *unsifted, uint64_t idle, size_t count) {
    leave_vectors();
    if (*unsifted)
        --*unsifted;
    else if ((size_t)__builtin_popcountll(idle) < count / 4)
        *unsifted = UNSIFTED_RUNS;
    return ~idle & UINT64_MAX >> (SIFTED_ROWS - count);
}

/* The vector loop has stopped at row `i`, after `done` rows. Returns the row at which to try it
 * again. `*run` is how many rows the scalar code took last time, and it grows while the vector loop
 * keeps stopping early. */
INLINE size_t scalar_end(size_t *run, size_t done, size_t i, size_t limit) {
    leave_vectors();
    if (i + LANES > limit) return limit;
    if (done >= WORTHWHILE_VECTOR_RUN)
        *run = *run > LANES ? *run / 2 : LANES;
    else if (*run < LONGEST_SCALAR_RUN)
        *run *= 2;
    return i + *run < limit ? i + *run : limit;
}
