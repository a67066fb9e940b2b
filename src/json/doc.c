#include "json/doc.h"

#include "base/aside.h"
#include "base/text.h"
#include "json/members.h"
#include "json/write.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

struct akis_doc {
    atomic_size_t references;
    aw_buf text;
    yyjson_doc *_Atomic parsed;
};

static yyjson_doc *read_text(aw_str text, yyjson_read_err *fault)
{
    yyjson_doc *parsed =
        yyjson_read_opts((char *)text.data, text.size, YYJSON_READ_NUMBER_AS_RAW, nullptr, fault);
    if (!parsed && fault->code == YYJSON_READ_ERROR_MEMORY_ALLOCATION)
        aw_panic("out of memory while parsing %zu bytes of JSON", text.size);
    return parsed;
}

static bool has_name_twice(akis_value *object)
{
    enum { FEW = 12 };
    if (yyjson_obj_size(object) > FEW) {
        akis_members members = akis_members_of(object, SIZE_MAX);
        size_t distinct = members.index.count;
        akis_members_free(&members);
        if (distinct)
            return distinct < yyjson_obj_size(object);
    }
    AKIS_JSON_EACH_MEMBER(name, value, object) {
        aw_str text = akis_value_str(name);
        for (akis_value *earlier = object + 1; earlier < name;
             earlier = unsafe_yyjson_get_next(earlier + 1)) {
            if (unsafe_yyjson_equals_strn(earlier, text.data, text.size))
                return true;
        }
    }
    return false;
}

typedef struct {
    size_t size; /* As Akis writes it, but for escapes. */
    bool has_escapes, has_twins;
} findings;

/* False if `value` is nested too deep. */
static bool inspect(akis_value *value, int64_t levels_left, findings *found)
{
    size_t count = unsafe_yyjson_get_len(value);
    if (yyjson_is_str(value)) {
        found->size += count + strlen("\"\"");
        found->has_escapes |= yyjson_get_subtype(value) != YYJSON_SUBTYPE_NOESC;
        return true;
    }
    if (!yyjson_is_ctn(value)) {
        found->size += yyjson_is_null(value) ? strlen("null") : akis_value_text(value).size;
        return true;
    }
    if (yyjson_is_obj(value)) {
        found->has_twins = found->has_twins || has_name_twice(value);
        count *= 2; /* yyjson lays out names as it does values. */
    }
    found->size += count ? count + 1 : 2; /* Brackets, commas and colons. */
    bool fits = levels_left > 0;
    for (akis_value *part = value + 1; fits && count--; part = unsafe_yyjson_get_next(part))
        fits = inspect(part, levels_left - 1, found);
    return fits;
}

/* Takes `parsed`, which is that of `text`. The document keeps it if it can. */
static akis_doc *make_compact(aw_str text, yyjson_doc *parsed, const findings *found)
{
    akis_value *root = yyjson_doc_get_root(parsed);
    aw_buf compact = {};
    aw_buf_reserve(&compact, (found->has_escapes ? text.size : found->size) + 8);
    if (found->has_twins)
        akis_put_distinct(&compact, nullptr, root);
    else if (found->size == text.size && !found->has_escapes)
        aw_buf_add(&compact, text);
    else
        akis_put_value(&compact, nullptr, root);
    akis_doc *doc = akis_doc_take(&compact);
    if (found->has_twins)
        yyjson_doc_free(parsed);
    else
        doc->parsed = parsed;
    return doc;
}

int akis_doc_parse(aw_str text, int64_t max_nesting, akis_doc **doc, aw_error *err)
{
    int rc = akis_text_of_bytes(text, &text, err);
    if (rc != AW_OK)
        return rc;
    yyjson_read_err fault;
    yyjson_doc *parsed = read_text(text, &fault);
    if (!parsed) {
        size_t line = 1, column = 1, character;
        yyjson_locate_pos(text.data, text.size, fault.pos, &line, &column, &character);
        return aw_fail(err, AW_INVALID, "not valid JSON at line %zu, column %zu: %s", line, column,
                       fault.msg);
    }

    findings found = {};
    if (inspect(yyjson_doc_get_root(parsed), max_nesting, &found)) {
        *doc = make_compact(text, parsed, &found);
        return AW_OK;
    }
    yyjson_doc_free(parsed);
    return aw_fail(err, AW_TOO_LARGE, "nested deeper than the limit of %" PRId64 " levels",
                   max_nesting);
}

akis_doc *akis_doc_take(aw_buf *json)
{
    akis_doc *doc = aw_realloc(nullptr, sizeof *doc);
    *doc = (akis_doc){.references = 1, .text = *json};
    *json = (aw_buf){};
    return doc;
}

