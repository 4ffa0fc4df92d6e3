#include "host/bridge_csv.h"

#include "base/vector.h"
#include "tools/decimal.h"
#include "tools/utf8.h"

#include <csv.h>
#include <string.h>

enum {
    OPTIONS = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL,
    CELL_GROWTH = 65536,
    HELD_BYTES = 1 << 30 /* of rows that are not dropped, so that their offsets fit */
};

typedef struct csv_reader {
    neap_csv shown; /* first, so that Lua's pointer is to both */
    struct csv_parser parser;
    memory memory;
    VECTOR(neap_csv_row) rows;
    VECTOR(neap_csv_cell) cells;
    VECTOR(char) text;
    /* The row that is being parsed. */
    double row_line;
    size_t row_cell, row_text;
    bool is_after_return; /* the last row ended in CR, so an LF may belong to it */
} csv_reader;

/* Copies a cell, and ends it with a 0. Returns its length. */
static size_t copy_text(csv_reader *self, char *to, const char *from, size_t length, bool *ascii) {
    size_t count = 0;
    uint8_t bits = 0;
    for (size_t i = 0; i < length; i++) {
        char c = from[i];
        if (c == '\r' || c == '\n') {
            i += c == '\r' && i + 1 < length && from[i + 1] == '\n';
            c = '\n';
            self->shown.line++;
        }
        bits |= (uint8_t)c;
        to[count++] = c;
    }
    to[count] = 0;
    *ascii = bits < 0x80;
    return count;
}

static bool read_number(const char *text, size_t length, neap_csv_cell *cell) {
    while (length && *text == ' ') text++, length--;
    while (length && text[length - 1] == ' ') length--;
    decimal read;
    if (!decimal_read(text, length, &read)) return false;
    cell->number = read.number;
    cell->may_be_code = read.has_bare_exponent;
    cell->kind = read.mark == '.'   ? NEAP_CSV_POINT
                 : read.mark == ',' ? NEAP_CSV_COMMA
                 : read.is_altered  ? NEAP_CSV_DIGITS
                                    : NEAP_CSV_PLAIN;
    return true;
}

static void end_cell(void *from, size_t length, void *user) {
    csv_reader *self = user;
    if (self->shown.status) return;
    if (self->cells.count - self->row_cell == NEAP_CSV_COLUMNS)
        self->shown.status = NEAP_CSV_TOO_WIDE;
    else if (!VECTOR_RESERVE(&self->memory, &self->cells, 1) ||
             !VECTOR_RESERVE(&self->memory, &self->text, length + 1))
        self->shown.status = NEAP_CSV_NO_MEMORY;
    if (self->shown.status) return;
    char *text = self->text.items + self->text.count;
    neap_csv_cell *cell = &self->cells.items[self->cells.count++];
    *cell = (neap_csv_cell){.start = (int32_t)self->text.count, .kind = NEAP_CSV_EMPTY};
    if (read_number(from, length, cell)) {
        memcpy(text, from, length);
    } else if (length) {
        bool ascii;
        length = copy_text(self, text, from, length, &ascii);
        cell->kind = ascii || utf8_is_valid(text, length) ? NEAP_CSV_TEXT : NEAP_CSV_BYTES;
    }
    cell->length = (int32_t)length;
    self->text.count += length;
}

static void end_row(int ending, void *user) {
    csv_reader *self = user;
    if (self->shown.status) return;
    const size_t count = self->cells.count - self->row_cell;
    const neap_csv_row row = {self->row_line, (int32_t)self->row_cell, (int32_t)count};
    if (self->text.count == self->row_text) {
        self->cells.count = self->row_cell;
    } else if (!VECTOR_PUSH(&self->memory, &self->rows, row)) {
        self->shown.status = NEAP_CSV_NO_MEMORY;
        return;
    }
    if (count || ending != '\n' || !self->is_after_return) self->shown.line++;
    self->is_after_return = ending == '\r';
    self->row_line = self->shown.line;
    self->row_cell = self->cells.count;
    self->row_text = self->text.count;
}

static void show(csv_reader *self) {
    self->shown.rows = self->rows.items;
    self->shown.cells = self->cells.items;
    self->shown.text = self->text.items;
    self->shown.row_count = (int32_t)self->rows.count;
    self->shown.column = (int32_t)(self->cells.count - self->row_cell) + 1;
}

neap_csv *neap_bridge_csv_open(uint8_t separator) {
    csv_reader *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    memory_init(&self->memory, (neap_allocator){0}, SIZE_MAX);
    csv_init(&self->parser, OPTIONS);
    csv_set_delim(&self->parser, separator);
    csv_set_blk_size(&self->parser, CELL_GROWTH);
    self->shown.line = self->row_line = 1;
    return &self->shown;
}

void neap_bridge_csv_close(neap_csv *csv) {
    csv_reader *self = (csv_reader *)csv;
    csv_free(&self->parser);
    VECTOR_FREE(&self->memory, &self->rows);
    VECTOR_FREE(&self->memory, &self->cells);
    VECTOR_FREE(&self->memory, &self->text);
    free(self);
}

static neap_csv_status parse(csv_reader *self, const char *text, size_t length) {
    struct csv_parser *parser = &self->parser;
    for (size_t at = 0;
         (at += csv_parse(parser, text + at, length - at, end_cell, end_row, self)) < length;) {
        if (csv_error(parser) != CSV_EPARSE) return NEAP_CSV_NO_MEMORY;
        if (parser->quoted) return NEAP_CSV_STRAY_QUOTE;
        /* A quote in a cell that didn't start with one, as in 5'11", can only be text. */
        csv_set_opts(parser, CSV_REPALL_NL);
        at += csv_parse(parser, text + at, 1, end_cell, end_row, self);
        csv_set_opts(parser, OPTIONS);
    }
    if (self->text.count + self->cells.count > HELD_BYTES) return NEAP_CSV_TOO_LARGE;
    const size_t held = self->text.count - self->row_text + parser->entry_pos;
    return held > NEAP_CSV_ROW_BYTES ? NEAP_CSV_TOO_LONG : NEAP_CSV_OK;
}

void neap_bridge_csv_parse(neap_csv *csv, const char *text, size_t length) {
    csv_reader *self = (csv_reader *)csv;
    if (csv->status) return;
    neap_csv_status status = NEAP_CSV_OK;
    if (text)
        status = parse(self, text, length);
    else if (csv_fini(&self->parser, end_cell, end_row, self))
        status = NEAP_CSV_OPEN_QUOTE;
    if (!csv->status) csv->status = (int32_t)status;
    show(self);
}

#define DROP_FIRST(vector, first)                                                                  \
    memmove((vector)->items, (vector)->items + (first),                                            \
            ((vector)->count -= (first)) * sizeof *(vector)->items)

void neap_bridge_csv_drop(neap_csv *csv, int32_t count) {
    csv_reader *self = (csv_reader *)csv;
    if (count == 0) return;
    const bool is_all = count == csv->row_count;
    const size_t cells = is_all ? self->row_cell : (size_t)self->rows.items[count].first;
    const size_t text = is_all ? self->row_text : (size_t)self->cells.items[cells].start;
    DROP_FIRST(&self->rows, (size_t)count);
    DROP_FIRST(&self->cells, cells);
    DROP_FIRST(&self->text, text);
    VECTOR_EACH (row, &self->rows) row->first -= (int32_t)cells;
    VECTOR_EACH (cell, &self->cells) cell->start -= (int32_t)text;
    self->row_cell -= cells;
    self->row_text -= text;
    show(self);
}
