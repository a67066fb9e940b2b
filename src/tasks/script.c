/* A script task has no call of its own, but its handlers may fetch, as those of any task may. */
#include "tasks/task.h"

const akis_task_type akis_script_task = {
    .number = 7,
    .name = "Script",
    .supported = true,
    .members = "",
    .defaults = "{}",
};

int akis_script_fetch(const akis_task_env *env, const aw_fetch_request *request, const akis_id *key,
                      aw_response **response, aw_error *err)
{
    akis_id_chars key_text = akis_id_text(key);
    const aw_header ours[] = {{"Idempotency-Key", key_text.chars}, {"User-Agent", AKIS_USER_AGENT}};
    aw_header *headers = nullptr;
    size_t count = 0;
    while (count < request->headers.count) {
        aw_header theirs = request->headers.items[count];
        *AW_PUSH(headers, count) = theirs;
    }
    for (size_t i = 0; i < AW_COUNT(ours); i++) {
        if (!aw_headers_get(request->headers, ours[i].name))
            *AW_PUSH(headers, count) = ours[i];
    }

    aw_fetch_request full = *request;
    full.headers = (aw_headers){headers, count};
    full.max_body_bytes = (size_t)env->limits->response_bytes;
    int rc = aw_fetch(env->client, &full, response, err);
    free(headers);
    return rc;
}
