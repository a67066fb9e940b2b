/* Resource locks: names that one instance at a time holds, for a while. Nobody waits for one. */
#include "engine/scene.h"

enum { MAX_NAME_BYTES = 1000 };

static int name_lock(const akis_scene *scene, const akis_resource_lock *lock, char **name,
                     aw_error *err)
{
    akis_doc *result = NULL;
    int rc = akis_scene_call(scene, lock->name, AKIS_HANDLER, &result, err);
    aw_str text = akis_value_text(akis_doc_root(result));
    if (rc == AKIS_SCRIPT_FAILED)
        rc = aw_fail(err, AKIS_LEASE_NAME_FAILED, "the lock's keyExpression failed: %s",
                     err->message);
    else if (rc == AW_OK && (!aw_str_trim(text).size || text.size > MAX_NAME_BYTES))
        rc =
            aw_fail(err, AKIS_LEASE_UNNAMED,
                    "the lock's keyExpression must return a text of 1 to %d bytes", MAX_NAME_BYTES);
    if (rc == AW_OK)
        *name = aw_format("%s/%s", scene->instance->workflow->domain, text.data);
    akis_doc_unref(result);
    return rc;
}

/* Also those that have expired, so that the list does not grow with every name ever held. */
static void forget(akis_instance *instance, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < instance->lease_count; i++) {
        akis_held_lease lease = instance->leases[i];
        if (lease.expires_ms > aw_wall_ms() && strcmp(lease.name, name) != 0)
            instance->leases[kept++] = lease;
        else
            free(lease.name);
    }
    instance->lease_count = kept;
}

static int take(akis_run *run, const akis_held_lease *lease, int if_held, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    int rc = store->take_lease(
        store, &(akis_lease){lease->name, run->id, aw_wall_ms(), lease->expires_ms}, err);
    return rc == AKIS_STALE ? aw_fail(err, if_held, "another instance holds the resource lock")
                            : rc;
}

int akis_work_lock(akis_run *run, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    akis_store *store = run->engine->env.store;
    const akis_resource_lock *lock = scene->hop->command.transition->lock;
    akis_held_lease lease = {0};
    int rc = name_lock(scene, lock, &lease.name, err);
    if (rc == AW_OK && scene->run && (rc = akis_commit(run)) != AW_OK)
        *err = *run->lost;

    lease.expires_ms = aw_wall_ms() + lock->ttl_ms;
    if (rc == AW_OK && lock->action == AKIS_RELEASE)
        rc = store->drop_lease(store, lease.name, &run->id, err);
    else if (rc == AW_OK)
        rc = take(run, &lease, lock->rejects ? AKIS_LEASE_REFUSED : AKIS_LEASE_LOST, err);
    if (rc == AW_OK)
        forget(instance, lease.name);
    if (rc == AW_OK && lock->action != AKIS_RELEASE)
        *AW_PUSH(instance->leases, instance->lease_count) = lease;
    else
        free(lease.name);
    return rc;
}

int akis_retake_leases(akis_run *run, aw_error *err)
{
    akis_instance *instance = run->instance;
    akis_store *store = run->engine->env.store;
    forget(instance, "");
    for (size_t i = 0; i < instance->lease_count; i++) {
        int rc = take(run, &instance->leases[i], AKIS_LEASE_REFUSED, err);
        if (rc == AW_OK)
            continue;
        while (i-- > 0)
            store->drop_lease(store, instance->leases[i].name, &run->id, NULL);
        return rc;
    }
    return AW_OK;
}
