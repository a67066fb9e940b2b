/* Resource locks: names that one instance at a time holds, for a while. Nobody waits for one.
 *
 * A lease changes hands in the commit of the work that asked for it, so work that is never accepted
 * leaves no trace. From the look at its owner until that commit, its name is locked. */
#include "engine/scene.h"

enum { MAX_NAME_BYTES = 1000 };

static int name_lock(const akis_scene *scene, const akis_resource_lock *lock, char **name,
                     aw_error *err)
{
    akis_doc *result = nullptr;
    int rc = akis_scene_call(scene, lock->name, AKIS_HANDLER, &result, err);
    aw_str text = akis_value_text(akis_doc_root(result));
    if (rc == AKIS_SCRIPT_FAILED)
        rc = aw_fail(err, AKIS_LEASE_NAME_FAILED, "the lock's keyExpression failed: %s",
                     err->message);
    else if (rc == AW_OK && (!aw_str_trim(text).size || text.size > MAX_NAME_BYTES))
        rc =
            aw_fail(err, AKIS_LEASE_UNNAMED,
                    "the lock's keyExpression must return a text of 1 to %d bytes", MAX_NAME_BYTES);
    else if (rc == AW_OK && memchr(text.data, 0, text.size))
        rc = aw_fail(err, AKIS_LEASE_UNNAMED, "the lock's name may not hold a NUL");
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
        akis_lease lease = instance->leases[i];
        if (lease.expires_ms > aw_wall_ms() && strcmp(lease.name, name) != 0)
            instance->leases[kept++] = lease;
        else
            free(lease.name);
    }
    instance->lease_count = kept;
}

/* Makes the lease part of the next commit, unless another instance holds it. */
static int claim(akis_run *run, akis_lease lease, int if_held, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    char *lock_name = aw_format("lease %s", lease.name);
    akis_lock *lock = nullptr;
    int rc = akis_lock_take(run->engine, aw_str_of(lock_name), &lock, err);
    free(lock_name);

    akis_id owner = run->id;
    rc = rc ?: store->lease_owner(store, lease.name, aw_wall_ms(), &owner, err);
    if (rc == AW_OK || rc == AW_NOT_FOUND)
        rc = lease.expires_ms && akis_id_compare(&owner, &run->id) != 0
                 ? aw_fail(err, if_held, "another instance holds the resource lock")
                 : AW_OK;
    if (rc != AW_OK) {
        akis_lock_release(run->engine, lock);
        return rc;
    }
    akis_pending *pending = &run->pending;
    *AW_PUSH(pending->locks, pending->lock_count) = lock;
    *AW_PUSH(pending->leases, pending->lease_count) =
        (akis_lease){aw_strdup(lease.name), lease.expires_ms};
    return AW_OK;
}

/* So that no name stays locked while the work goes on, or waits for another. */
static int commit_claims(const akis_scene *scene, aw_error *err)
{
    akis_run *run = scene->run;
    int rc = run && run->pending.lock_count ? akis_commit(run) : AW_OK;
    if (rc != AW_OK)
        *err = *run->lost;
    return rc;
}

int akis_work_lock(akis_run *run, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_resource_lock *lock = scene->hop->command.transition->lock;
    akis_lease lease = {};
    int rc = commit_claims(scene, err) ?: name_lock(scene, lock, &lease.name, err);
    lease.expires_ms = lock->action == AKIS_RELEASE ? 0 : aw_wall_ms() + lock->ttl_ms;
    rc = rc ?: claim(run, lease, lock->rejects ? AKIS_LEASE_REFUSED : AKIS_LEASE_LOST, err);
    if (rc == AW_OK)
        forget(instance, lease.name);
    if (rc == AW_OK && lease.expires_ms)
        *AW_PUSH(instance->leases, instance->lease_count) = lease;
    else
        free(lease.name);
    return rc ?: commit_claims(scene, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const akis_lease *)a)->name, ((const akis_lease *)b)->name);
}

int akis_retake_leases(akis_run *run, aw_error *err)
{
    akis_instance *instance = run->instance;
    forget(instance, "");
    if (instance->lease_count) /* Here one does wait for several names, so all go in one order. */
        qsort(instance->leases, instance->lease_count, sizeof(akis_lease), compare_names);
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < instance->lease_count; i++)
        rc = claim(run, instance->leases[i], AKIS_LEASE_REFUSED, err);
    return rc;
}
