#include "store/committer.h"

#include "base/error.h"
#include "base/log.h"

#include <aw/promise.h>

enum { PROBE_MS = 250 };

struct akis_committer {
    akis_commit_route *route;
    aw_error *health;
    aw_scope *scope;
    aw_cond wanted;

    /* The group that is being gathered, and the promise that gets it once it is on disk. */
    akis_group *group;
    aw_promise *committed;
    akis_gatherer **gatherers;
    size_t gatherer_count;

    struct write {
        bool is_enlisted;
        size_t handle; /* Its guard or its ticket. */
    } last;
};

static void free_group(void *arg)
{
    akis_group *group = arg;
    aw_batch_free(group->guarded);
    aw_batch_free(group->sets);
    free(group->refused);
    free(group);
}

void akis_committer_prompt(akis_committer *c)
{
    if (c->group)
        return;
    c->group = aw_alloc(sizeof *c->group);
    *c->group = (akis_group){.guarded = aw_batch_new(), .sets = aw_batch_new()};
    c->committed = aw_promise_new();
    aw_cond_signal(&c->wanted);
}

aw_batch *akis_committer_join(akis_committer *c)
{
    akis_committer_prompt(c);
    c->group->write_count++;
    c->last = (struct write){.handle = aw_batch_guard(c->group->guarded)};
    return c->group->guarded;
}

size_t akis_committer_enlist(akis_committer *c, akis_gatherer *gatherer)
{
    akis_committer_prompt(c);
    size_t at = 0;
    while (at < c->gatherer_count && c->gatherers[at] != gatherer)
        at++;
    if (at == c->gatherer_count)
        *AW_PUSH(c->gatherers, c->gatherer_count) = gatherer;

    akis_group *group = c->group;
    group->write_count++;
    c->last = (struct write){.is_enlisted = true, .handle = group->ticket_count};
    *AW_PUSH(group->refused, group->ticket_count) = false;
    return c->last.handle;
}

void akis_committer_serialize(akis_committer *c)
{
    c->group->is_serial = true;
}

/* Takes the group away, so that the next write begins another. */
static akis_group *seal(akis_committer *c, bool is_sent)
{
    akis_group *group = c->group;
    for (size_t i = 0; i < c->gatherer_count; i++)
        c->gatherers[i]->seal(c->gatherers[i], is_sent ? group->sets : nullptr);
    c->gatherer_count = 0;
    c->group = nullptr;
    return group;
}

static void settle(const akis_committer *c, akis_group *group, aw_promise *committed,
                   bool is_stored)
{
    if (is_stored) {
        aw_promise_resolve(committed, group, free_group);
    } else {
        free_group(group);
        aw_promise_reject(committed, c->health);
        aw_promise_reason(committed); /* An empty group has nobody else to take notice. */
    }
    aw_promise_unref(committed);
}

static void refuse_gathered(akis_committer *c)
{
    if (c->group)
        settle(c, seal(c, false), c->committed, false);
}

int akis_committer_wait(akis_committer *c, aw_error *err)
{
    struct write write = c->last;
    aw_promise *committed = aw_promise_ref(c->committed);
    if (c->route->is_slow_to_fail && c->health->status != AW_OK)
        refuse_gathered(c);

    void *value;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = aw_await(committed, &value, err);
    aw_scope_close(shield);
    if (rc == AW_OK) {
        const akis_group *group = value;
        if (write.is_enlisted ? group->refused[write.handle]
                              : !aw_batch_passed(group->guarded, write.handle))
            rc = aw_fail(err, AKIS_STALE, "another writer came first");
    }
    aw_promise_unref(committed);
    return rc;
}

static void note_failure(akis_committer *c, const aw_error *cause)
{
    if (c->health->status == AW_OK && aw_canceled() == AW_OK) /* Closing is no failure. */
        akis_log("error", "the store is failing: %s", cause->message);
    aw_error_set(c->health, AKIS_STORE_FAILED, "the store is failing: %s", cause->message);
}

void akis_committer_fail(akis_committer *c, const aw_error *cause)
{
    note_failure(c, cause);
    refuse_gathered(c);
    aw_cond_signal(&c->wanted);
}

static void commit_gathered(akis_committer *c)
{
    aw_promise *committed = c->committed;
    akis_group *group = seal(c, true);

    aw_error cause;
    int rc = c->route->send(c->route, c, group, &cause);
    if (rc == AW_OK && c->health->status != AW_OK)
        akis_log("info", "the store works again");
    if (rc == AW_OK)
        c->health->status = AW_OK;
    else if (c->route->is_slow_to_fail)
        akis_committer_fail(c, &cause);
    else
        note_failure(c, &cause);
    settle(c, group, committed, rc == AW_OK);
}

/* A failing store may get no more writes, once /ready has sent the callers elsewhere. So it is
 * probed, by a clock that the refused writes do not put back. */
static int commit_all(void *arg)
{
    akis_committer *c = arg;
    int64_t tried_ns = aw_now_ns();
    while (aw_canceled() == AW_OK) {
        int64_t left_ms = c->health->status ? PROBE_MS - aw_ms_since(tried_ns) : AW_FOREVER;
        if (!c->group && left_ms > 0) {
            aw_cond_wait(&c->wanted, left_ms);
            continue;
        }
        akis_committer_prompt(c);
        commit_gathered(c);
        tried_ns = aw_now_ns();
    }
    aw_error_set(c->health, AKIS_STORE_FAILED, "the store is closed");
    refuse_gathered(c);
    return AW_OK;
}

akis_committer *akis_committer_new(akis_commit_route *route, aw_error *health)
{
    akis_committer *c = aw_alloc(sizeof *c);
    *c = (akis_committer){route, health, .scope = aw_scope_new(), .wanted.what = "a write"};
    if (aw_spawn(c->scope, "committer", commit_all, c) != AW_OK)
        aw_panic("there is no stack for the committer");
    return c;
}

void akis_committer_free(akis_committer *c)
{
    if (!c)
        return;
    aw_scope_cancel(c->scope);
    aw_scope_close(c->scope);
    if (c->route->free)
        c->route->free(c->route);
    free(c->gatherers);
    free(c);
}
