#include "engine/tasks/effect.h"

#include "base/text.h"
#include "json/write.h"

#define CUT_SHORT "it was cut short after its request may have left"

akis_settled akis_settled_as(akis_value *settlement)
{
    return (akis_settled)akis_word_index(AKIS_SETTLED,
                                         akis_value_str(akis_get(settlement, "outcome")));
}

bool akis_is_careful(const akis_scene *scene)
{
    return scene->run && (scene->entry->is_tracked || scene->instance->workflow->compensates);
}

/* A task that may be sent again can learn more; one that may not keeps its doubt. */
static void learn(akis_tries *tries, akis_effect effect)
{
    bool stands = tries->once && tries->effect == AKIS_MAYBE_EFFECT;
    if (!stands && effect > tries->effect)
        tries->effect = effect;
}

void akis_doubt_sendings(akis_attempt *attempt)
{
    attempt->tries.effect = akis_effect_of(attempt);
    attempt->tries.sendings = 0;
}

/* A gateway that gives up cannot say what became of the request behind it. After a redirect, the
 * status is that of another request. */
static bool is_refusal(int64_t status, bool redirected)
{
    return status >= 400 && status != 502 && status != 504 && !redirected;
}

static bool was_turned_away(akis_value *response)
{
    akis_value *metadata = akis_get(response, "metadata");
    return akis_never_left(response) || (!akis_get_bool(metadata, "FromGateway") &&
                                         is_refusal(akis_get_int(response, "statusCode"),
                                                    akis_get_bool(metadata, "Redirected")));
}

static akis_effect effect_in(const akis_scene *scene, akis_value *response)
{
    if (akis_get_bool(response, "isSuccess"))
        return AKIS_TOOK_EFFECT;
    bool may_have = akis_entry_calls(scene->entry) ? !was_turned_away(response)
                                                   : scene->attempt->tries.sendings > 0;
    return may_have ? AKIS_MAYBE_EFFECT : AKIS_NO_EFFECT;
}

akis_doc *akis_weigh(const akis_scene *scene, akis_doc *response)
{
    akis_attempt *attempt = scene->attempt;
    if (!scene->entry->is_tracked || scene->entry->type == &akis_fan_out_task)
        return response;
    akis_value *root = akis_doc_await_root(response);
    learn(&attempt->tries, effect_in(scene, root));
    attempt->tries.sendings = 0;
    if (akis_is_unknown(attempt))
        akis_doc_replace(&response,
                         akis_unknown_response(scene->entry, akis_get_string(root, "errorMessage")
                                                                 ?: "a fetch got no clear answer"));
    if (attempt->tries.once &&
        attempt->request) { /* No commit may show the one without the other. */
        akis_doc_replace(&attempt->response, akis_doc_ref(response));
        scene->run->pending.has_result = true;
        akis_scene_note(scene);
    }
    return response;
}

void akis_weigh_fetch(akis_attempt *attempt, bool sent, const aw_response *answer)
{
    int64_t status = answer ? answer->status : 0;
    if (!sent || is_refusal(status, answer && answer->redirected))
        attempt->tries.sendings--;
    else if (!status || status >= 400)
        learn(&attempt->tries, AKIS_MAYBE_EFFECT);
}

static char *explain(const char *cause)
{
    return aw_format("it may or may not have had its effect, and is not sent again: %s",
                     cause ?: CUT_SHORT);
}

/* `data` may be null, and so may `error` and its `type`. */
static akis_doc *make_response(const akis_entry *entry, akis_value *data, const char *error,
                               const char *type)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    if (data)
        akis_put_value(&out, "data", data);
    else
        akis_put_json(&out, "data", AW_STR("null"));
    akis_put_str(&out, "body", akis_value_str(data));
    akis_put_json(&out, "headers", AW_STR("{}"));
    akis_put_verdict(&out, entry->type, error ? 0 : 200, error);
    akis_begin_object(&out, "metadata");
    akis_put_string(&out, "ExceptionType", type);
    akis_end_object(&out);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

