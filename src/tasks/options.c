#include "tasks/options.h"

#include "base/text.h"
#include "json/headers.h"

enum { MAX_FORWARDED_BYTES = 1024 };

bool akis_is_among(const char *words, aw_str name)
{
    int index = akis_word_index(words, name);
    return index >= 0 && aw_str_equal(akis_word_at(words, (size_t)index), name);
}

int akis_check_task_members(const akis_task_type *type, akis_value *config, aw_error *err)
{
    AKIS_JSON_EACH_MEMBER(name, value, config) {
        if (!akis_is_among(type->members, akis_value_str(name)))
            return aw_fail(err, AW_INVALID, "%s task has no \"%s\"; it has: %s", type->title,
                           yyjson_get_str(name), type->members);
    }
    return AW_OK;
}

static int check_statuses(akis_value *accepted, aw_error *err)
{
    bool valid = yyjson_is_arr(accepted);
    AKIS_JSON_EACH_ITEM(item, accepted) {
        aw_str pattern = akis_value_text(item);
        valid = valid && pattern.size == 3 && strspn(pattern.data, "0123456789xX") >= 3;
    }
    return valid ? AW_OK
                 : aw_fail(err, AW_INVALID,
                           "acceptedStatusCodes must be a list like [\"404\", \"5xx\"]");
}

static double timeout_seconds(akis_value *config)
{
    double seconds = 0;
    akis_value_to_double(akis_get(config, "timeoutSeconds"), &seconds);
    return seconds;
}

static int check_options(akis_value *config, bool has_connection, aw_error *err)
{
    double seconds = timeout_seconds(config);
    bool inherits = has_connection && !akis_get_loosely(config, "timeoutSeconds");
    if (!inherits && (seconds < 0.001 || seconds > AKIS_MAX_TIMEOUT_SECONDS))
        return aw_fail(err, AW_INVALID, "timeoutSeconds must be a number above 0, up to %d",
                       AKIS_MAX_TIMEOUT_SECONDS);
    return akis_check_headers(akis_get(config, "headers"), err)
               ?: check_statuses(akis_get(config, "acceptedStatusCodes"), err);
}

int akis_check_call_options(const akis_task_type *type, akis_value *config, aw_error *err)
{
    int rc = akis_check_task_members(type, config, err)
                 ?: check_options(config, akis_get_loosely(config, "connection"), err);
    if (rc == AW_OK && !yyjson_is_bool(akis_get(config, "validateSsl")))
        return aw_fail(err, AW_INVALID, "validateSsl must be true or false");
    return rc;
}

int akis_check_connected_options(akis_value *config, aw_error *err)
{
    return check_options(config, true, err);
}

bool akis_is_line(aw_str text, size_t most_characters)
{
    size_t characters = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        characters += (c & 0xc0) != 0x80;
        if (c < ' ' || c == 0x7f)
            return false;
    }
    return text.data && characters <= most_characters;
}

static bool is_line(akis_value *value)
{
    return akis_is_line(akis_value_str(value), SIZE_MAX);
}

int akis_check_lines(akis_value *config, const char *names, aw_error *err)
{
    AKIS_JSON_EACH_MEMBER(name, value, config) {
        if (akis_word_index(names, akis_value_str(name)) >= 0 && !yyjson_is_null(value) &&
            !is_line(value))
            return aw_fail(err, AW_INVALID, "%s must be one line of text", yyjson_get_str(name));
    }
    return AW_OK;
}

int akis_check_list_of_lines(akis_value *config, const char *name, aw_error *err)
{
    akis_value *list = akis_get_loosely(config, name);
    bool valid = !list || yyjson_is_arr(list);
    AKIS_JSON_EACH_ITEM(item, list) {
        valid = valid && is_line(item);
    }
    return valid ? AW_OK : aw_fail(err, AW_INVALID, "%s must be a list of lines of text", name);
}

int akis_check_word(akis_value *config, const char *name, const char *words, aw_error *err)
{
    akis_value *word = akis_get_loosely(config, name);
    if (word && akis_word_index(words, akis_value_text(word)) < 0)
        return aw_fail(err, AW_INVALID, "%s must be one of: %s", name, words);
    return AW_OK;
}

int akis_check_count(akis_value *config, const char *name, int64_t least, aw_error *err)
{
    akis_value *value = akis_get_loosely(config, name);
    int64_t count;
    if (value && (!akis_value_to_int(value, &count) || count < least || count > INT32_MAX))
        return aw_fail(err, AW_INVALID, "%s must be a whole number from %d to %d", name, (int)least,
                       INT32_MAX);
    return AW_OK;
}

const char *akis_option(akis_value *config, const char *name)
{
    aw_str text = akis_value_str(akis_get(config, name));
    return aw_str_trim(text).size ? text.data : nullptr;
}

int akis_need_option(akis_value *config, const char *name, aw_error *err)
{
    return akis_option(config, name) ? AW_OK : aw_fail(err, AW_INVALID, "the task has no %s", name);
}

int64_t akis_call_timeout_ms(akis_value *config)
{
    return (int64_t)(timeout_seconds(config) * 1000 + 0.5);
}

bool akis_call_accepts(akis_value *config, int status)
{
    bool accepted = status / 100 == 2;
    AKIS_JSON_EACH_ITEM(item, akis_get(config, "acceptedStatusCodes")) {
        accepted |= akis_status_fits(akis_value_text(item).data, status);
    }
    return accepted;
}

void akis_offer_header(akis_call_headers *headers, const char *name, aw_str value)
{
    if (!value.size || aw_headers_get(headers->all, name))
        return;
    *AW_PUSH(headers->items, headers->all.count) =
        (aw_header){name, aw_arena_dup(&headers->arena, value)};
    headers->all.items = headers->items;
}

void akis_offer_call_headers(akis_call_headers *headers, const akis_task_call *call)
{
    static const char *const forwarded[] = {"x-request-id", "sub",       "act_sub",
                                            "position",     "client_id", "role"};
    if (akis_id_is_set(&call->instance))
        akis_offer_header(headers, "X-Workflow-Instance-Id",
                          aw_str_of(akis_id_text(&call->instance).chars));
    AKIS_JSON_EACH_MEMBER(name, value, akis_get(call->request, "headers")) {
        akis_offer_header(headers, yyjson_get_str(name), akis_value_text(value));
    }
    for (size_t i = 0; i < AW_COUNT(forwarded); i++) {
        aw_str value = akis_value_str(akis_get(call->caller_headers, forwarded[i]));
        if (value.size <= MAX_FORWARDED_BYTES)
            akis_offer_header(headers, forwarded[i], value);
    }
}

void akis_call_headers_free(akis_call_headers *headers)
{
    free(headers->items);
    aw_arena_free(&headers->arena);
}
