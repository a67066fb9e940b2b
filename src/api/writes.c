/* Start, transition and acknowledge. */
#include "api/routes.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/log.h"
#include "base/text.h"
#include "json/headers.h"
#include "json/write.h"

enum { SYNC_WAIT_MS = 60000, MAX_IDEMPOTENCY_KEY_BYTES = 255 };

static void send_in_progress(akis_exchange *x, const akis_id *id)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_id(&out, "id", id);
    akis_put_json(&out, "status", AW_STR("{\"code\":\"InProgress\"}"));
    akis_end_object(&out);
    akis_set_header(x, "Location",
                    aw_arena_printf(&x->arena, "%s/functions/state", akis_instance_path(x, id)));
    akis_send_json(x, 202, &out);
}

static void send_instance(akis_exchange *x, const akis_instance *instance)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_id(&out, "id", &instance->id);
    akis_put_string(&out, "key", instance->key);
    akis_put_status(&out, "status", instance->status);
    akis_put_status(&out, "effectiveStatus", instance->status);
    akis_put_string(&out, "currentState", instance->state->key);
    akis_put_string(&out, "effectiveState", instance->state->key);
    if (!x->transition)
        akis_put_string(&out, "flowVersion", instance->workflow->version);
    akis_put_doc_aside(&out, "attributes", instance->data);
    akis_put_string(&out, "eTag", akis_instance_tag(instance).chars);
    akis_put_string(&out, "entityEtag", akis_entity_tag(instance, instance->writes).chars);
    akis_put_json(&out, "extensions", AW_STR("{}"));
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

static int check_output(akis_value *output, int64_t *status, aw_error *err)
{
    akis_value *code = akis_get_loosely(output, "statusCode");
    if (code && (!akis_value_to_int(code, status) || *status < 200 || *status > 599))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "statusCode must be a number from 200 to 599");
    return akis_check_headers(akis_get_loosely(output, "headers"), err);
}

static int send_output(akis_exchange *x, akis_doc *result, aw_error *err)
{
    akis_value *output = akis_doc_root(result);
    int64_t status = 200;
    int rc = check_output(output, &status, err);
    if (rc != AW_OK)
        return rc;
    AKIS_JSON_EACH_MEMBER(name, value, akis_get_loosely(output, "headers")) {
        static const char withheld[] = "date host server proxy-authenticate proxy-authorization";
        aw_str text = akis_value_text(value);
        if (text.data && akis_word_index(withheld, akis_value_str(name)) < 0)
            akis_set_header(x, yyjson_get_str(name), text.data);
    }

    akis_value *data = akis_get_loosely(output, "data");
    const char *type = aw_headers_get((aw_headers){x->headers, x->header_count}, "content-type");
    aw_buf body = {0};
    aw_scope *aside = akis_step_aside(akis_doc_size(result));
    if (yyjson_is_str(data) && type && !strcasestr(type, "json"))
        aw_buf_add(&body, akis_value_str(data));
    else
        akis_put_value(&body, NULL, data);
    akis_step_back(aside);
    akis_send_json(x, (int)status, &body);
    return AW_OK;
}

/* The work is done whatever the `output` script makes of it, so its failure is not the caller's. */
static bool try_output(akis_exchange *x, const akis_instance *instance)
{
    akis_doc *output = NULL;
    aw_error err;
    int rc =
        akis_engine_output(x->api->engine, instance, &output, &err) ?: send_output(x, output, &err);
    akis_doc_unref(output);
    if (rc != AW_OK)
        akis_log("error",
                 "instance %s: the output script failed, so the standard answer is sent: %s",
                 akis_id_text(&instance->id).chars, err.message);
    return rc == AW_OK;
}

static bool answer_caller(akis_waiter *waiter, akis_instance *instance, bool last)
{
    (void)last;
    if (!instance)
        send_in_progress(waiter->x, &waiter->id);
    else if (!instance->workflow->output || !try_output(waiter->x, instance))
        send_instance(waiter->x, instance);
    return true;
}

/* The key counts for one caller and one route. */
static int read_idempotency(akis_exchange *x, akis_request *request, aw_error *err)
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

static int read_sync(const akis_exchange *x, bool *sync, aw_error *err)
{
    const char *text = akis_query(x, "sync") ?: "false";
    int index = akis_word_index("false true", aw_str_of(text));
    *sync = index == 1;
    return index >= 0
               ? AW_OK
               : aw_fail(err, AKIS_BAD_REQUEST, "sync must be true or false, not \"%s\"", text);
}

static void name_workflow(akis_exchange *x, const akis_accepted *accepted)
{
    akis_set_header(x, "X-Workflow",
                    aw_arena_printf(&x->arena, "%s,%s,%s,%s", x->address.domain, x->address.flow,
                                    accepted->version ?: "", akis_id_text(&accepted->id).chars));
}

static int submit(akis_exchange *x, akis_request *request, akis_submit_fn *to_engine, aw_error *err)
{
    bool sync;
    akis_accepted accepted;
    akis_waiter *waiter = NULL;
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = read_sync(x, &sync, err) ?: akis_read_envelope(x, request, err);
    if (rc == AW_OK)
        rc = read_idempotency(x, request, err);
    akis_step_back(aside);
    if (rc == AW_OK) {
        waiter = sync ? akis_waiter_new(x, answer_caller, true) : NULL;
        request->watch = waiter ? &waiter->watch : NULL;
        request->origin = akis_origin_of(x);
        rc = to_engine(x->api->engine, request, &accepted, err);
    }
    akis_doc_unref(request->payload);
    akis_doc_unref(request->tags);
    akis_doc_unref(request->origin);
    if (rc != AW_OK)
        return waiter ? akis_waiter_hold(waiter, rc) : rc;

    name_workflow(x, &accepted);
    if (!waiter) {
        send_in_progress(x, &accepted.id);
        return AW_OK;
    }
    waiter->id = accepted.id;
    waiter->window_ms = akis_preferred_wait_ms(x, SYNC_WAIT_MS);
    return akis_waiter_hold(waiter, AW_OK);
}

int akis_route_start(akis_exchange *x, aw_error *err)
{
    return submit(x, &(akis_request){x->address, .version = akis_query(x, "version")},
                  akis_engine_start, err);
}

int akis_route_transition(akis_exchange *x, aw_error *err)
{
    return submit(x, &(akis_request){x->address, .transition = x->transition},
                  akis_engine_transition, err);
}

static bool answer_acknowledgement(akis_waiter *waiter, akis_instance *instance, bool last)
{
    (void)instance, (void)last;
    akis_send(waiter->x, 200, (aw_str){0});
    return true;
}

/* It counts as a caller who waits, so that what follows the pause and needs no call is done by the
 * time of the answer. But it does not stay for more. */
int akis_route_acknowledge(akis_exchange *x, aw_error *err)
{
    akis_waiter *waiter = akis_waiter_new(x, answer_acknowledgement, true);
    akis_request request = {x->address, .origin = akis_origin_of(x), .watch = &waiter->watch};
    int rc = akis_query_int(x, "pause", &request.pause, err)
                 ?: akis_engine_acknowledge(x->api->engine, &request, &(akis_accepted){0}, err);
    akis_doc_unref(request.origin);
    return akis_waiter_hold(waiter, rc);
}
