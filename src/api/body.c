/* The body of a start or a transition: an envelope {key, tags, stage, attributes}, or bare data. */
#include "api/form.h"
#include "api/routes.h"
#include "base/text.h"
#include "json/labels.h"
#include "json/span.h"

static bool has_type(const akis_exchange *x, const char *type)
{
    return strcasestr(akis_header(x, "content-type") ?: "", type) != nullptr;
}

int akis_read_body(const akis_exchange *x, akis_doc **doc, aw_error *err)
{
    aw_str text;
    *doc = nullptr;
    int rc = akis_text_of_bytes(x->request->body, &text, err);
    if (rc == AW_OK && aw_str_trim(text).size)
        rc = akis_doc_parse(text, x->api->options.limits->nesting, doc, err);
    if (rc == AW_OK)
        return rc;
    if (has_type(x, "multipart/"))
        return aw_fail(err, AKIS_BAD_MEDIA_TYPE, "multipart bodies are not supported; send JSON");
    aw_error_wrap(err, "the request's body");
    return err->status = AKIS_BAD_REQUEST;
}

/* Absent unless the body is a form. Its type is only a hint: curl labels any body as one. */
static aw_str form_text(const akis_exchange *x)
{
    aw_str text;
    if (akis_text_of_bytes(x->request->body, &text, nullptr) != AW_OK)
        return (aw_str){};
    text = aw_str_trim(text);
    bool is_form = text.size && !strchr("{[\"", *text.data) &&
                   has_type(x, "x-www-form-urlencoded") && memchr(text.data, '=', text.size);
    return is_form ? text : (aw_str){};
}

int akis_read_body_or_form(akis_exchange *x, akis_doc **doc, aw_error *err)
{
    aw_str form = form_text(x);
    *doc = nullptr;
    return form.data ? akis_form_parse(x, form, false, doc, err) : akis_read_body(x, doc, err);
}

static int is_envelope(const akis_exchange *x, akis_value *body, bool *envelope, aw_error *err)
{
    enum { RAW, STANDARD };
    const char *mode = akis_header(x, "x-vnext-payload-mode");
    if (mode) {
        int index = akis_word_index("raw standard", aw_str_of(mode));
        *envelope = index == STANDARD;
        return index >= 0
                   ? AW_OK
                   : aw_fail(err, AKIS_BAD_REQUEST, "x-vnext-payload-mode must be raw or standard");
    }
    bool has_attributes = false, has_others = yyjson_obj_size(body) == 0;
    AKIS_JSON_EACH_MEMBER(name, value, body) {
        has_attributes |= aw_str_is(akis_value_str(name), "attributes");
        has_others = has_others || akis_word_index("key tags stage", akis_value_str(name)) < 0;
    }
    *envelope = has_attributes || !has_others;
    return AW_OK;
}

/* A blank one counts as absent. */
static int read_line(akis_exchange *x, akis_value *body, const char *name, size_t most,
                     const char **line, aw_error *err)
{
    akis_value *value = akis_get_loosely(body, name);
    aw_str text = akis_value_str(value);
    if (akis_check_line(value, name, most, err) != AW_OK)
        return err->status = AKIS_BAD_REQUEST;
    *line = aw_str_trim(text).size ? aw_arena_dup(&x->arena, text) : nullptr;
    return AW_OK;
}

static int open_envelope(akis_exchange *x, akis_doc *doc, akis_request *request, aw_error *err)
{
    akis_value *body = akis_doc_root(doc);
    akis_value *attributes = akis_get_loosely(body, "attributes"),
               *tags = akis_get_loosely(body, "tags");
    if (attributes && !yyjson_is_obj(attributes))
        return aw_fail(err, AKIS_BAD_REQUEST, "\"attributes\" must be an object, not %s",
                       akis_value_kind(attributes));
    if (akis_check_tags(tags, err) != AW_OK)
        return err->status = AKIS_BAD_REQUEST;

    request->payload = akis_doc_member(doc, "attributes");
    request->tags = akis_doc_of_value(tags);
    return read_line(x, body, "key", AKIS_MAX_KEY_CHARACTERS, &request->key, err)
               ?: read_line(x, body, "stage", AKIS_MAX_STAGE_CHARACTERS, &request->stage, err);
}

int akis_read_envelope(akis_exchange *x, akis_request *request, aw_error *err)
{
    akis_doc *doc;
    int rc = akis_read_body_or_form(x, &doc, err);
    akis_value *body = akis_doc_root(doc);
    bool envelope = false;
    if (yyjson_is_obj(body))
        rc = is_envelope(x, body, &envelope, err);
    else if (body && !yyjson_is_null(body))
        rc = aw_fail(err, AKIS_BAD_REQUEST, "the request's body must be a JSON object, not %s",
                     akis_value_kind(body));

    /* Whether a form's key=7 is text or a number is known only now. */
    aw_str form = rc == AW_OK && envelope ? form_text(x) : (aw_str){};
    if (form.data) {
        akis_doc_replace(&doc, nullptr);
        rc = akis_form_parse(x, form, true, &doc, err);
        body = akis_doc_root(doc);
    }
    if (rc == AW_OK && envelope)
        rc = open_envelope(x, doc, request, err);
    else if (rc == AW_OK && yyjson_is_obj(body))
        request->payload = akis_doc_ref(doc);
    akis_doc_unref(doc);
    return rc;
}
