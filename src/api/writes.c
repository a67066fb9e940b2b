/* Start, transition, retry and acknowledge. */
#include "api/writes.h"

#include "api/routes.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/log.h"
#include "base/text.h"
#include "json/write.h"

enum { SYNC_WAIT_MS = 60000, ACKNOWLEDGE_WAIT_MS = 1000, MAX_IDEMPOTENCY_KEY_BYTES = 255 };

static void send_in_progress(akis_exchange *x, const akis_id *id)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_id(&out, "id", id);
    akis_put_json(&out, "status", AW_STR("{\"code\":\"InProgress\"}"));
    akis_end_object(&out);
    akis_set_header(x, "Location",
                    aw_arena_printf(&x->arena, "%s/functions/state", akis_instance_path(x, id)));
    akis_send_json(x, 202, &out);
}

/* Who may change an instance but not read it learns only that the request was taken. */
static void send_instance(const akis_waiter *waiter, const akis_instance *instance, bool may_read)
{
    akis_exchange *x = waiter->x;
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_id(&out, "id", &instance->id);
    akis_put_status(&out, "status",
                    waiter->accepted.forwarded ? akis_effective_status(instance)
                                               : instance->status);
    if (may_read) {
        akis_doc *visible = akis_visible_data(instance, instance->data, akis_origin_of(x));
        akis_put_string(&out, "key", instance->key);
        akis_put_status(&out, "effectiveStatus", akis_effective_status(instance));
        akis_put_string(&out, "currentState", instance->state->key);
        akis_put_string(&out, "effectiveState", akis_leaf(instance)->state->key);
        akis_put_string(&out, "flowVersion", x->transition ? nullptr : instance->workflow->version);
        akis_put_doc_aside(&out, "attributes", visible);
        akis_put_string(&out, "eTag", akis_instance_tag(instance).chars);
        akis_put_string(&out, "entityEtag", akis_entity_tag(instance, instance->writes).chars);
        akis_put_json(&out, "extensions", AW_STR("{}"));
        akis_doc_unref(visible);
    }
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

/* The work is done whatever the `output` script makes of it, so its failure is not the caller's. */
static bool try_output(akis_exchange *x, const akis_instance *instance)
{
    akis_doc *output = nullptr;
    aw_error err;
    int rc = akis_engine_output(x->api->engine, instance, &output, &err)
                 ?: akis_send_output(x, output, &err);
    akis_doc_unref(output);
    if (rc != AW_OK)
        akis_log("error",
                 "instance %s: the output script failed, so the standard answer is sent: %s",
                 akis_id_text(&instance->id).chars, err.message);
    return rc == AW_OK;
}

/* Of all faults, only this one is the caller's to hear of as an error. */
static bool has_lost_lock(const akis_instance *instance)
{
    const char *code = akis_get_string(akis_doc_root(instance->incident), "errorCode");
    return code && strcmp(code, akis_error_kind_of(AKIS_LEASE_LOST).code) == 0;
}

static bool answer_caller(akis_waiter *waiter, akis_instance *instance, bool)
{
    static const aw_error lost = {AKIS_LEASE_LOST, "another instance holds the resource lock"};
    akis_exchange *x = waiter->x;
    if (!instance) {
        send_in_progress(x, &waiter->id);
        return true;
    }
    bool may_read = akis_may_read(instance, akis_origin_of(x));
    bool has_output = instance->workflow->output && instance->kin.type != 'S';
    if (has_lost_lock(instance))
        akis_send_problem(x, &lost, nullptr);
    else if (!may_read || !has_output || !try_output(x, instance))
        send_instance(waiter, instance, may_read);
    return true;
}

/* The key counts for one caller and one route. */
int akis_read_idempotency(akis_exchange *x, akis_request *request, aw_error *err)
{
    aw_str key = aw_str_of(akis_header(x, "idempotency-key"));
    if (!key.data)
        return AW_OK;
    if (key.size == 0 || key.size > MAX_IDEMPOTENCY_KEY_BYTES)
        return aw_fail(err, AKIS_BAD_REQUEST, "an Idempotency-Key must have 1 to %d characters",
                       MAX_IDEMPOTENCY_KEY_BYTES);
    akis_id *digests = aw_arena_alloc(&x->arena, 2 * sizeof *digests);
    digests[0] =
        AKIS_DIGEST(key, aw_str_of(akis_header(x, "act_sub")), aw_str_of(akis_header(x, "sub")),
                    aw_str_of(x->address.domain), aw_str_of(x->address.flow),
                    aw_str_of(x->address.instance), aw_str_of(x->transition));
    digests[1] = AKIS_DIGEST(akis_doc_text(request->payload), akis_doc_text(request->tags),
                             aw_str_of(request->key), aw_str_of(request->stage),
                             aw_str_of(request->version));
    request->idempotency_key = &digests[0];
    request->fingerprint = &digests[1];
    return AW_OK;
}

int akis_read_sync(const akis_exchange *x, bool *sync, aw_error *err)
{
    const char *text = akis_query(x, "sync");
    int index = akis_word_index("false true", aw_str_of(text));
    if (text && index < 0)
        return aw_fail(err, AKIS_BAD_REQUEST, "sync must be true or false, not \"%s\"", text);
    *sync = text ? index == 1 : *sync;
    return AW_OK;
}

static void name_workflow(akis_exchange *x, const akis_accepted *accepted)
{
    akis_set_header(x, "X-Workflow",
                    aw_arena_printf(&x->arena, "%s,%s,%s,%s", x->address.domain, x->address.flow,
                                    accepted->version ?: "", akis_id_text(&accepted->id).chars));
}

/* How one kind of write is taken and answered. */
typedef struct {
    akis_submit_fn *submit;
    akis_answer_fn *answer;
    bool waits; /* Unless the caller says otherwise. */
} write_kind;

static int read_request(akis_exchange *x, bool waits, akis_request *request, aw_error *err)
{
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = akis_read_sync(x, &waits, err);
    if (rc == AW_OK && !request->payload)
        rc = akis_read_envelope(x, request, err);
    rc = rc ?: akis_read_idempotency(x, request, err);
    akis_step_back(aside);
    request->prefers_not_to_wait = !waits;
    request->origin = akis_origin_of(x);
    request->failures = &x->failures;
    return rc;
}

static int hold_or_answer(akis_waiter *waiter, const akis_accepted *accepted, int64_t window_ms)
{
    waiter->id = accepted->id;
    waiter->accepted = *accepted;
    waiter->window_ms = window_ms;
    if (accepted->watched)
        return akis_waiter_hold(waiter, AW_OK);
    waiter->answer(waiter, nullptr, true);
    akis_waiter_free(waiter);
    return AW_OK;
}

static int submit(akis_exchange *x, akis_request *request, write_kind kind, aw_error *err)
{
    akis_accepted accepted;
    akis_waiter *waiter = akis_waiter_new(x, kind.answer, true);
    request->watch = &waiter->watch;
    akis_burden burden = {};
    int rc = akis_engine_await_parsing(x->api->engine, x->request->body.size, &burden, err)
                 ?: read_request(x, kind.waits, request, err)
                 ?: kind.submit(x->api->engine, request, &accepted, err);
    akis_put_down(&burden);
    akis_doc_unref(request->payload);
    akis_doc_unref(request->tags);
    if (rc != AW_OK)
        return akis_waiter_hold(waiter, rc);
    name_workflow(x, &accepted);
    return hold_or_answer(waiter, &accepted, akis_preferred_wait_ms(x, SYNC_WAIT_MS));
}

static int route_start(akis_exchange *x, aw_error *err)
{
    return submit(x, &(akis_request){x->address, .version = akis_query(x, "version")},
                  (write_kind){akis_engine_start, answer_caller, false}, err);
}

static int route_transition(akis_exchange *x, aw_error *err)
{
    return submit(x, &(akis_request){x->address, .transition = x->transition},
                  (write_kind){akis_engine_transition, answer_caller, false}, err);
}

static bool answer_retry(akis_waiter *waiter, akis_instance *instance, bool)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_id(&out, "id", &waiter->id);
    akis_put_status(&out, "status", instance ? akis_effective_status(instance) : AKIS_STATUS_BUSY);
    if (waiter->accepted.hop)
        akis_put_record_id(&out, "retriedTransitionId", &waiter->id, "hop", waiter->accepted.hop);
    akis_end_object(&out);
    akis_send_json(waiter->x, 200, &out);
    return true;
}

