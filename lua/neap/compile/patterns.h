/* Matching Lua's patterns. library/patterns.lua has checked each, and made it a list of items.
 *
 * A match is some cells of the heap, which hold offsets in the string: where the match starts and
 * ends, and then the same for each capture. A position capture ends at -1. */

typedef struct pattern_item {
    /* '1', '?', '*' or '-': so many bytes of the set.  'm': notes the offset in cell `a`.
     * 'b': from an `a` to the `b` that balances it.    'f': a frontier of the set.
     * 'r': the capture that starts in cell `a`, again. '$': the string's end.  0: the pattern's. */
    uint8_t kind, a, b;
    uint32_t set[8];
} pattern_item;

static inline bool item_has(const pattern_item *item, char byte) {
    return item->set[(uint8_t)byte / 32] >> (uint8_t)byte % 32 & 1;
}

/* Whether the items match from an offset on. It calls itself once for each item that repeats. */
static __attribute__((unused)) bool match_at(text source, size_t at, const pattern_item *item,
                                             double *match) {
    const char *bytes = source.bytes;
    for (;; item++) {
        size_t count = 0;
        switch (item->kind) {
        case 0: match[1] = (double)at; return true;
        case 'm': match[item->a] = (double)at; break;
        case '1':
            if (at == source.length || !item_has(item, bytes[at++])) return false;
            break;
        case '$':
            if (at != source.length) return false;
            break;
        case 'f':
            if (item_has(item, at ? bytes[at - 1] : 0) || !item_has(item, bytes[at])) return false;
            break;
        case 'b':
            if ((uint8_t)bytes[at++] != item->a) return false;
            for (count = 1; count; at++) {
                if (at == source.length) return false;
                count += (uint8_t)bytes[at] == item->b ? -1 : (uint8_t)bytes[at] == item->a;
            }
            break;
        case 'r':
            count = whole(match[item->a + 1] - match[item->a]);
            if (count > source.length - at ||
                __builtin_memcmp(bytes + whole(match[item->a]), bytes + at, count) != 0)
                return false;
            at += count;
            break;
        case '-':
            while (!match_at(source, at, item + 1, match))
                if (at == source.length || !item_has(item, bytes[at++])) return false;
            return true;
        default:
            while (at + count < source.length && item_has(item, bytes[at + count]) &&
                   !(count && item->kind == '?'))
                count++;
            for (; count; count--)
                if (match_at(source, at + count, item + 1, match)) return true;
        }
    }
}

/* The offset of the first match from `from` on, or 0. */
static __attribute__((unused)) double pattern_search(heap *heap, double id, double from,
                                                     const pattern_item *items, size_t captures,
                                                     bool is_anchored) {
    const text source = string_text(heap, id);
    const size_t match = heap_take(heap, 2 + captures * 2);
    if (!match) return 0;
    for (size_t i = 1; i <= captures; i++) heap->cells[match + i * 2 + 1] = -1;
    for (size_t at = whole(from); at <= source.length; at++) {
        heap->cells[match] = (double)at;
        if (match_at(source, at, items, heap->cells + match)) return (double)match;
        if (is_anchored) break;
    }
    heap->used = match;
    return 0;
}

/* What gsub makes of a replacement string for a match; 0 if it names a capture that isn't there. */
static __attribute__((unused)) double pattern_expand(heap *heap, double id, double match,
                                                     double captures, double replacement) {
    const text source = string_text(heap, id), with = string_text(heap, replacement);
    const size_t start = string_begin(heap);
    for (size_t i = 0; i < with.length; i++) {
        const bool is_escape = with.bytes[i] == '%';
        const int number = with.bytes[i += is_escape] - '0';
        if (!is_escape || number < 0 || number > 9) {
            string_append(heap, start, (text){with.bytes + i, 1});
            continue;
        }
        if (number > captures && number > 1) return 0;
        const double *span = heap->cells + whole(match) + (captures ? number * 2 : 0);
        if (span[1] < 0)
            string_append_number(heap, start, span[0] + 1, 0);
        else
            string_append(heap, start,
                          (text){source.bytes + whole(span[0]), whole(span[1] - span[0])});
    }
    return string_end(heap, start);
}
