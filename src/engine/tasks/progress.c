#include "engine/tasks/attempt.h"

#include "base/aside.h"
#include "json/span.h"

static bool says_success(const akis_doc *response)
{
    aw_str flag = akis_span_seek(akis_doc_text(response), AW_STR("isSuccess"));
    return flag.size && *flag.data == 't';
}

bool akis_is_success(akis_doc *response)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(response));
    bool succeeded = says_success(response);
    akis_step_back(aside);
    return succeeded;
}

size_t akis_attempt_size(const akis_attempt *attempt)
{
    return akis_doc_size(attempt->request) + akis_doc_size(attempt->response) +
           akis_doc_size(attempt->output);
}

void akis_attempt_fail(akis_attempt *attempt, char *code, const char *link, const char *message)
{
    char *earlier = attempt->failure;
    attempt->failure = earlier ? aw_format("%s; %s%s", earlier, link, message) : aw_strdup(message);
    if (earlier)
        free(code);
    else
        attempt->failure_code = code;
    free(earlier);
}

void akis_attempt_free(akis_attempt *attempt)
{
    akis_doc_unref(attempt->request);
    akis_doc_unref(attempt->response);
    akis_doc_unref(attempt->output);
    akis_doc_unref(attempt->kept_response);
    akis_doc_unref(attempt->kept_output);
    free(attempt->failure);
    free(attempt->failure_code);
    free(attempt->failure_type);
}

void akis_attempt_postpone(akis_attempt *attempt, int64_t due_ms)
{
    bool keeps = akis_needs_response(attempt) && says_success(attempt->response);
    akis_attempt next = {
        .response = keeps ? akis_doc_ref(attempt->response) : nullptr,
        .kept_response = akis_doc_ref(attempt->kept_response),
        .kept_output = akis_doc_ref(attempt->kept_output),
        .tries = attempt->tries,
        .held_bytes = attempt->held_bytes,
    };
    akis_attempt_free(attempt);
    *attempt = next;
    attempt->tries.round++;
    attempt->tries.retries++;
    attempt->tries.due_ms = due_ms;
}

void akis_attempt_renew(akis_attempt *attempt, bool by_hand)
{
    bool unhandled = !attempt->ended_ms && (attempt->tries.once || says_success(attempt->response));
    akis_doc *response = unhandled ? akis_doc_ref(attempt->response) : nullptr;
    akis_attempt_postpone(attempt, 0);
    if (response)
        akis_doc_replace(&attempt->response, response);
    attempt->tries.retries = 0;
    attempt->tries.rearms += by_hand;

    /* The other side did nothing, and may answer the old key with the old refusal. */
    if (by_hand && attempt->tries.refused) {
        attempt->tries.key_changes++;
        attempt->tries.refused = false;
    }
}

void akis_add_response(akis_progress *progress, const char *slot, akis_doc *doc, akis_doc *output)
{
    *AW_PUSH(progress->responses, progress->response_count) =
        (akis_response){aw_strdup(slot), akis_doc_ref(doc), akis_doc_ref(output)};
    progress->response_bytes += akis_doc_size(doc) + akis_doc_size(output);
}

size_t akis_open_attempts(akis_progress *progress, size_t count)
{
    while (progress->attempt_count < count)
        (void)AW_PUSH(progress->attempts, progress->attempt_count);
    size_t bytes = progress->response_bytes;
    for (akis_attempt *attempt = progress->attempts; attempt < progress->attempts + count;
         attempt++)
        bytes += attempt->held_bytes = akis_attempt_size(attempt);
    return bytes;
}

void akis_drop_attempts(akis_progress *progress)
{
    for (size_t i = 0; i < progress->attempt_count; i++)
        akis_attempt_free(&progress->attempts[i]);
    free(progress->attempts);
    progress->attempts = nullptr;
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
