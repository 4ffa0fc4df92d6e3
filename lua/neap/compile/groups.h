/* How a vector loop takes turns with the scalar code. It follows the header that defines LANES. */

enum {
    LONGEST_SCALAR_RUN = 1024,
    WORTHWHILE_VECTOR_RUN = 16
};

/* The vector loop has stopped at row `i`, after `done` rows. Returns the row at which to try it
 * again. `*run` is how many rows the scalar code took last time, and it grows while the vector loop
 * keeps stopping early. */
INLINE size_t scalar_end(size_t *run, size_t done, size_t i, size_t limit) {
#ifdef __AVX2__
    /* The engine has SSE instructions, and while the upper halves are in use each call of it costs
     * 100 ns. GCC 11 to 13 forget to clear them in a loop that also calls a static function. */
    __builtin_ia32_vzeroupper();
#endif
    if (i + LANES > limit) return limit;
    if (done >= WORTHWHILE_VECTOR_RUN)
        *run = *run > LANES ? *run / 2 : LANES;
    else if (*run < LONGEST_SCALAR_RUN)
        *run *= 2;
    return i + *run < limit ? i + *run : limit;
}
