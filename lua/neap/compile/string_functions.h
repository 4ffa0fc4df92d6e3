/* The simple functions of Lua's `string`, and `tonumber`. Offsets in a string count from 0. */

double strtod(const char *, char **);
unsigned long strtoul(const char *, char **, int);

static inline double string_slice(heap *heap, double id, double from, double to) {
    const char *bytes = string_text(heap, id).bytes;
    return string_from(heap,
                       from < to ? (text){bytes + whole(from), whole(to - from)} : (text){""});
}

static inline double string_of_bytes(heap *heap, const char *bytes, size_t count) {
    return string_from(heap, (text){bytes, count});
}

/* `how` is 'u' for upper, 'l' for lower or 'r' for reverse. */
static __attribute__((unused)) double string_change(heap *heap, double id, char how) {
    const text source = string_text(heap, id);
    const size_t start = string_begin(heap);
    string_append(heap, start, source);
    char *made = (char *)(heap->cells + start + 1);
    const char first = how == 'u' ? 'a' : 'A';
    for (size_t i = 0; i < source.length && !heap->failed; i++)
        if (how == 'r')
            made[i] = source.bytes[source.length - 1 - i];
        else if (made[i] >= first && made[i] < first + 26)
            made[i] ^= 32;
    return string_end(heap, start);
}

static __attribute__((unused)) double string_repeat(heap *heap, double id, double count,
                                                    double separator) {
    const text part = string_text(heap, id), between = string_text(heap, separator);
    const size_t start = string_begin(heap);
    for (double i = 0; i < count && part.length + between.length && !heap->failed; i++) {
        if (i) string_append(heap, start, between);
        string_append(heap, start, part);
    }
    return string_end(heap, start);
}

/* The first offset, from `at` on, at which one string has another; or -1. */
static __attribute__((unused)) double string_search(const heap *heap, double id, double wanted,
                                                    double at) {
    const text source = string_text(heap, id), part = string_text(heap, wanted);
    for (size_t i = whole(at); i + part.length <= source.length; i++)
        if (!text_compare((text){source.bytes + i, part.length}, part)) return (double)i;
    return -1;
}

/* ---- tonumber. Each form returns the offset of a value: the number, or the heap's nil. ---- */

enum {
    EXPONENT_LIMIT = 1 << 20 /* LuaJIT's */
};

static inline const char *skip_spaces(const char *at) {
    while (*at == ' ' || (*at >= '\t' && *at <= '\r')) at++;
    return at;
}

/* Moves past a word, in either case, if it is next. The word is in lower case. */
static inline bool skip_word(const char **at, const char *word) {
    size_t i = 0;
    for (; word[i]; i++)
        if (((*at)[i] | (word[i] >= 'a' ? 32 : 0)) != word[i]) return false;
    *at += i;
    return true;
}

/* Moves past a sign, and returns whether it was a minus. */
static inline bool skip_sign(const char **at) {
    return !skip_word(at, "+") && skip_word(at, "-");
}

static inline int digit_value(char byte) {
    if (byte >= '0' && byte <= '9') return byte - '0';
    return (byte | 32) >= 'a' && (byte | 32) <= 'z' ? (byte | 32) - 'a' + 10 : 36;
}

static inline double number_cell(heap *heap, double number) {
    const size_t cell = heap_take(heap, 2);
    if (!cell) return 0;
    heap->cells[cell] = TAG_NUMBER;
    heap->cells[cell + 1] = number;
    return (double)cell;
}

static inline bool scan_binary(const char **at, double *number) {
    const char *first = *at;
    uint64_t bits = 0;
    for (; digit_value(**at) < 2 && !(bits >> 63); ++*at) bits = bits * 2 + (**at == '1');
    *number = (double)bits;
    return *at > first;
}

/* strtod's point follows the locale, so it gets a copy of the digits with none. */
static inline bool scan_digits(const char **at, char *copy, double *number) {
    const int base = skip_word(at, "0x") ? 16 : 10;
    char *const first = (char *)__builtin_memcpy(copy, base == 16 ? "0x" : "00", 2) + 2;
    char *out = first;
    long power = 0, given = 0;
    *number = 0;
    for (bool has_point = false;; ++*at) {
        if (digit_value(**at) < base) {
            *number = *number * base + digit_value(*out++ = **at);
            power -= has_point ? (base == 16 ? 4 : 1) : 0;
        } else if (**at != '.' || has_point) {
            break;
        } else {
            has_point = true;
        }
    }
    if (skip_word(at, base == 16 ? "p" : "e")) {
        const bool is_negative = skip_sign(at);
        if (digit_value(**at) > 9) return false;
        for (; digit_value(**at) < 10; ++*at)
            if ((given = given * 10 + digit_value(**at)) >= EXPONENT_LIMIT) return false;
        power += is_negative ? -given : given;
    }
    if (power || *number >= 0x1p53) {
        snprintf(out, 24, "%c%ld", base == 16 ? 'p' : 'e', power);
        *number = strtod(copy, NULL);
    }
    return out > first;
}

static __attribute__((unused)) double string_to_number(heap *heap, double id) {
    const text source = string_text(heap, id);
    const size_t copy = heap_take(heap, source.length / 8 + 5);
    if (!copy) return 0;
    const char *at = skip_spaces(source.bytes);
    const bool is_negative = skip_sign(&at);
    double number = INF;
    bool is_number = true;
    if (skip_word(&at, "nan"))
        number = NOT_A_NUMBER;
    else if (skip_word(&at, "0b"))
        is_number = scan_binary(&at, &number);
    else if (!skip_word(&at, "infinity") && !skip_word(&at, "inf"))
        is_number = scan_digits(&at, (char *)(heap->cells + copy), &number);
    heap->used = copy;
    if (!is_number || skip_spaces(at) != source.bytes + source.length) return 0;
    return number_cell(heap, is_negative ? -number : number);
}

static __attribute__((unused)) double string_to_number_in(heap *heap, double id, double base) {
    if (base == 10) return string_to_number(heap, id);
    const char *at = skip_spaces(string_text(heap, id).bytes);
    const bool is_negative = skip_sign(&at);
    if (digit_value(*at) >= base) return 0;
    char *end;
    const double number = (double)strtoul(at, &end, (int)base);
    return *skip_spaces(end) ? 0 : number_cell(heap, is_negative ? -number : number);
}
