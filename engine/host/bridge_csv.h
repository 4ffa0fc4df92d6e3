/* The bridge to libcsv, which cuts a file's bytes into rows of cells: see lua/neap/csv, and
 * bridge.h. It needs no world. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

enum {
    NEAP_CSV_ROW_BYTES = 16777216,
    NEAP_CSV_COLUMNS = 65536
};

/* Those up to NEAP_CSV_DIGITS have a `number`. */
typedef enum neap_csv_kind {
    NEAP_CSV_PLAIN,  /* a number with no decimal mark */
    NEAP_CSV_POINT,  /* 1.5 */
    NEAP_CSV_COMMA,  /* 1,5 */
    NEAP_CSV_DIGITS, /* digits that a number would alter: 007, or 2^53 and more */
    NEAP_CSV_EMPTY,
    NEAP_CSV_TEXT,
    NEAP_CSV_BYTES /* not UTF-8 */
} neap_csv_kind;

typedef struct neap_csv_cell {
    double number;
    int32_t start, length; /* in `text`, where a line break is always LF */
    int32_t kind;
    bool may_be_code; /* a number such as 12e3, which as a key is text */
} neap_csv_cell;

typedef struct neap_csv_row {
    double line;          /* on which it starts */
    int32_t first, count; /* in `cells` */
} neap_csv_row;

typedef enum neap_csv_status {
    NEAP_CSV_OK,
    NEAP_CSV_STRAY_QUOTE,
    NEAP_CSV_OPEN_QUOTE,
    NEAP_CSV_TOO_LONG,
    NEAP_CSV_TOO_WIDE,
    NEAP_CSV_TOO_LARGE,
    NEAP_CSV_NO_MEMORY
} neap_csv_status;

/* The whole rows that have been parsed and not dropped, leaving out those with only empty cells.
 * The pointers are good until the next call. */
typedef struct neap_csv {
    const neap_csv_row *rows;
    const neap_csv_cell *cells;
    const char *text;
    int32_t row_count;
    int32_t status; /* once it is not NEAP_CSV_OK, no more is parsed */
    double line;    /* of the cell that is being parsed */
    int32_t column;
} neap_csv;

/* NULL if memory ran out. */
neap_csv *neap_bridge_csv_open(uint8_t separator);
void neap_bridge_csv_close(neap_csv *csv);

/* Parses the file's next bytes. NULL ends the file. */
void neap_bridge_csv_parse(neap_csv *csv, const char *text, size_t length);

/* Forgets the first rows. */
void neap_bridge_csv_drop(neap_csv *csv, int32_t count);

#pragma GCC visibility pop
