/* The JSON written here is part of the store's format. */
#include "engine/fields.h"
#include "engine/tasks/attempt.h"

enum { MAX_PLAUSIBLE_RESPONSES = 1 << 24 };

static void put_tries(aw_buf *out, const akis_tries *tries)
{
    akis_put_count(out, "round", tries->round);
    akis_put_count(out, "retries", tries->retries);
    akis_put_count(out, "rearms", tries->rearms);
    akis_put_count(out, "keyChanges", tries->key_changes);
    akis_put_count(out, "dueAt", tries->due_ms);
    akis_put_flag(out, "refused", tries->refused);
    akis_put_count(out, "effect", tries->effect);
    akis_put_count(out, "sendings", tries->sendings);
    akis_put_flag(out, "once", tries->once);
}

static akis_tries get_tries(akis_value *object)
{
    return (akis_tries){
        .round = akis_get_int(object, "round"),
        .retries = akis_get_int(object, "retries"),
        .rearms = akis_get_int(object, "rearms"),
        .key_changes = akis_get_int(object, "keyChanges"),
        .due_ms = akis_get_int(object, "dueAt"),
        .refused = akis_get_bool(object, "refused"),
        .effect = (akis_effect)akis_get_int(object, "effect"),
        .sendings = akis_get_int(object, "sendings"),
        .once = akis_get_bool(object, "once"),
    };
}

void akis_encode_attempt(akis_draft *draft, const akis_attempt *attempt)
{
    aw_buf *out = &draft->text;
    akis_put_count(out, "startedAt", attempt->started_ms);
    akis_put_count(out, "endedAt", attempt->ended_ms);
    akis_draft_put(draft, "request", attempt->request);
    akis_draft_put(draft, "response", attempt->response);
    akis_draft_put(draft, "output", attempt->output);
    akis_draft_put(draft, "keptResponse", attempt->kept_response);
    akis_draft_put(draft, "keptOutput", attempt->kept_output);
    akis_put_string(out, "failure", attempt->failure);
    akis_put_string(out, "failureCode", attempt->failure_code);
    akis_put_string(out, "failureType", attempt->failure_type);
    akis_put_count(out, "failureStatus", attempt->failure_status);
    akis_put_count(out, "retryAfter", attempt->retry_after_ms);
    akis_put_flag(out, "cannotWait", attempt->cannot_wait);
    put_tries(out, &attempt->tries);
    akis_put_flag(out, "done", attempt->standing == AKIS_TASK_DONE);
    akis_put_flag(out, "givenUp", attempt->standing == AKIS_TASK_GIVEN_UP);
}

akis_attempt akis_decode_attempt(akis_value *object)
{
    return (akis_attempt){
        .started_ms = akis_get_int(object, "startedAt"),
        .ended_ms = akis_get_int(object, "endedAt"),
        .request = akis_get_doc(object, "request"),
        .response = akis_get_doc(object, "response"),
        .output = akis_get_doc(object, "output"),
        .kept_response = akis_get_doc(object, "keptResponse"),
        .kept_output = akis_get_doc(object, "keptOutput"),
        .failure = akis_get_copy(object, "failure"),
        .failure_code = akis_get_copy(object, "failureCode"),
        .failure_type = akis_get_copy(object, "failureType"),
        .failure_status = akis_get_int(object, "failureStatus"),
        .retry_after_ms = akis_get_int(object, "retryAfter"),
        .cannot_wait = akis_get_bool(object, "cannotWait"),
        .tries = get_tries(object),
        .standing = akis_get_bool(object, "done")      ? AKIS_TASK_DONE
                    : akis_get_bool(object, "givenUp") ? AKIS_TASK_GIVEN_UP
                                                       : AKIS_TASK_OPEN,
    };
}

void akis_encode_responses(akis_draft *draft, const akis_progress *progress)
{
    aw_buf *out = &draft->text;
    akis_begin_array(out, "responses");
    for (size_t i = progress->filed; i < progress->response_count; i++) {
        akis_begin_object(out, nullptr);
        akis_put_string(out, "slot", progress->responses[i].slot);
        akis_draft_put(draft, "response", progress->responses[i].doc);
        akis_end_object(out);
    }
    akis_end_array(out);
}

void akis_encode_progress(akis_draft *draft, const akis_progress *progress)
{
    aw_buf *out = &draft->text;
    akis_put_set_id(out, "calledBy", &progress->called_by);
    akis_begin_array(out, "attempts");
    for (size_t i = 0; i < progress->attempt_count; i++) {
        akis_begin_object(out, nullptr);
        akis_encode_attempt(draft, &progress->attempts[i]);
        akis_end_object(out);
    }
    akis_end_array(out);
    akis_put_count(out, "filed", (int64_t)progress->filed);
    akis_encode_responses(draft, progress);
}

bool akis_decode_progress(akis_value *hop, akis_progress *progress)
{
    size_t filed = (size_t)akis_get_int(hop, "filed");
    bool whole = filed <= MAX_PLAUSIBLE_RESPONSES;
    for (; whole && progress->filed < filed; progress->filed++)
        akis_add_response(progress, nullptr, nullptr, nullptr);
    progress->lacks_filed = progress->filed > 0;
    progress->called_by = akis_get_id(hop, "calledBy");
    AKIS_JSON_EACH_ITEM(item, akis_get(hop, "attempts")) {
        akis_attempt attempt = akis_decode_attempt(item);
        *AW_PUSH(progress->attempts, progress->attempt_count) = attempt;
        whole &= yyjson_is_obj(item) && (!attempt.failure || attempt.ended_ms);
    }
    AKIS_JSON_EACH_ITEM(item, akis_get(hop, "responses")) {
        akis_doc *response = akis_get_doc(item, "response");
        akis_add_response(progress, akis_get_string(item, "slot"), response, nullptr);
        akis_doc_unref(response);
    }
    return whole;
}
