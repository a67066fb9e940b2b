#include "store/sql.h"

void akis_sql_offer_values(akis_store *store)
{
    (void)store; /* PLACEHOLDER: sets get_value, put_value and delete_value. */
}
