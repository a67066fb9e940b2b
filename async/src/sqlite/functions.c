/* The program's own SQL functions. */
#include "connection.h"

typedef struct {
    const aw__sqlite_conn *conn;
    const aw_db_function *function;
} binding;

aw_value aw__sqlite_value(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL)
        return aw_null();
    if (type == SQLITE_INTEGER)
        return aw_int(sqlite3_value_int64(value));
    if (type == SQLITE_FLOAT)
        return aw_double(sqlite3_value_double(value));
    /* SQLite gives no pointer for an empty blob. */
    const char *data =
        (type == SQLITE_BLOB ? sqlite3_value_blob(value) : (const void *)sqlite3_value_text(value))
            ?: "";
    size_t size = (size_t)sqlite3_value_bytes(value);
    return type == SQLITE_BLOB ? aw_blob(data, size) : aw_text((aw_str){data, size});
}

static void give_result(sqlite3_context *context, aw_value result)
{
    aw_str bytes = result.bytes;
    if (result.type == AW_VALUE_INT)
        sqlite3_result_int64(context, result.integer);
    else if (result.type == AW_VALUE_DOUBLE)
        sqlite3_result_double(context, result.real);
    else if (result.type == AW_VALUE_TEXT)
        sqlite3_result_text64(context, bytes.data, bytes.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    else if (result.type == AW_VALUE_BLOB)
        sqlite3_result_blob64(context, bytes.data, bytes.size, SQLITE_TRANSIENT);
}

static void call(sqlite3_context *context, int count, sqlite3_value **given)
{
    const binding *bound = sqlite3_user_data(context);
    /* SQLite counts steps between its own looks, however long a function makes each of them. */
    if (aw_cancel_status(bound->conn->cancel) != AW_OK) {
        sqlite3_result_error_code(context, SQLITE_INTERRUPT);
        return;
    }
    aw_value args[AW_DB_MAX_ARITY];
    for (int i = 0; i < count; i++)
        args[i] = aw__sqlite_value(given[i]);
    aw_buf scratch = {};
    give_result(context, bound->function->call(args, &scratch));
    aw_buf_free(&scratch);
}

int aw__sqlite_add_functions(aw__sqlite_conn *conn, const aw_db_function *functions)
{
    int code = SQLITE_OK;
    for (const aw_db_function *f = functions; code == SQLITE_OK && f && f->name; f++) {
        if (f->arity < 0 || f->arity > AW_DB_MAX_ARITY)
            aw_panic("the SQL function %s cannot take %d arguments", f->name, f->arity);
        binding *bound = aw_alloc(sizeof *bound);
        *bound = (binding){conn, f};
        code = sqlite3_create_function_v2(conn->handle, f->name, f->arity,
                                          SQLITE_UTF8 | SQLITE_DETERMINISTIC, bound, call, nullptr,
                                          nullptr, free);
    }
    return code;
}