int akis_submit_mending(akis_exchange *x, akis_submit_fn *mend, akis_doc *payload, aw_error *err)
{
    return submit(x, &(akis_request){.address = x->address, .payload = payload},
                  (write_kind){mend, answer_retry, true}, err);
}

/* A body corrects the data past the transition's schema and mapping, which is for operators. */
static int route_retry(akis_exchange *x, aw_error *err)
{
    aw_str body = aw_str_trim(x->request->body);
    int rc = body.size && !aw_str_is(body, "{}") ? akis_require_admin(x, err) : AW_OK;
    return rc ?: akis_submit_mending(x, akis_engine_retry, nullptr, err);
}

static bool answer_acknowledgement(akis_waiter *waiter, akis_instance *, bool)
{
    akis_send(waiter->x, 200, (aw_str){});
    return true;
}

/* What follows the pause is done by the time of the answer, unless it takes long. */
static int route_acknowledge(akis_exchange *x, aw_error *err)
{
    akis_accepted accepted;
    akis_waiter *waiter = akis_waiter_new(x, answer_acknowledgement, true);
    akis_request request = {x->address, .origin = akis_origin_of(x), .watch = &waiter->watch};
    int rc = akis_query_int(x, "pause", &request.pause, err)
                 ?: akis_engine_acknowledge(x->api->engine, &request, &accepted, err);
    return rc == AW_OK ? hold_or_answer(waiter, &accepted, ACKNOWLEDGE_WAIT_MS)
                       : akis_waiter_hold(waiter, rc);
}

const akis_route_entry akis_write_routes[] = {
    {"POST", AKIS_WORKFLOW_PATH "/instances/start", route_start, false},
    {"PATCH", AKIS_INSTANCE_PATH "/transitions/{transitionKey}", route_transition, false},
    {"POST", AKIS_INSTANCE_PATH "/retry", route_retry, false},
    {"POST", AKIS_INSTANCE_PATH "/longpoll/ack", route_acknowledge, false},
    {},
};
