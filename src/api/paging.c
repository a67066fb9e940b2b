#include "api/paging.h"

#include "json/write.h"

enum { PAGE_SIZE = 20 };

static size_t clamp(int64_t value, int64_t most)
{
    return (size_t)(value < 1 ? 1 : value > most ? most : value);
}

int akis_read_paging(const akis_exchange *x, akis_paging *page, aw_error *err)
{
    int64_t number = 1, size = PAGE_SIZE;
    int rc = akis_query_int(x, "page", &number, err) ?: akis_query_int(x, "pageSize", &size, err);
    page->size = clamp(size, AKIS_MAX_PAGE_SIZE);
    page->skip = (clamp(number, INT32_MAX) - 1) * page->size;
    return rc;
}

size_t akis_page_count(akis_paging page, size_t total)
{
    size_t left = total > page.skip ? total - page.skip : 0;
    return left < page.size ? left : page.size;
}

void akis_put_paging(aw_buf *out, akis_paging page, size_t total)
{
    akis_put_int(out, "page", (int64_t)(page.skip / page.size) + 1);
    akis_put_int(out, "pageSize", (int64_t)page.size);
    akis_put_bool(out, "hasNext", total > page.skip + page.size);
}
