#include "engine/cluster/membership.h"

struct akis_lock {
    aw_semaphore semaphore;
    size_t wanted, size;
    bool keeps_nodes_out;
    akis_id digest; /* Its name in a cluster. */
    char name[];
};

/* Whoever waits for a lock takes its failure for the store's, and so for a passing one. */
static int keep_nodes_out(akis_engine *engine, akis_lock *lock, int64_t since_ns, aw_error *err)
{
    int64_t left_ms = AKIS_LOCK_PATIENCE_MS - aw_ms_since(since_ns);
    lock->digest = AKIS_DIGEST(AW_STR("lock"), ((aw_str){lock->name, lock->size}));
    int rc = engine->cluster->lock(engine->cluster, &lock->digest, left_ms > 0 ? left_ms : 0, err);
    lock->keeps_nodes_out = rc == AW_OK;
    return rc == AKIS_BUSY ? akis_give_up_on_lock(err) : rc;
}

int akis_give_up_on_lock(aw_error *err)
{
    return aw_fail(err, AKIS_STORE_FAILED, "another node has held a lock for over %d s",
                   AKIS_LOCK_PATIENCE_MS / 1000);
}

int akis_lock_take(akis_engine *engine, aw_str name, akis_lock **taken, aw_error *err)
{
    akis_lock *lock = aw_map_get(&engine->locks, name);
    if (!lock) {
        lock = aw_alloc(sizeof *lock + name.size);
        lock->semaphore.permits = 1;
        lock->size = name.size;
        aw_map_put(&engine->locks, (aw_str){memcpy(lock->name, name.data, name.size), name.size},
                   lock);
    }
    lock->wanted++;
    int64_t since_ns = engine->cluster ? aw_now_ns() : 0;
    aw_semaphore_acquire_shielded(&lock->semaphore);
    int rc = engine->cluster ? keep_nodes_out(engine, lock, since_ns, err) : AW_OK;
    if (rc == AW_OK)
        *taken = lock;
    else
        akis_lock_release(engine, lock);
    return rc;
}

int akis_lock_key(akis_engine *engine, const akis_workflow *workflow, const char *key,
                  akis_lock **lock, aw_error *err)
{
    char *name = aw_format("%s/%s/%s", workflow->domain, workflow->key, key);
    int rc = akis_lock_take(engine, aw_str_of(name), lock, err);
    free(name);
    return rc;
}

void akis_lock_release(akis_engine *engine, akis_lock *lock)
{
    if (!lock)
        return;
    if (lock->keeps_nodes_out)
        engine->cluster->unlock(engine->cluster, &lock->digest);
    lock->keeps_nodes_out = false;
    aw_semaphore_release(&lock->semaphore);
    if (--lock->wanted == 0)
        free(aw_map_remove(&engine->locks, (aw_str){lock->name, lock->size}));
}
