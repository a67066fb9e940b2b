/* What every call to a database goes through: checks, the timeout, and the count of slow ones. */
#include "db.h"

#include "loop/internal.h"

#include <inttypes.h>

static const char *after(const char *text, const char *mark)
{
    const char *found = strstr(text, mark);
    return found ? found + strlen(mark) : "";
}

static aw_str first_word(const char *sql)
{
    for (;;) {
        if (sql[0] == '-' && sql[1] == '-')
            sql = after(sql, "\n");
        else if (sql[0] == '/' && sql[1] == '*')
            sql = after(sql + 2, "*/");
        else if (sql[0] == ';' || (sql[0] > 0 && sql[0] <= ' '))
            sql++;
        else
            break;
    }
    aw_str word = {sql, 0};
    while (aw_lower(sql[word.size]) >= 'a' && aw_lower(sql[word.size]) <= 'z')
        word.size++;
    return word;
}

/* A statement that began or ended a transaction would split a batch, or leave its connection to the
 * next caller in a state that nobody asked for. */
static int check(const char *sql, aw_error *err)
{
    static const aw_str reserved[] = {
        {"abort", 5},   {"begin", 5},    {"commit", 6},    {"end", 3},
        {"release", 7}, {"rollback", 8}, {"savepoint", 9}, {"start", 5},
    };
    aw_str word = first_word(sql ?: "");
    if (!*word.data)
        return aw_fail(err, AW_INVALID, "the statement is empty");
    for (size_t i = 0; i < AW_COUNT(reserved); i++) {
        if (word.size == reserved[i].size && aw_lower(*word.data) == *reserved[i].data &&
            aw_str_is(word, reserved[i].data))
            return aw_fail(err, AW_INVALID, "%.*s cannot be a statement: use aw_db_begin",
                           AW_STR_ARG(word));
    }
    return AW_OK;
}

static int dispatch(aw_db *db, void **conn, const aw_db_request *request, aw_error *err)
{
    int rc = aw_canceled();
    if (rc != AW_OK)
        return aw_fail(err, rc, "%s before the statement began", aw_status_text(rc));
    for (size_t i = 0; i < request->count; i++) {
        rc = check(request->statements[i].sql, err);
        if (rc != AW_OK)
            return rc;
    }
    if (*conn)
        return db->driver->run(*conn, request, err);
    if (request->action == AW_DB_READ && db->driver->read)
        return db->driver->read(db->source, request, err);
    return aw__db_start(db, conn, request, err);
}

static int run_as_user(aw_db *db, void **conn, const aw_db_request *request, aw_error *err)
{
    int rc = *conn ? AW_OK : aw__db_enter(db, err);
    if (rc != AW_OK)
        return rc;
    rc = dispatch(db, conn, request, err);
    if (rc != AW_OK || (request->action != AW_DB_BEGIN && request->action != AW_DB_CONTINUE))
        aw__db_leave(db, conn);
    return rc;
}

int aw__db_call(aw_db *db, void **conn, aw_db_request request, aw_error *err)
{
    aw_rows rows = {}, *wanted = request.rows;
    request.rows = wanted ? &rows : nullptr;
    int64_t timeout_ms = db->options.timeout_ms, started_ns = aw_now_ns();

    aw_scope *limit = aw_scope_enter(timeout_ms);
    int rc = run_as_user(db, conn, &request, err);
    if (aw_scope_close(limit) != AW_OK && rc == AW_TIMEOUT && aw_canceled() == AW_OK)
        aw_error_wrap(err, "past the database's timeout of %" PRId64 " ms", timeout_ms);

    aw_loop *loop = aw_loop_current();
    if (aw_ms_since(started_ns) >= loop->options.slow_query_ms)
        loop->stats.slow_queries++;
    if (rc == AW_OK && wanted)
        *wanted = rows;
    else
        aw_rows_free(&rows);
    return rc;
}

int aw_db_query(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    aw_statement statement = {.sql = sql, .params = params};
    return aw__db_call(db, &(void *){}, (aw_db_request){AW_DB_READ, &statement, 1, rows}, err);
}

int aw_db_execute(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    aw_statement statement = {.sql = sql, .params = params};
    return aw__db_call(db, &(void *){}, (aw_db_request){AW_DB_WRITE, &statement, 1, rows}, err);
}
