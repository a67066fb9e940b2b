#include "store/sql.h"

void akis_sql_offer_queries(akis_store *store)
{
    (void)store; /* PLACEHOLDER: sets `store->queries`. */
}
