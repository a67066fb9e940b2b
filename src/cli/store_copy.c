#include "cli/store_copy.h"

#include "store/copy/copy.h"

#include <aw/loop.h>

#include <inttypes.h>

enum { REPORT_MS = 1000 };

typedef struct {
    akis_copy_observer observer;
    int64_t reported_ns, rows;
} reporter;

/* A line at the end of each pass, and one a second meanwhile. */
static void report(akis_copy_observer *observer, const akis_copy_progress *p)
{
    reporter *r = AW_CONTAINER(observer, reporter, observer);
    r->rows += p->phase == AKIS_COPYING;
    if (p->rows_done != p->rows && aw_ms_since(r->reported_ns) < REPORT_MS)
        return;
    printf("%s: %s %" PRId64 " of %" PRId64 " rows\n", p->table,
           p->phase == AKIS_COPYING ? "sent" : "read back", p->rows_done, p->rows);
    fflush(stdout);
    r->reported_ns = aw_now_ns();
}

int akis_copy_store(const akis_options *options, aw_error *err)
{
    int64_t began_ns = aw_now_ns();
    reporter r = {{report}, .reported_ns = began_ns};
    int rc = akis_store_copy(options->data, options->store, &r.observer, err);
    if (rc == AW_OK)
        printf("Copied and verified %" PRId64 " rows in %.1f s. From now on, serve with --store "
               "and no longer from %s.\n",
               r.rows, (double)aw_ms_since(began_ns) / 1000, options->data);
    return rc;
}
