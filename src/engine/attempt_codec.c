#include "engine/attempt.h"
#include "engine/fields.h"

void akis_attempt_free(akis_attempt *attempt)
{
    akis_doc_unref(attempt->request);
    akis_doc_unref(attempt->response);
    akis_doc_unref(attempt->output);
    free(attempt->failure);
    free(attempt->failure_code);
}

void akis_drop_attempts(akis_progress *progress)
{
    for (size_t i = 0; i < progress->attempt_count; i++)
        akis_attempt_free(&progress->attempts[i]);
    free(progress->attempts);
    progress->attempts = NULL;
    progress->attempt_count = 0;
}

void akis_progress_free(akis_progress *progress)
{
    akis_drop_attempts(progress);
    for (size_t i = 0; i < progress->response_count; i++) {
        free(progress->responses[i].slot);
        akis_doc_unref(progress->responses[i].doc);
        akis_doc_unref(progress->responses[i].output);
    }
    free(progress->responses);
}

static void put_attempt(akis_draft *draft, const akis_attempt *attempt)
{
    aw_buf *out = &draft->text;
    akis_begin_object(out, NULL);
    akis_put_count(out, "startedAt", attempt->started_ms);
    akis_put_count(out, "endedAt", attempt->ended_ms);
    akis_draft_put(draft, "request", attempt->request);
    akis_draft_put(draft, "response", attempt->response);
    akis_draft_put(draft, "output", attempt->output);
    akis_put_string(out, "failure", attempt->failure);
    akis_put_string(out, "failureCode", attempt->failure_code);
    akis_end_object(out);
}

static akis_attempt get_attempt(akis_value *object)
{
    return (akis_attempt){
        .started_ms = akis_get_int(object, "startedAt"),
        .ended_ms = akis_get_int(object, "endedAt"),
        .request = akis_get_doc(object, "request"),
        .response = akis_get_doc(object, "response"),
        .output = akis_get_doc(object, "output"),
        .failure = akis_get_copy(object, "failure"),
        .failure_code = akis_get_copy(object, "failureCode"),
    };
}

void akis_encode_progress(akis_draft *draft, const akis_progress *progress)
{
    aw_buf *out = &draft->text;
    akis_begin_array(out, "attempts");
    for (size_t i = 0; i < progress->attempt_count; i++)
        put_attempt(draft, &progress->attempts[i]);
    akis_end_array(out);
    akis_begin_array(out, "responses");
    for (size_t i = 0; i < progress->response_count; i++) {
        akis_begin_object(out, NULL);
        akis_put_string(out, "slot", progress->responses[i].slot);
        akis_draft_put(draft, "response", progress->responses[i].doc);
        akis_end_object(out);
    }
    akis_end_array(out);
}

bool akis_decode_progress(akis_value *hop, akis_progress *progress)
{
    AKIS_JSON_EACH_ITEM(item, akis_get(hop, "attempts")) {
        *AW_PUSH(progress->attempts, progress->attempt_count) = get_attempt(item);
    }
    AKIS_JSON_EACH_ITEM(item, akis_get(hop, "responses")) {
        *AW_PUSH(progress->responses, progress->response_count) =
            (akis_response){akis_get_copy(item, "slot"), akis_get_doc(item, "response"), NULL};
    }
    return true;
}