akis_doc *akis_doc_of(aw_str json)
{
    return json.data ? akis_doc_take(&(aw_buf){aw_str_dup(json), json.size, json.size + 1})
                     : nullptr;
}

akis_doc *akis_doc_of_value(akis_value *value)
{
    aw_buf json = {};
    akis_put_value(&json, nullptr, value);
    return json.size ? akis_doc_take(&json) : nullptr;
}

akis_doc *akis_doc_ref(akis_doc *doc)
{
    if (doc)
        doc->references++;
    return doc;
}

static void destroy(void *memory)
{
    akis_doc *doc = memory;
    yyjson_doc_free(doc->parsed);
    aw_buf_free(&doc->text);
    free(doc);
}

void akis_doc_unref(akis_doc *doc)
{
    if (doc && (doc->references == 1 || atomic_fetch_sub(&doc->references, 1) == 1))
        akis_release_aside(doc->text.size, destroy, doc);
}

void akis_doc_replace(akis_doc **slot, akis_doc *doc)
{
    akis_doc_unref(*slot);
    *slot = doc;
}

aw_str akis_doc_text(const akis_doc *doc)
{
    return doc ? aw_buf_str(&doc->text) : (aw_str){};
}

size_t akis_doc_size(const akis_doc *doc)
{
    return doc ? doc->text.size : 0;
}

bool akis_is_json_object(aw_str text)
{
    yyjson_doc *parsed = read_text(text, &(yyjson_read_err){});
    bool is_object = yyjson_is_obj(yyjson_doc_get_root(parsed));
    yyjson_doc_free(parsed);
    return is_object;
}

akis_value *akis_doc_root(akis_doc *doc)
{
    if (doc && !doc->parsed) {
        yyjson_doc *parsed = read_text(akis_doc_text(doc), &(yyjson_read_err){});
        if (!atomic_compare_exchange_strong(&doc->parsed, &(yyjson_doc *){nullptr}, parsed))
            yyjson_doc_free(parsed);
    }
    return doc ? yyjson_doc_get_root(doc->parsed) : nullptr;
}

akis_value *akis_doc_await_root(akis_doc *doc)
{
    aw_scope *aside = akis_step_aside(doc && !doc->parsed ? doc->text.size : 0);
    akis_value *root = akis_doc_root(doc);
    akis_step_back(aside);
    return root;
}

size_t akis_value_weight(akis_value *value, size_t enough)
{
    size_t weight = 0;
    /* yyjson lays a value's descendants out right behind it. */
    for (akis_value *end = value ? unsafe_yyjson_get_next(value) : nullptr;
         value != end && weight < enough; value++)
        weight += sizeof *value + akis_value_text(value).size;
    return weight;
}

int64_t akis_get_int(akis_value *object, const char *name)
{
    int64_t integer = 0;
    akis_value_to_int(akis_get(object, name), &integer);
    return integer;
}

aw_str akis_value_str(akis_value *value)
{
    return yyjson_is_str(value) ? (aw_str){yyjson_get_str(value), yyjson_get_len(value)}
                                : (aw_str){};
}

aw_str akis_value_text(akis_value *value)
{
    if (yyjson_is_bool(value))
        return yyjson_is_true(value) ? AW_STR("true") : AW_STR("false");
    return yyjson_is_raw(value) ? (aw_str){yyjson_get_raw(value), yyjson_get_len(value)}
                                : akis_value_str(value);
}

akis_value *akis_get_loosely(akis_value *object, const char *name)
{
    AKIS_JSON_EACH_MEMBER(other, value, object) {
        if (aw_str_is(akis_value_str(other), name) && !yyjson_is_null(value))
            return value;
    }
    return nullptr;
}

bool akis_value_to_double(akis_value *value, double *number)
{
    if (yyjson_is_raw(value))
        *number = strtod(yyjson_get_raw(value), nullptr);
    return yyjson_is_raw(value);
}

bool akis_value_to_int(akis_value *value, int64_t *integer)
{
    double number;
    if (!akis_value_to_double(value, &number) || number != floor(number) || fabs(number) > 0x1p53)
        return false;
    *integer = (int64_t)number;
    return true;
}

const char *akis_value_kind(akis_value *value)
{
    static const char *const kinds[] = {
        [YYJSON_TYPE_NONE] = "nothing", [YYJSON_TYPE_RAW] = "a number",
        [YYJSON_TYPE_NULL] = "null",    [YYJSON_TYPE_BOOL] = "a boolean",
        [YYJSON_TYPE_NUM] = "a number", [YYJSON_TYPE_STR] = "a string",
        [YYJSON_TYPE_ARR] = "an array", [YYJSON_TYPE_OBJ] = "an object",
    };
    return kinds[yyjson_get_type(value)];
}