akis_doc *akis_unknown_response(const akis_entry *entry, const char *cause)
{
    char *message = explain(cause);
    akis_doc *response = make_response(entry, nullptr, message, AKIS_UNKNOWN_TYPE);
    free(message);
    return response;
}

void akis_fail_if_unknown(const akis_entry *entry, akis_attempt *attempt)
{
    if (!akis_is_unknown(attempt) || aw_str_is(aw_str_of(attempt->failure_type), AKIS_UNKNOWN_TYPE))
        return;
    char *message = explain(attempt->failure);
    free(attempt->failure);
    free(attempt->failure_code);
    free(attempt->failure_type);
    attempt->failure = message;
    attempt->failure_code =
        aw_format("Task:%s:%s:" AKIS_UNKNOWN_TYPE, entry->type->name, entry->key);
    attempt->failure_type = aw_strdup(AKIS_UNKNOWN_TYPE);
    attempt->failure_status = 0;
    attempt->ended_ms = attempt->ended_ms ?: aw_wall_ms();
    attempt->started_ms = attempt->started_ms ?: attempt->ended_ms;
}

static void put_without(aw_buf *out, akis_value *object, const char *names)
{
    akis_begin_object(out, nullptr);
    AKIS_JSON_EACH_MEMBER(name, value, object) {
        if (akis_word_index(names, akis_value_str(name)) >= 0)
            continue;
        akis_put_name(out, akis_value_str(name));
        if (yyjson_equals_str(name, "headers"))
            put_without(out, value, "set-cookie authorization");
        else
            akis_put_redacted(out, nullptr, value);
    }
    akis_end_object(out);
}

/* It outlasts the transition, so it holds no credentials. The metadata has the URL. */
static akis_doc *fit_to_keep(akis_doc *doc, bool is_response)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(doc));
    aw_buf out = {};
    if (is_response)
        put_without(&out, akis_doc_root(doc), "metadata");
    else
        akis_put_redacted(&out, nullptr, akis_doc_root(doc));
    akis_step_back(aside);
    return akis_doc_take(&out);
}

void akis_keep(akis_attempt *attempt, akis_doc *response, akis_doc *output)
{
    if (response)
        akis_doc_replace(&attempt->kept_response, fit_to_keep(response, true));
    if (output)
        akis_doc_replace(&attempt->kept_output, fit_to_keep(output, false));
}

void akis_keep_result(const akis_entry *entry, akis_attempt *attempt)
{
    akis_effect effect = akis_effect_of(attempt);
    if (!entry->compensation || effect == AKIS_NO_EFFECT)
        return;
    if (entry->type == &akis_fan_out_task) /* The batch has kept its rows. */
        akis_keep(attempt, nullptr, attempt->output);
    else if (akis_is_success(attempt->response))
        akis_keep(attempt, attempt->response, attempt->output);
    else if (effect == AKIS_MAYBE_EFFECT)
        akis_keep(attempt, attempt->response, nullptr);
}

void akis_settle_attempt(const akis_entry *entry, akis_attempt *attempt, akis_value *settlement)
{
    akis_settled outcome = akis_settled_as(settlement);
    akis_tries tries = attempt->tries;
    tries.effect = outcome == AKIS_SUCCEEDED ? AKIS_TOOK_EFFECT : AKIS_NO_EFFECT;
    tries.round++;
    tries.sendings = tries.retries = tries.due_ms = 0;
    akis_attempt_free(attempt);
    *attempt = (akis_attempt){.tries = tries, .held_bytes = attempt->held_bytes};
    if (outcome != AKIS_NOT_SENT)
        attempt->response = make_response(
            entry, akis_get(settlement, "data"),
            outcome == AKIS_FAILED ? "an operator has settled it as failed" : nullptr, nullptr);
}
