/* Reading a decimal number from text: correctly rounded, and the same in any locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct decimal {
    double number;
    char mark;              /* '.', ',' or 0 */
    bool is_altered;        /* it has only digits, and `number` would be written with others */
    bool has_bare_exponent; /* with no mark or sign, so it may be a code: 12e3 */
} decimal;

/* False unless the whole text is one finite number, such as -1.5, 1,5 or 2e-3. */
bool decimal_read(const char *text, size_t length, decimal *read);
