/* Narrowing the rows of a query's tables to those that pass its sparse terms. It takes a bit for
 * each row, and a step for each member of the rarest component that the query asks for. */
#pragma once
#include "storage/query.h"

/* The query's spans must be whole chunks. False if memory ran out. */
bool query_sparse_filter(store *store, query *query);

/* After this, that can't fail for so many rows in so many chunks. False if memory ran out. */
bool query_sparse_reserve(store *store, size_t rows, size_t chunks);
