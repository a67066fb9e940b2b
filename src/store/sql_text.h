/* PostgreSQL refuses text that is not UTF-8 or holds a NUL, and long text in an index. One such
 * value would fail its whole batch, so a write that may have any is looked over before it joins. */
#pragma once

#include "store/sql.h"

/* An index entry takes 2,704 bytes, of which a domain, a workflow and an id need some. */
enum { AKIS_SQL_NAME_BYTES = 2048 };

/* Whether the database could hold all those values. */
bool akis_sql_can_hold(akis_store *store, aw_params values);

/* These give AW_INVALID unless it could. A name is indexed, and may be null. They may suspend. */
int akis_sql_check_text(akis_store *store, aw_str text, aw_error *err);
int akis_sql_check_name(akis_store *store, const char *name, aw_error *err);
int akis_sql_check_change(akis_store *store, const akis_change *change, aw_error *err);

/* For text that is only shown: it is cut to the size of a name, with U+FFFD for what is not UTF-8.
 * The value lasts as long as both `text` and the batch. */
aw_value akis_sql_remark(aw_batch *batch, const char *text);
