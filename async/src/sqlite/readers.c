/* Taking and dropping a snapshot costs more system calls than a point query costs in all, so reads
 * that wait in the queue together share one. That is never stale: a snapshot serves only the reads
 * whose tickets were drawn before it was taken, and so holds every commit that came before them.
 *
 * An open snapshot holds back checkpoints, so it is dropped as soon as those reads have left the
 * queue. */
#include "readers.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    aw__sqlite_conn conn;
    uint64_t last_ticket; /* That its snapshot may serve. Zero when it has none. */
    bool lent;
} reader;

struct aw__sqlite_readers {
    _Atomic uint64_t drawn;
    pthread_mutex_t lock; /* Guards what follows, but for the readers that are lent. */
    uint64_t dequeued;
    size_t count;
    reader items[];
};

aw__sqlite_readers *aw__sqlite_readers_new(size_t count)
{
    aw__sqlite_readers *readers = aw_alloc(sizeof *readers + count * sizeof(reader));
    readers->count = count;
    pthread_mutex_init(&readers->lock, nullptr);
    return readers;
}

void aw__sqlite_readers_close(aw__sqlite_readers *readers)
{
    for (size_t i = 0; i < readers->count; i++)
        aw__sqlite_disconnect(&readers->items[i].conn);
}

void aw__sqlite_readers_free(aw__sqlite_readers *readers)
{
    pthread_mutex_destroy(&readers->lock);
    free(readers);
}

uint64_t aw__sqlite_readers_ticket(aw__sqlite_readers *readers)
{
    return ++readers->drawn;
}

static void drop_snapshot(reader *r)
{
    aw__sqlite_unpin(&r->conn);
    r->last_ticket = 0;
}

static void drop_if_spent(const aw__sqlite_readers *readers, reader *r)
{
    if (!r->lent && r->last_ticket && r->last_ticket <= readers->dequeued)
        drop_snapshot(r);
}

static void count_dequeued(aw__sqlite_readers *readers)
{
    readers->dequeued++;
    for (size_t i = 0; i < readers->count; i++)
        drop_if_spent(readers, &readers->items[i]);
}

void aw__sqlite_readers_forfeit(aw__sqlite_readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    count_dequeued(readers);
    pthread_mutex_unlock(&readers->lock);
}

/* The first that is free, so that no more are opened than are needed at once. */
static reader *borrow(aw__sqlite_readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    reader *r = readers->items;
    while (r->lent)
        r++;
    r->lent = true;
    count_dequeued(readers);
    pthread_mutex_unlock(&readers->lock);
    return r;
}

static void give_back(aw__sqlite_readers *readers, reader *r)
{
    pthread_mutex_lock(&readers->lock);
    r->lent = false;
    drop_if_spent(readers, r);
    pthread_mutex_unlock(&readers->lock);
}

static void renew_snapshot(aw__sqlite_readers *readers, reader *r, uint64_t ticket,
                           const aw_cancel *cancel)
{
    if (r->last_ticket)
        drop_snapshot(r);
    uint64_t drawn = readers->drawn;
    if (drawn > ticket && aw__sqlite_pin(&r->conn, cancel))
        r->last_ticket = drawn;
}

int aw__sqlite_readers_run(aw__sqlite_readers *readers, uint64_t ticket,
                           const aw__sqlite_source *source, const aw_db_request *request,
                           const aw_cancel *cancel, aw_error *err)
{
    reader *r = borrow(readers);
    int rc = aw__sqlite_connect(&r->conn, source, false, cancel, err);
    if (rc == AW_OK && ticket > r->last_ticket)
        renew_snapshot(readers, r, ticket, cancel);
    if (rc == AW_OK)
        rc = aw__sqlite_run(&r->conn, request, cancel, err);
    give_back(readers, r);
    return rc;
}
