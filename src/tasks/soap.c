/* SOAP: a POST of XML text, with the action where its version wants it. */
#include "tasks/http.h"

static int check(akis_value *config, aw_error *err)
{
    akis_value *body = akis_get_loosely(config, "body");
    if (body && !yyjson_is_str(body))
        return aw_fail(err, AW_INVALID, "body must be XML in a string");
    if (strpbrk(akis_option(config, "soapAction") ?: "", "\"\\"))
        return aw_fail(err, AW_INVALID, "soapAction must hold no quote and no backslash");
    return akis_check_http_options(&akis_soap_task, config, err)
               ?: akis_check_lines(config, "soapAction", err)
                  ?: akis_check_word(config, "soapVersion", "1.1 1.2", err);
}

static int shape(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    akis_value *request = call->request;
    akis_call_headers *headers = &out->headers;
    const char *action = akis_option(request, "soapAction"), *type = "text/xml; charset=utf-8";
    const char *quoted = aw_arena_printf(&headers->arena, "\"%s\"", action ?: "");
    if (aw_str_is(akis_value_text(akis_get(request, "soapVersion")), "1.2"))
        type = aw_arena_printf(&headers->arena, "application/soap+xml; charset=utf-8%s%s",
                               action ? "; action=" : "", action ? quoted : "");
    else
        akis_offer_header(headers, "SOAPAction", aw_str_of(quoted));
    akis_offer_header(headers, "Content-Type", aw_str_of(type));
    out->fetch.method = "POST";
    return akis_need_option(request, "body", err);
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    return akis_perform_http(&(akis_http_manner){&akis_soap_task, .shape = shape}, call, response);
}

const akis_task_type akis_soap_task = {
    .number = 16,
    .name = "Soap",
    .title = "a SOAP",
    .supported = true,
    .members = "connection url soapAction soapVersion body " AKIS_CALL_MEMBERS,
    .defaults = "{\"url\":\"\",\"soapVersion\":\"1.1\"," AKIS_CALL_DEFAULTS "}",
    .required = "url",
    .partner = "connection",
    .check = check,
    .check_reach = akis_check_connection,
    .reserve = akis_ticket_take,
    .release = akis_ticket_return,
    .perform = perform,
};
