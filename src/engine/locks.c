#include "engine/core.h"

struct akis_lock {
    aw_semaphore semaphore;
    size_t wanted, size;
    char name[];
};

akis_lock *akis_lock_take(akis_engine *engine, aw_str name)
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
    aw_semaphore_acquire_shielded(&lock->semaphore);
    return lock;
}

akis_lock *akis_lock_key(akis_engine *engine, const akis_workflow *workflow, const char *key)
{
    char *name = aw_format("%s/%s/%s", workflow->domain, workflow->key, key);
    akis_lock *lock = akis_lock_take(engine, aw_str_of(name));
    free(name);
    return lock;
}

void akis_lock_release(akis_engine *engine, akis_lock *lock)
{
    if (!lock)
        return;
    aw_semaphore_release(&lock->semaphore);
    if (--lock->wanted == 0)
        free(aw_map_remove(&engine->locks, (aw_str){lock->name, lock->size}));
}
