/* The call of a task: wait for its turn, commit the intent, and send it. */
#include "engine/tasks/tries.h"
#include "tasks/cache_aside.h"

typedef struct {
    const akis_task_type *type; /* That reaches outside: for a cache, its source's. */
    akis_task_call call;
    void *ticket;
    int rc;
    bool ended;
} turn;

static akis_task_call describe_call(const akis_scene *scene, akis_doc *request)
{
    return (akis_task_call){
        .env = scene->engine->env.tasks,
        .request = akis_doc_await_root(request),
        .request_bytes = akis_doc_size(request),
        .caller_headers = akis_get(akis_doc_root(scene->origin), "headers"),
        .instance = scene->instance ? scene->instance->id : (akis_id){{0}},
        .idempotency_key = akis_scene_idempotency_key(scene),
        .origin = scene->origin,
        .domain = akis_scene_owner(scene)->domain,
        .engine = scene->engine,
        .run = scene->run,
        .only_once = scene->entry->at_most_once,
    };
}

static int reserve(void *arg)
{
    turn *t = arg;
    t->rc = t->type->reserve(&t->call, &t->ticket);
    t->ended = true;
    return t->rc;
}

/* A wait must not hold back a caller's 202, nor put an earlier result at risk. Only trying tells
 * whether there is one, so that is done in a task of its own, and most calls need no more commits.
 */
static int await_turn(const akis_scene *scene, turn *t)
{
    const akis_run *run = scene->run;
    if (!run || (!run->provisional && !run->pending.has_result))
        return reserve(t);
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    bool began = aw_spawn(scope, "turn", reserve, t) == AW_OK;
    int rc = t->ended ? AW_OK : akis_scene_commit(scene);
    if (rc != AW_OK)
        aw_scope_cancel(scope);
    aw_scope_close(scope);
    return rc ?: began ? t->rc : reserve(t);
}

static int await_turn_off_the_clock(const akis_scene *scene, turn *t)
{
    if (!scene->clock)
        return await_turn(scene, t);
    int64_t left_ms = aw_time_left_ms();
    aw_scope_set_timeout(scene->clock, AW_FOREVER);
    int rc = await_turn(scene, t);
    aw_scope_set_timeout(scene->clock, left_ms);
    return rc;
}

static int commit_intent(const akis_scene *scene, akis_doc *request)
{
    akis_attempt *attempt = scene->attempt;
    if (attempt->request)
        return AW_OK;
    attempt->request = akis_doc_ref(request);
    attempt->tries.refused = false;
    akis_scene_note(scene);
    return akis_scene_commit(scene);
}

static int dispatch(const akis_scene *scene, const akis_task_call *call, bool resumes,
                    akis_doc **response)
{
    const akis_entry *entry = scene->entry;
    if (scene->engine->stopping)
        return AW_CANCELED;
    if (entry->type == &akis_fan_out_task)
        return akis_run_batch(scene, call->request, resumes, response);
    return entry->inner ? akis_read_through(call, entry->inner->type, response)
                        : entry->type->perform(call, response);
}

int akis_send_request(akis_scene *scene, akis_doc *request, akis_attempt *result)
{
    const akis_entry *entry = scene->entry;
    bool resumes = scene->attempt->request || scene->attempt->tries.round > 0;
    akis_task_call call = describe_call(scene, request);
    turn t = {entry->type, .call = call};
    if (entry->type == &akis_cache_aside_task) {
        t.type = entry->inner->type;
        t.call.request = akis_get(call.request, "sourceTask");
    }
    akis_doc *response = NULL;
    int rc = t.type->reserve ? await_turn_off_the_clock(scene, &t) : AW_OK;
    call.ticket = t.ticket;
    rc = rc ?: commit_intent(scene, request) ?: dispatch(scene, &call, resumes, &response);
    if (t.ticket)
        t.type->release(t.ticket);

    akis_value *answer = akis_doc_await_root(response);
    if (rc == AW_OK && (akis_get_bool(answer, "isSuccess") ||
                        !akis_may_be_our_fault(scene->engine, akis_get_int(answer, "statusCode"))))
        return akis_conclude(scene, response, result);
    akis_doc_unref(response);
    return rc ?: AW_CANCELED;
}
