/* Interactive transactions. After a failed statement PostgreSQL refuses the rest, while SQLite goes
 * on or not, depending on the failure. Here any failure ends the transaction, on both. */
#include "db.h"

struct aw_txn {
    aw_db *db;
    void *conn;  /* null once the transaction has ended. */
    int failure; /* Why it did, unless by a commit. */
    bool busy;
};

int aw_db_begin(aw_db *db, aw_txn **txn, aw_error *err)
{
    aw_txn *made = aw_alloc(sizeof *made);
    made->db = db;
    db->unclosed_txns++;
    int rc = aw__db_call(db, &made->conn, (aw_db_request){.action = AW_DB_BEGIN}, err);
    if (rc == AW_OK)
        *txn = made;
    else
        aw_txn_close(made);
    return rc;
}

static void claim(aw_txn *txn)
{
    if (txn->busy)
        aw_panic("two tasks used one transaction at once");
    txn->busy = true;
}

static int step(aw_txn *txn, aw_db_request request, aw_error *err)
{
    claim(txn);
    int rc;
    if (txn->conn)
        rc = txn->failure = aw__db_call(txn->db, &txn->conn, request, err);
    else if (txn->failure)
        rc = aw_fail(err, txn->failure, "the transaction ended at an earlier failure: %s",
                     aw_status_text(txn->failure));
    else
        rc = aw_fail(err, AW_INVALID, "the transaction has been committed already");
    txn->busy = false;
    return rc;
}

int aw_txn_query(aw_txn *txn, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    aw_statement statement = {.sql = sql, .params = params};
    return step(txn, (aw_db_request){AW_DB_CONTINUE, &statement, 1, rows}, err);
}

int aw_txn_commit(aw_txn *txn, aw_error *err)
{
    return step(txn, (aw_db_request){.action = AW_DB_COMMIT}, err);
}

void aw_txn_close(aw_txn *txn)
{
    if (!txn)
        return;
    claim(txn);
    txn->db->unclosed_txns--;
    if (txn->conn)
        aw__db_leave(txn->db, &txn->conn);
    free(txn);
}
