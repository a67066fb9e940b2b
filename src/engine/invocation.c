/* One call of a script, as the engine sees it: when it may run, and what must be on disk before it
 * takes its time or reaches outside. */
#include "engine/cluster/membership.h"
#include "engine/methods.h"
#include "engine/tasks/amendments.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/effect.h"

#include <stdio.h>

/* How often a call has fetched one method and URL. These may be long, so only a digest is kept. */
typedef struct {
    akis_id target;
    size_t count;
} tally;

typedef struct {
    const akis_scene *scene;
    akis_handler handler;
    bool alone;
    akis_dealings dealings;
    aw_map tallies;
    aw_arena arena;
    aw_semaphore committing;
    bool committed;
    int64_t committed_writes; /* Of the instance's data. */
    int voided;               /* Why its result must not count, even if it caught the error. */
} invocation;

static int method(void *arg, akis_context_method which, aw_str argument, aw_buf *out, aw_error *err)
{
    invocation *call = arg;
    return akis_scene_method(call->scene, &call->dealings, which, argument, out, err);
}

void akis_shown_clear(akis_shown *shown)
{
    for (size_t i = 0; i < AW_COUNT(shown->members); i++)
        akis_doc_replace(&shown->members[i], nullptr);
}

/* These are as large as the data, so writing them for each item would be quadratic. */
static bool is_shared(const akis_scene *scene, akis_context_member member)
{
    bool has_responses = member == AKIS_CONTEXT_BODY || member == AKIS_CONTEXT_TASK_RESPONSE;
    return scene->shown && (has_responses ? !scene->response : member == AKIS_CONTEXT_COMPENSATED);
}

static akis_sight show(void *arg, akis_context_member member)
{
    const akis_scene *scene = ((invocation *)arg)->scene;
    akis_shown *shown = is_shared(scene, member) ? scene->shown : nullptr;
    int64_t changes = scene->instance ? scene->instance->writes + scene->instance->hops : 0;
    if (shown && shown->changes != changes) {
        akis_shown_clear(shown);
        shown->changes = changes;
    }
    if (shown && shown->members[member])
        return (akis_sight){.doc = akis_doc_ref(shown->members[member])};

    akis_sight sight = akis_scene_show(scene, member);
    if (shown && shown->changes == changes)
        akis_doc_replace(&shown->members[member], akis_doc_ref(sight.doc));
    return sight;
}

void akis_scene_note(const akis_scene *scene)
{
    if (scene->item)
        akis_journal_item(scene->item);
    akis_amend(scene);
    if (scene->run)
        scene->run->pending.progressed = true;
}

void akis_scene_keep_response(const akis_scene *scene)
{
    akis_attempt *attempt = scene->attempt;
    if (scene->run && attempt && attempt->request && scene->response && !attempt->response) {
        attempt->response = akis_doc_ref(scene->response);
        akis_scene_note(scene);
        scene->run->pending.has_result = true;
    }
}

int akis_scene_commit(const akis_scene *scene)
{
    if (!scene->run)
        return AW_OK;
    bool is_journalled = scene->item || akis_amend(scene);
    return is_journalled ? akis_commit_journal(scene->run) : akis_commit(scene->run);
}

/* A slow script must not hold back a caller's 202, nor put the result of a call at risk. */
static int on_slow(void *arg)
{
    const akis_scene *scene = ((invocation *)arg)->scene;
    akis_run *run = scene->run;
    akis_scene_keep_response(scene);
    return run && (run->provisional || run->pending.has_result) ? akis_scene_commit(scene) : AW_OK;
}

static void count_script(const invocation *call, int change)
{
    const akis_scene *scene = call->scene;
    scene->engine->scripts_running += (size_t)change;
    if (scene->run)
        akis_count_script(scene->run, change);
}

/* The scripts of an instance that may be crashing the server run while no others do. Whatever the
 * result, the script counts as running afterwards. */
static int begin_running(invocation *call)
{
    akis_engine *engine = call->scene->engine;
    call->alone = akis_suspect_runs_alone(call->scene->run);
    engine->scripts_alone += call->alone;
    const size_t *others = call->alone ? &engine->scripts_running : &engine->scripts_alone;

    /* Many quick scripts in a row are as slow as a long one. */
    int rc = AW_OK;
    if (*others || aw_running_ns() >= AKIS_SLICE_NS)
        rc = on_slow(call) ?: aw_yield();
    while (rc == AW_OK && *others)
        rc = aw_cond_wait(&engine->scripts_changed, AW_FOREVER);
    count_script(call, 1);
    return rc;
}

static void end_running(void *arg)
{
    const invocation *call = arg;
    akis_engine *engine = call->scene->engine;
    count_script(call, -1);
    engine->scripts_alone -= call->alone;
    aw_cond_broadcast(&engine->scripts_changed);
}

static int on_wake(void *arg)
{
    invocation *call = arg;
    akis_run *run = call->scene->run;
    int counted = call->voided ?: run ? akis_suspect_count(run) : AW_OK;
    return begin_running(call) ?: counted;
}

