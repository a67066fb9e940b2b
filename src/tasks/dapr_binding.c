/* An operation of one of Dapr's output bindings. */
#include "base/aside.h"
#include "base/text.h"
#include "tasks/dapr_task.h"
#include "json/write.h"

#define METADATA_PREFIX "metadata."

static int check(akis_value *config, aw_error *err)
{
    return akis_check_dapr_options(&akis_dapr_binding_task, config, "bindingName", err)
               ?: akis_check_lines(config, "operation", err)
               ?: akis_dapr_check_metadata(akis_get_loosely(config, "metadata"), err);
}

/* In vNext the metadata's "method" stands before the operation. */
static const char *operation_of(akis_value *request)
{
    return akis_option(akis_get(request, "metadata"), "method")
               ?: akis_option(request, "operation");
}

static int shape(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    akis_value *request = call->request;
    int rc = akis_need_option(request, "bindingName", err);
    if (rc == AW_OK && !operation_of(request))
        rc = akis_need_option(request, "operation", err);
    if (rc != AW_OK)
        return rc;
    akis_dapr_add_binding_url(&out->url, out->connection, akis_option(request, "bindingName"));
    akis_dapr_put_operation(&out->json, &(akis_dapr_operation){
                                            .name = operation_of(request),
                                            .data = akis_get(request, "data"),
                                            .metadata = akis_get(request, "metadata"),
                                            .left_out = "method ForwardingHeaders",
                                            .key = call->idempotency_key,
                                        });
    out->fetch.method = "POST";
    out->fetch.redirect = AW_REDIRECT_MANUAL;
    return AW_OK;
}

static bool is_text(aw_str bytes)
{
    for (size_t at = 0, size; at < bytes.size; at += size) {
        unsigned char c = (unsigned char)bytes.data[at];
        size = 1;
        if (c > 0x7f ? !akis_utf8_sequence((aw_str){bytes.data + at, bytes.size - at}, &size)
                     : c < ' ' && c != '\t' && c != '\n' && c != '\r')
            return false;
    }
    return true;
}

/* As a JSON string. Secrets are hidden first, since nothing would find them afterwards. */
static void put_bytes(aw_buf *out, aw_str bytes, const akis_secrecy *secrecy)
{
    aw_buf safe = {};
    if (secrecy)
        akis_redact_with(&safe, bytes, secrecy);
    aw_buf_add_char(out, '"');
    akis_base64_encode(secrecy ? aw_buf_str(&safe) : bytes, out);
    aw_buf_add_char(out, '"');
    aw_buf_free(&safe);
}

/* The binding's own metadata comes in headers with a prefix. */
static aw_headers metadata_in(aw_headers headers, aw_arena *arena)
{
    aw_header *items = aw_arena_alloc(arena, headers.count * sizeof *items);
    size_t count = 0;
    for (const aw_header *h = headers.items; h < headers.items + headers.count; h++) {
        size_t size = strnlen(h->name, strlen(METADATA_PREFIX));
        if (aw_str_is((aw_str){h->name, size}, METADATA_PREFIX))
            items[count++] = (aw_header){h->name + size, h->value};
    }
    return (aw_headers){items, count};
}

static void put_answer(akis_reply *reply, const aw_response *answer)
{
    aw_arena arena = {};
    aw_buf encoded = {};
    aw_response shown = *answer;
    shown.headers = metadata_in(answer->headers, &arena);
    aw_scope *aside = akis_step_aside(answer->body.size);
    if (!is_text(answer->body)) {
        put_bytes(&encoded, answer->body, reply->secrecy);
        shown.body = aw_buf_str(&encoded);
    }
    akis_step_back(aside);
    akis_reply_through_sidecar(reply, &shown);
    akis_put_string(&reply->out, "DataEncoding",
                    !shown.body.size ? "none"
                    : encoded.size   ? "base64"
                    : reply->is_json ? "json"
                                     : "text");
    aw_buf_free(&encoded);
    aw_arena_free(&arena);
}

static void put_facts(aw_buf *out, akis_value *request)
{
    akis_put_redacted_string(out, "BindingName", akis_option(request, "bindingName"));
    akis_put_redacted_string(out, "Operation", operation_of(request));
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    static const akis_http_manner manner = {&akis_dapr_binding_task, shape, put_answer, put_facts};
    return akis_perform_http(&manner, call, response);
}

const akis_task_type akis_dapr_binding_task = {
    .number = 2,
    .name = "DaprBinding",
    .alias = "binding",
    .title = "a binding",
    .supported = true,
    .members = "bindingName operation data metadata " AKIS_DAPR_MEMBERS,
    .defaults =
        "{\"bindingName\":\"\",\"operation\":\"create\",\"metadata\":{}," AKIS_DAPR_DEFAULTS "}",
    .required = "bindingName",
    .partner = "bindingName",
    .check = check,
    .check_reach = akis_need_sidecar,
    .reserve = akis_take_sidecar_ticket,
    .release = akis_ticket_return,
    .perform = perform,
};
