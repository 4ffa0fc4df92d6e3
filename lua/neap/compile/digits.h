/* Numbers as text, and `..`. The digits are worked out here, because the C library's follow the
 * locale, and it may round a tie another way than LuaJIT does. */

/* The flags of a conversion. library/format.lua has the same numbers. */
enum {
    LEFT = 1,
    PLUS = 2,
    SPACE = 4,
    ZEROS = 8,
    ALTERNATE = 16,
    TIES_AWAY = 32 /* from zero, and not to the even digit */
};

enum {
    LIMB = 1000000000,
    MOST_LIMBS = 88,
    LONGEST_NUMBER = 512 /* 309 digits before the point, and 99 after it */
};

/* The number 0.digits times ten to the `point`. Its last digit is not 0. */
typedef struct decimal {
    int count, point;
    char digits[MOST_LIMBS * 9];
} decimal;

static inline void decimal_trim(decimal *number) {
    while (number->count && number->digits[number->count - 1] == '0') number->count--;
}

/* All the digits of a finite number's size. */
static __attribute__((unused)) void decimal_of(decimal *number, double x) {
    number->count = 0;
    number->point = 1;
    if (x == 0) return;
    int power, used = 0;
    uint64_t carry = (uint64_t)(frexp(__builtin_fabs(x), &power) * 0x1p53);
    power += __builtin_ctzll(carry) - 53;
    carry >>= __builtin_ctzll(carry);
    /* Halving is multiplying by five and moving the point. */
    uint32_t limbs[MOST_LIMBS];
    for (int left = power < 0 ? -power : power;;) {
        for (; carry; carry /= LIMB) limbs[used++] = (uint32_t)(carry % LIMB);
        if (!left) break;
        uint64_t factor = 1;
        for (; left && factor < LIMB; left--) factor *= power < 0 ? 5 : 2;
        for (int i = 0; i < used; i++, carry /= LIMB) {
            carry += limbs[i] * factor;
            limbs[i] = (uint32_t)(carry % LIMB);
        }
    }
    number->count = (used - 1) * 9;
    for (uint32_t top = limbs[used - 1]; top; top /= 10) number->count++;
    for (int at = number->count, i = 0; at; i++)
        for (int place = 0; place < 9 && at; place++, limbs[i] /= 10)
            number->digits[--at] = (char)('0' + limbs[i] % 10);
    number->point = number->count + (power < 0 ? power : 0);
    decimal_trim(number);
}

static inline char decimal_digit(const decimal *number, int at) {
    return at >= 0 && at < number->count ? number->digits[at] : '0';
}

static inline void decimal_round(decimal *number, int kept, int flags) {
    if (kept >= number->count) return;
    const char next = decimal_digit(number, kept);
    const bool to_even = next == '5' && kept + 1 == number->count && !(flags & TIES_AWAY);
    const bool up = to_even ? decimal_digit(number, kept - 1) & 1 : next >= '5';
    number->count = kept < 0 ? 0 : kept;
    while (up && number->count && number->digits[number->count - 1] == '9') number->count--;
    if (up && !number->count) {
        number->digits[number->count++] = '0';
        number->point++;
    }
    if (up) number->digits[number->count - 1]++;
    decimal_trim(number);
}

/* A quicker way to a number's size rounded to a few decimals. False if the error of the one product
 * could change the rounding. */
static inline bool decimal_of_few(decimal *number, double x, int decimals) {
    if (decimals > 9) return false;
    double scale = 1;
    for (int i = 0; i < decimals; i++) scale *= 10;
    const double scaled = __builtin_fabs(x) * scale;
    if (!(scaled >= 1 && scaled < 0x1p40)) return false;
    const double rest = scaled - (double)whole(scaled);
    if (__builtin_fabs(rest - 0.5) < 0x1p-10) return false;
    const size_t rounded = whole(scaled) + (rest > 0.5);
    number->count = 0;
    for (size_t left = rounded; left; left /= 10) number->count++;
    for (size_t left = rounded, at = (size_t)number->count; left; left /= 10)
        number->digits[--at] = (char)('0' + left % 10);
    number->point = number->count - decimals;
    decimal_trim(number);
    return true;
}

/* Writes a finite number's size as %e, %f or %g does, and returns the length. */
static __attribute__((unused)) size_t write_float(char *start, double x, char conversion,
                                                  int precision, int flags) {
    decimal number;
    const char form = conversion | 32;
    if (form != 'f' || !decimal_of_few(&number, x, precision)) decimal_of(&number, x);
    if (form == 'g' && precision) precision--;
    decimal_round(&number, precision + (form == 'f' ? number.point : 1), flags);
    const int power = number.point - 1;
    const bool has_power = form == 'e' || (form == 'g' && (power < -4 || power > precision));
    const int point = has_power ? 1 : number.point;
    if (form == 'g') precision = (flags & ALTERNATE ? precision + 1 : number.count) - point;
    char *out = start;
    for (int at = point > 0 ? 0 : point - 1; at < point; at++) *out++ = decimal_digit(&number, at);
    if (precision > 0 || flags & ALTERNATE) *out++ = '.';
    for (int i = 0; i < precision; i++) *out++ = decimal_digit(&number, point + i);
    if (!has_power) return (size_t)(out - start);
    const int size = power < 0 ? -power : power;
    *out++ = conversion & 32 ? 'e' : 'E';
    *out++ = power < 0 ? '-' : '+';
    for (int place = size < 100 ? 10 : 100; place; place /= 10)
        *out++ = (char)('0' + size / place % 10);
    return (size_t)(out - start);
}

/* As Lua's tostring shows it. */
static __attribute__((unused)) void string_append_number(heap *heap, size_t start, double x,
                                                         int flags) {
    char digits[32], *first = digits + sizeof digits;
    const double size = __builtin_fabs(x);
    if (x == x && __builtin_signbit(x)) string_append(heap, start, (text){"-", 1});
    if (!(size < INF)) return string_append(heap, start, (text){x == x ? "inf" : "nan", 3});
    if (!among(size, 1, 1e14 - 1))
        return string_append(heap, start, (text){digits, write_float(digits, x, 'g', 14, flags)});
    for (size_t rest = whole(size); rest; rest /= 10) *--first = (char)('0' + rest % 10);
    string_append(heap, start, (text){first, (size_t)(digits + sizeof digits - first)});
}

/* Begins a string with some strings and numbers. */
static __attribute__((noinline, unused)) size_t string_begin_with(heap *heap, const value *parts,
                                                                  size_t count, int flags) {
    const size_t start = string_begin(heap);
    for (size_t i = 0; i < count && !heap->failed; i++)
        if (parts[i].tag == TAG_NUMBER)
            string_append_number(heap, start, parts[i].data, flags);
        else
            string_append(heap, start, string_text(heap, parts[i].data));
    return start;
}