/* The same when the handler runs again, as long as it asks for the same things. */
static akis_id key_for(invocation *call, const aw_fetch_request *request)
{
    char *target = aw_format("%s %s", request->method ?: "GET", request->url);
    akis_id digest = AKIS_DIGEST(aw_str_of(target));
    tally *earlier = aw_map_get(&call->tallies, akis_id_bytes(&digest));
    if (!earlier) {
        earlier = aw_arena_alloc(&call->arena, sizeof *earlier);
        earlier->target = digest;
        aw_map_put(&call->tallies, akis_id_bytes(&earlier->target), earlier);
    }
    char place[48];
    snprintf(place, sizeof place, "%d/%zu", (int)call->handler, earlier->count++);
    akis_id task = akis_scene_idempotency_key(call->scene);
    if (call->handler == AKIS_CHANNEL_HANDLER)
        task = AKIS_DIGEST(akis_id_bytes(&task), akis_doc_text(call->scene->task));
    akis_id key = AKIS_DIGEST(akis_id_bytes(&task), aw_str_of(target), aw_str_of(place));
    free(target);
    return key;
}

/* Whether its fetches are the task's own effect: those of a script task, until it has failed. */
static bool is_tracked(const invocation *call)
{
    const akis_entry *entry = call->scene->entry;
    return entry->is_tracked && !akis_entry_calls(entry) && call->handler != AKIS_ERROR_HANDLER;
}

/* Once is enough, unless an update has changed the data since: the script may have read that. */
static int commit_what_it_saw(invocation *call)
{
    aw_semaphore_acquire_shielded(&call->committing);
    akis_scene_keep_response(call->scene);
    int64_t writes = call->scene->run ? call->scene->instance->writes : 0;
    if (is_tracked(call)) {
        call->scene->attempt->tries.sendings++;
        akis_scene_note(call->scene);
    }
    if (!call->committed || writes != call->committed_writes || is_tracked(call))
        call->voided = call->voided ?: akis_scene_commit(call->scene);
    call->committed = true;
    call->committed_writes = writes;
    aw_semaphore_release(&call->committing);
    return call->voided;
}

/* A script that could not run again goes on through a stop, for as long as that waits. */
static bool can_run_again(const invocation *call)
{
    const akis_attempt *attempt = call->scene->attempt;
    return !is_tracked(call) || !attempt->tries.once || !attempt->has_sent;
}

static int send_fetch(invocation *call, aw_fetch_request request, const akis_id *key,
                      aw_response **answer, aw_error *err)
{
    akis_engine *engine = call->scene->engine;
    akis_attempt *attempt = call->scene->attempt;
    bool sent = false;
    request.sent = &sent;
    request.once = is_tracked(call) && attempt->tries.once;
    int rc = commit_what_it_saw(call);
    if (!akis_may_call(engine, call->scene->run) || (engine->stopping && can_run_again(call))) {
        call->voided = call->voided ?: AW_CANCELED;
    } else if (request.once && attempt->tries.effect == AKIS_MAYBE_EFFECT) {
        rc = aw_fail(err, AW_NETWORK,
                     "not sent, because the outcome of an earlier fetch is unknown");
    } else if (rc == AW_OK) {
        attempt->has_sent = true;
        rc = akis_script_fetch(engine->env.tasks, &request, key, answer, err);
    }
    if (is_tracked(call)) {
        akis_weigh_fetch(attempt, sent, *answer);
        akis_scene_note(call->scene);
    }
    return rc;
}

static int fetch(void *arg, const aw_fetch_request *request, aw_response **response, aw_error *err)
{
    invocation *call = arg;
    akis_id key = key_for(call, request);
    aw_response *answer = nullptr;
    int rc = send_fetch(call, *request, &key, &answer, err);
    if (akis_may_be_our_fault(call->scene->engine, answer ? answer->status : 0) && !aw_canceled() &&
        can_run_again(call))
        call->voided = call->voided ?: AW_CANCELED;
    if (call->voided) {
        aw_response_free(answer);
        return aw_fail(err, call->voided, "the script was stopped");
    }
    if (rc == AW_OK)
        *response = answer;
    return rc;
}

static akis_doc *argument_of(const akis_scene *scene)
{
    aw_scope *aside = akis_step_aside(akis_value_weight(scene->argument, AKIS_LARGE_BYTES));
    akis_doc *doc = akis_doc_of_value(scene->argument);
    akis_step_back(aside);
    return doc;
}

int akis_scene_invoke(const akis_scene *scene, akis_program *program, akis_handler handler,
                      akis_doc **result, aw_error *err)
{
    invocation self = {scene, handler, .committing.permits = 1};
    akis_doc *argument = argument_of(scene);
    akis_call call = {
        .program = program,
        .handler = handler,
        .task = scene->task,
        .argument = akis_doc_text(argument),
        .thrown = scene->thrown,
        .raw_body = scene->raw_body,
        .show = show,
        .method = method,
        .on_slow = on_slow,
        .on_wait = end_running,
        .on_wake = on_wake,
        .fetch = scene->entry ? fetch : nullptr,
        .arg = &self,
    };
    akis_doc *made = nullptr;
    int rc = begin_running(&self);
    bool began = rc == AW_OK;
    if (began)
        rc = program->host->call(&call, &made, err);
    end_running(&self);
    if (!began || self.voided)
        rc = aw_fail(err, self.voided ?: rc, "the script was stopped");

    akis_dealings_end(scene, &self.dealings, rc == AW_OK);
    if (self.committed)
        scene->attempt->has_fetched = true;
    if (rc == AW_OK)
        *result = made;
    else
        akis_doc_unref(made);
    akis_doc_unref(argument);
    aw_map_free(&self.tallies);
    aw_arena_free(&self.arena);
    return rc;
}

int akis_scene_call(const akis_scene *scene, akis_program *program, akis_handler handler,
                    akis_doc **result, aw_error *err)
{
    int rc = akis_scene_invoke(scene, program, handler, result, err);
    if (rc == AW_OK)
        akis_doc_await_root(*result);
    return rc;
}
