/* `page` and `pageSize`, for the lists that bring them into range and do not refuse them. */
#pragma once

#include "api/exchange.h"

enum { AKIS_MAX_PAGE_SIZE = 100 };

typedef struct akis_paging {
    size_t skip, size;
} akis_paging;

int akis_read_paging(const akis_exchange *x, akis_paging *page, aw_error *err);

/* How many of `total` items are on the page. */
size_t akis_page_count(akis_paging page, size_t total);

/* The members `page`, `pageSize` and `hasNext`. */
void akis_put_paging(aw_buf *out, akis_paging page, size_t total);
