/* The call of a task: wait for its turn, commit the intent, and send it. */
#include "engine/cluster/membership.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/effect.h"
#include "tasks/cache_aside.h"

typedef struct {
    akis_scene *scene;
    akis_doc *request;
    akis_attempt *result;
    akis_task_call call;
    int turn_rc;
    bool has_waited; /* For its turn, whatever came of that. */
    bool resumes;    /* For a fan-out: the journal may know its items. */
} sending;

static akis_task_call describe_call(const akis_scene *scene, akis_doc *request)
{
    return (akis_task_call){
        .env = scene->engine->env.tasks,
        .request = akis_doc_await_root(request),
        .request_bytes = akis_doc_size(request),
        .caller_headers = akis_get(akis_doc_root(scene->origin), "headers"),
        .instance = scene->instance ? scene->instance->id : (akis_id){{}},
        .idempotency_key = akis_scene_idempotency_key(scene),
        .origin = scene->origin,
        .domain = akis_scene_owner(scene)->domain,
        .engine = scene->engine,
        .run = scene->run,
        .only_once = scene->entry->at_most_once,
        .await_clearance = akis_await_lease_to_send,
    };
}

static int reserve(void *arg)
{
    sending *s = arg;
    s->turn_rc = s->scene->entry->type->reserve(&s->call, &s->call.ticket);
    s->has_waited = true;
    return s->turn_rc;
}

/* A wait must not hold back a caller's 202, nor put an earlier result at risk. Only trying tells
 * whether there is one, so that is done in a task of its own: most calls need no further commit. */
static int await_turn(sending *s)
{
    const akis_run *run = s->scene->run;
    if (!run || (!run->provisional && !run->pending.has_result))
        return reserve(s);
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    bool began = aw_spawn(scope, "turn", reserve, s) == AW_OK;
    int rc = s->has_waited ? AW_OK : akis_scene_commit(s->scene);
    if (rc != AW_OK)
        aw_scope_cancel(scope);
    aw_scope_close(scope);
    return rc ?: began ? s->turn_rc : reserve(s);
}

static int await_turn_off_the_clock(sending *s)
{
    aw_scope *clock = s->scene->clock;
    if (!clock)
        return await_turn(s);
    aw_scope_set_timeout(clock, AW_FOREVER);
    int rc = await_turn(s);
    aw_scope_set_timeout(clock, s->scene->item->batch->plan.item_ms);
    return rc;
}

static int commit_intent(const akis_scene *scene, akis_doc *request)
{
    akis_attempt *attempt = scene->attempt;
    if (attempt->request && !scene->entry->is_tracked)
        return AW_OK;
    akis_doc_replace(&attempt->request, akis_doc_ref(request));
    attempt->tries.refused = false;
    attempt->tries.sendings = scene->entry->is_tracked;
    akis_scene_note(scene);
    return akis_scene_commit(scene);
}

/* For a call that a stop has kept from leaving, so that the next start has no doubt about it. */
static void withdraw_intent(const akis_scene *scene)
{
    akis_attempt *attempt = scene->attempt;
    if (!scene->entry->is_tracked)
        return;
    attempt->tries.sendings = 0;
    if (attempt->tries.effect == AKIS_NO_EFFECT && scene->entry->type != &akis_fan_out_task)
        akis_doc_replace(&attempt->request, nullptr);
    akis_scene_note(scene);
}

static int dispatch(const sending *s, akis_doc **response)
{
    const akis_entry *entry = s->scene->entry;
    bool is_batch = entry->type == &akis_fan_out_task;
    if (!akis_may_call(s->scene->engine, s->scene->run) || s->scene->engine->stopping ||
        (entry->is_tracked && !is_batch && aw_canceled())) {
        withdraw_intent(s->scene);
        return AW_CANCELED;
    }
    if (is_batch)
        return akis_run_batch(s->scene, s->call.request, s->resumes, response);
    return entry->inner ? akis_read_through(&s->call, entry->inner->type, response)
                        : entry->type->perform(&s->call, response);
}

/* A failure that the server's stop may have caused is left for the next start. If the call goes at
 * most once, that takes one that never left, or one to ourselves, which a repeat joins. */
static bool is_put_off(const akis_scene *scene, akis_doc *response)
{
    if (!scene->engine->stopping)
        return false;
    akis_value *answer = akis_doc_await_root(response);
    int64_t status = akis_get_int(answer, "statusCode");
    if (akis_get_bool(answer, "isSuccess") || !akis_may_be_our_fault(scene->engine, status))
        return false;
    if (akis_never_left(answer))
        withdraw_intent(scene);
    else if (scene->entry->at_most_once && akis_get(akis_get(answer, "metadata"), "ErrorCode"))
        scene->attempt->tries.sendings =
            0; /* The request stays, so even a cancel has it repeated. */
    else
        return !scene->entry->at_most_once;
    akis_scene_note(scene);
    return true;
}

static void give_up_turn(sending *s)
{
    if (s->call.ticket)
        s->scene->entry->type->release(s->call.ticket);
    s->call.ticket = nullptr;
}

static int send_and_conclude(void *arg)
{
    sending *s = arg;
    akis_doc *response = nullptr;
    int rc = commit_intent(s->scene, s->request) ?: dispatch(s, &response);
    give_up_turn(s);
    if (rc == AW_OK && !is_put_off(s->scene, response))
        return akis_conclude(s->scene, akis_weigh(s->scene, response), s->result);
    akis_doc_unref(response);
    return rc ?: AW_CANCELED;
}

int akis_send_request(akis_scene *scene, akis_doc *request, akis_attempt *result)
{
    const akis_attempt *attempt = scene->attempt;
    sending s = {scene, request, result, describe_call(scene, request),
                 .resumes = attempt->request || attempt->tries.round > 0 || attempt->kept_response};

    /* A cache's source takes its own turn, so that a hit waits for none. */
    int rc = scene->entry->type->reserve ? await_turn_off_the_clock(&s) : AW_OK;
    if (rc == AW_OK && !attempt->request && akis_is_careful(scene)) {
        akis_look_for_enders(scene->run);
        rc = aw_canceled(); /* The last moment for that. */
    }
    rc = rc ?: akis_escort(scene, send_and_conclude, &s);
    give_up_turn(&s);
    return rc;
}
