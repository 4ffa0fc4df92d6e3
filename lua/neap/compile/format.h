/* The conversions of string.format, each of which appends to a string that has been begun, and
 * `print`. A precision of -1 is none. */

typedef struct conversion {
    char letter;
    int flags, width, precision;
} conversion;

static inline void append_copies(heap *heap, size_t start, const char *byte, int64_t count) {
    while (count-- > 0) string_append(heap, start, (text){byte, 1});
}

/* The prefix, the zeros and the body, padded to the width. */
static __attribute__((noinline, unused)) void
append_padded(heap *heap, size_t start, conversion how, const char *prefix, int zeros, text body) {
    if (!how.width && !*prefix && !zeros) return string_append(heap, start, body);
    const size_t length = __builtin_strlen(prefix);
    const int64_t padding = how.width - (int64_t)(length + (size_t)zeros + body.length);
    if (!(how.flags & (LEFT | ZEROS))) append_copies(heap, start, " ", padding);
    string_append(heap, start, (text){prefix, length});
    if ((how.flags & (LEFT | ZEROS)) == ZEROS) append_copies(heap, start, "0", padding);
    append_copies(heap, start, "0", zeros);
    string_append(heap, start, body);
    if (how.flags & LEFT) append_copies(heap, start, " ", padding);
}

static inline const char *sign_of(bool is_negative, int flags) {
    return is_negative ? "-" : flags & PLUS ? "+" : flags & SPACE ? " " : "";
}

static inline void format_string(heap *heap, size_t start, conversion how, double id) {
    text text = string_text(heap, id);
    if (text.length > (size_t)how.precision) text.length = (size_t)how.precision;
    how.flags &= LEFT;
    append_padded(heap, start, how, "", 0, text);
}

static inline void format_byte(heap *heap, size_t start, conversion how, double code) {
    how.flags &= LEFT;
    append_padded(heap, start, how, "", 0, (text){&(char){(char)(int32_t)code}, 1});
}

static __attribute__((unused)) void format_quoted(heap *heap, size_t start, conversion how,
                                                  double id) {
    const text source = string_text(heap, id);
    string_append(heap, start, (text){"\"", 1});
    for (size_t i = 0; i < source.length; i++) {
        const int byte = (uint8_t)source.bytes[i], next = source.bytes[i + 1];
        const bool is_code = (byte < ' ' && byte != '\n') || byte == 127;
        const char code[] = {'0' + byte / 100, '0' + byte / 10 % 10, '0' + byte % 10};
        const size_t digits = byte > 99 || (next >= '0' && next <= '9') ? 3 : 1 + (byte > 9);
        if (is_code || byte == '"' || byte == '\\' || byte == '\n')
            string_append(heap, start, (text){"\\", 1});
        string_append(heap, start,
                      is_code ? (text){code + 3 - digits, digits} : (text){source.bytes + i, 1});
    }
    string_append(heap, start, (text){"\"", 1});
}

static __attribute__((unused)) void format_integer(heap *heap, size_t start, conversion how,
                                                   double x) {
    const bool is_signed = how.letter == 'd' || how.letter == 'i',
               is_hex = (how.letter | 32) == 'x';
    const int64_t number = to_integer(!is_signed && x >= 0x1p63 ? x - 0x1p64 : x, INT64_MAX);
    const unsigned base = is_hex ? 16 : how.letter == 'o' ? 8 : 10;
    const char *prefix = is_signed ? sign_of(number < 0, how.flags) : "";
    char digits[24], *first = digits + sizeof digits;
    for (uint64_t rest = is_signed && number < 0 ? -(uint64_t)number : (uint64_t)number; rest;
         rest = base == 10 ? rest / 10 : rest >> (base == 16 ? 4 : 3))
        *--first =
            (how.letter == 'X' ? "0123456789ABCDEF"
                               : "0123456789abcdef")[base == 10 ? rest % 10 : rest & (base - 1)];
    if ((!number && how.precision) || (base == 8 && how.flags & ALTERNATE)) *--first = '0';
    if (number && is_hex && how.flags & ALTERNATE) prefix = how.letter == 'X' ? "0X" : "0x";
    const int length = (int)(digits + sizeof digits - first);
    if (how.precision >= 0) how.flags &= ~ZEROS;
    append_padded(heap, start, how, prefix, how.precision > length ? how.precision - length : 0,
                  (text){first, (size_t)length});
}

static __attribute__((unused)) void format_float(heap *heap, size_t start, conversion how,
                                                 double x) {
    char digits[LONGEST_NUMBER];
    text body = {how.letter & 32 ? (x == x ? "inf" : "nan") : (x == x ? "INF" : "NAN"), 3};
    if (__builtin_fabs(x) < INF)
        body = (text){digits, write_float(digits, x, how.letter,
                                          how.precision < 0 ? 6 : how.precision, how.flags)};
    else
        how.flags &= x == x ? ~ZEROS : ~(ZEROS | PLUS);
    append_padded(heap, start, how, sign_of(x == x && __builtin_signbit(x), how.flags), 0, body);
}

/* Prints a string that has been begun, and drops it. False if the run has failed. */
static inline bool string_print(heap *heap, const compiled_run *run, size_t row, size_t start) {
    if (heap->failed) return false;
    const text made = string_text(heap, -(double)start);
    heap->used = start;
    return run->calls->print(heap->batch, (uint32_t)row, made.bytes, made.length);
}
