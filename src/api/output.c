/* The answer that an `output` script or a function has made: { data, statusCode, headers }. */
#include "api/routes.h"
#include "base/aside.h"
#include "base/text.h"
#include "json/headers.h"
#include "json/span.h"

static int check_output(akis_value *code, akis_value *headers, int64_t *status, aw_error *err)
{
    if (code && (!akis_value_to_int(code, status) || *status < 200 || *status > 599))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "statusCode must be a number from 200 to 599");
    return akis_check_headers(headers, err);
}

static void set_headers(akis_exchange *x, akis_value *headers)
{
    static const char withheld[] = "date host server proxy-authenticate proxy-authorization";
    AKIS_JSON_EACH_MEMBER(name, value, headers) {
        aw_str text = akis_value_text(value);
        if (text.data && akis_word_index(withheld, akis_value_str(name)) < 0)
            akis_set_header(x, yyjson_get_str(name), text.data);
    }
}

/* A string goes out as it is, if the script has said of what type. */
static void send_data(akis_exchange *x, int status, akis_doc *result)
{
    const char *type = aw_headers_get((aw_headers){x->headers, x->header_count}, "content-type");
    aw_buf body = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(result));
    aw_str data = akis_span_get_loosely(akis_doc_text(result), "data");
    akis_doc *string = type && data.size && *data.data == '"' ? akis_doc_of(data) : nullptr;
    if (data.data)
        aw_buf_add(&body, string ? akis_value_str(akis_doc_root(string)) : data);
    akis_doc_unref(string);
    akis_step_back(aside);
    akis_send_json(x, status, &body);
}

int akis_send_output(akis_exchange *x, akis_doc *result, aw_error *err)
{
    akis_doc *code = akis_doc_member(result, "statusCode");
    akis_doc *headers = akis_doc_member(result, "headers");
    int64_t status = 200;
    int rc = check_output(akis_doc_await_root(code), akis_doc_await_root(headers), &status, err);
    if (rc == AW_OK) {
        set_headers(x, akis_doc_root(headers));
        send_data(x, (int)status, result);
    }
    akis_doc_unref(code);
    akis_doc_unref(headers);
    return rc;
}
