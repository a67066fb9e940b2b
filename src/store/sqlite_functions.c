/* Lets SQLite do the tests of examine.h where the rows are. No table or index mentions these
 * functions, so any SQLite can still read, check and repair the file. */
#include "store/sqlite_functions.h"

#include "store/examine.h"
#include "json/key.h"

/* akis_key(data, path): the key of the value. */
static aw_value key_at(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data = akis_doc_of(args[0].bytes);
    akis_key_add(scratch, akis_value_at(data, args[1].bytes));
    akis_doc_unref(data);
    return aw_blob(scratch->data, scratch->size);
}

/* akis_string(data, path): the value if it is a string, and else null. */
static aw_value string_at(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data = akis_doc_of(args[0].bytes);
    aw_str text = akis_value_str(akis_value_at(data, args[1].bytes));
    aw_buf_add(scratch, text);
    akis_doc_unref(data);
    return text.data ? aw_text(aw_buf_str(scratch)) : aw_null();
}

/* akis_holds(text, test, part) */
static aw_value holds(const aw_value *args, aw_buf *scratch)
{
    return aw_int(akis_holds(args[0].bytes, (akis_test)args[1].integer, args[2].bytes, scratch));
}

/* akis_includes(data, path, json) */
static aw_value includes(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data = akis_doc_of(args[0].bytes);
    bool found = akis_includes(akis_value_at(data, args[1].bytes), args[2].bytes, scratch);
    akis_doc_unref(data);
    return aw_int(found);
}

const aw_db_function akis_sqlite_functions[] = {
    {"akis_key", 2, key_at},
    {"akis_string", 2, string_at},
    {"akis_holds", 3, holds},
    {"akis_includes", 3, includes},
    {},
};
