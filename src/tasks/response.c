#include "tasks/response.h"

#include "base/aside.h"
#include "base/error.h"
#include "tasks/options.h"
#include "json/write.h"

#include <aw/map.h>

akis_reply akis_reply_begin(const akis_task_type *type, const akis_task_call *call)
{
    akis_reply reply = {type, call, .began_ns = aw_now_ns()};
    akis_begin_object(&reply.out, nullptr);
    return reply;
}

static void hide(aw_buf *changed, aw_str text, void *reply)
{
    akis_redact_with(changed, text, ((const akis_reply *)reply)->secrecy);
}

/* `text` itself, or a copy in `scratch`. */
static aw_str made_safe(akis_reply *reply, aw_str text, aw_buf *scratch)
{
    if (!reply->secrecy || !text.data)
        return text;
    hide(scratch, text, reply);
    return aw_buf_str(scratch);
}

void akis_reply_text(akis_reply *reply, const char *name, aw_str text)
{
    aw_buf scratch = {};
    akis_put_str(&reply->out, name, made_safe(reply, text, &scratch));
    aw_buf_free(&scratch);
}

static void put_verdict(akis_reply *reply, int status, const char *error)
{
    aw_buf scratch = {};
    akis_put_verdict(&reply->out, reply->type, status,
                     made_safe(reply, aw_str_of(error), &scratch).data);
    aw_buf_free(&scratch);
}

/* The verdict, and then the opening of the metadata. */
static void conclude(akis_reply *reply, int status, const char *error)
{
    put_verdict(reply, status, error);
    akis_begin_object(&reply->out, "metadata");
}

void akis_reply_data(akis_reply *reply, aw_str data)
{
    aw_scope *aside = akis_step_aside(data.size);
    akis_put_json(&reply->out, "data", data.size ? data : AW_STR("null"));
    conclude(reply, 200, nullptr);
    akis_step_back(aside);
}

/* Repeated headers are joined with commas. */
static void put_headers(akis_reply *reply, aw_headers headers)
{
    aw_buf *out = &reply->out;
    aw_map first = {};
    aw_buf *values = aw_alloc(headers.count * sizeof *values);
    for (size_t i = 0; i < headers.count; i++) {
        aw_str name = aw_str_of(headers.items[i].name);
        aw_buf *value = aw_map_get(&first, name) ?: &values[i];
        aw_map_put(&first, name, value);
        if (value->data)
            aw_buf_add(value, AW_STR(", "));
        aw_buf_reserve(value, 1); /* Even an empty header is there. */
        aw_buf_add(value, aw_str_of(headers.items[i].value));
    }
    akis_begin_object(out, "headers");
    for (size_t i = 0; i < headers.count; i++) {
        if (values[i].data) {
            akis_put_name(out, aw_str_of(headers.items[i].name));
            akis_reply_text(reply, nullptr, aw_buf_str(&values[i]));
        }
        aw_buf_free(&values[i]);
    }
    akis_end_object(out);
    aw_map_free(&first);
    free(values);
}

/* `data` is the body, if that is JSON. Secrets are hidden within its strings, so it stays JSON. */
static void put_content(akis_reply *reply, aw_str body, akis_doc *data)
{
    aw_buf *out = &reply->out, scratch = {};
    aw_str safe = made_safe(reply, body, &scratch);
    if (reply->secrecy && data && akis_may_hold_secret(body, safe))
        akis_put_changed(out, "data", akis_doc_root(data), hide, reply);
    else if (data)
        akis_put_doc(out, "data", data);
    else if (safe.size)
        akis_put_str(out, "data", safe);
    else
        akis_put_json(out, "data", AW_STR("null"));
    akis_put_str(out, "body", safe);
    aw_buf_free(&scratch);
}

/* Secrets are hidden first, since the message may be cut short within one. */
static void explain(akis_reply *reply, int status, aw_error *failure)
{
    aw_buf scratch = {};
    aw_error_set(failure, AW_IO, "HTTP %d %s: %s", status, aw_http_reason(status),
                 made_safe(reply, aw_str_of(reply->cause), &scratch).data);
    aw_buf_free(&scratch);
}

void akis_reply_answer(akis_reply *reply, const aw_response *answer)
{
    const akis_task_call *call = reply->call;
    aw_error failure = {};
    akis_doc *data = nullptr;
    aw_scope *aside = akis_step_aside(answer->body.size);
    if (akis_doc_parse(answer->body, call->env->limits->nesting, &data, &failure) == AW_TOO_LARGE)
        aw_error_wrap(&failure, "the response");
    else if (!akis_call_accepts(call->request, answer->status))
        aw_error_set(&failure, AW_IO, "HTTP %d %s", answer->status, aw_http_reason(answer->status));
    else
        failure.status = AW_OK;
    if (failure.status == AW_IO && reply->from_us && data)
        aw_error_set(&failure, AW_IO, "%s", akis_get_string(akis_doc_root(data), "detail") ?: "");
    else if (failure.status == AW_IO && reply->cause)
        explain(reply, answer->status, &failure);
    reply->is_json = data != nullptr;

    /* First, so that it is found without going over the content, which is there twice. */
    put_verdict(reply, answer->status, failure.status ? failure.message : nullptr);
    put_content(reply, answer->body, data);
    put_headers(reply, answer->headers);
    akis_begin_object(&reply->out, "metadata");
    akis_doc_unref(data);
    akis_step_back(aside);
}

void akis_reply_failure(akis_reply *reply, const aw_error *cause)
{
    aw_buf *out = &reply->out;
    akis_put_json(out, "data", AW_STR("null"));
    if (cause->status > 0) {
        akis_error_kind kind = akis_error_kind_of(cause->status);
        bool accepted = akis_call_accepts(reply->call->request, kind.http_status);
        conclude(reply, kind.http_status, accepted ? nullptr : cause->message);
        akis_put_string(out, "ErrorCode", kind.code);
    } else if (cause->status == AW_INVALID) {
        conclude(reply, 500, cause->message);
    } else {
        conclude(reply, 0, cause->message);
        akis_put_string(out, "ExceptionType",
                        cause->status == AW_TIMEOUT     ? "Timeout"
                        : cause->status == AW_TOO_LARGE ? "TooLarge"
                                                        : "Network");
    }
}

int akis_reply_end(akis_reply *reply, int rc, akis_doc **response)
{
    int canceled = rc == AW_OK ? AW_OK : aw_canceled();
    akis_end_object(&reply->out);
    akis_put_int(&reply->out, "executionDurationMs", aw_ms_since(reply->began_ns));
    akis_end_object(&reply->out);
    if (canceled == AW_OK)
        *response = akis_doc_take(&reply->out);
    aw_buf_free(&reply->out);
    return canceled;
}
