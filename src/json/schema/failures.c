/* Words the failures of a check, in the schema's own words (x-errorMessages) where it has any. */
#include "base/language.h"
#include "json/schema/visit.h"

enum { MAX_NAME_BYTES = 100 };

/* The visit that went into the data and came to this one's value. */
static const akis_visit *arrival(const akis_visit *v)
{
    while (v->outer && v->outer->value == v->value)
        v = v->outer;
    return v;
}

/* Does not recurse, since the stack may be nearly used up. */
static void put_path(aw_buf *out, const akis_visit *v)
{
    const akis_visit **steps = nullptr;
    size_t count = 0;
    for (v = arrival(v); v->outer; v = arrival(v->outer))
        *AW_PUSH(steps, count) = v;
    while (count--) {
        if (steps[count]->name)
            aw_buf_printf(out, "%.*s", MAX_NAME_BYTES, yyjson_get_str(steps[count]->name));
        else
            aw_buf_add_int(out, (int64_t)steps[count]->index);
        if (count)
            aw_buf_add_char(out, '.');
    }
    free((void *)steps);
}

const char *akis_translation(akis_value *translations, const char *languages)
{
    const char *best = nullptr;
    int best_fit = -1;
    AKIS_JSON_EACH_MEMBER(language, text, translations) {
        int fit = akis_language_fit(aw_str_of(languages), akis_value_str(language));
        if (fit > best_fit && yyjson_is_str(text)) {
            best = yyjson_get_str(text);
            best_fit = fit;
        }
    }
    return best;
}

/* A text, or an object of texts by language. May be null. */
static akis_value *own_words(const akis_subschema *schema, const char *keyword)
{
    return schema ? akis_get(akis_get(schema->source, "x-errorMessages"), keyword) : nullptr;
}

/* For a reader whose language is not known: English, or else the first. */
static const char *default_text(akis_value *words)
{
    return words ? akis_translation(words, nullptr) ?: yyjson_get_str(words) : nullptr;
}

static bool is_heard(const akis_visit *v)
{
    return !v->quiet && !v->inspection->stopped && !v->inspection->budget.exhausted;
}

static void add(const akis_visit *v, const char *keyword, akis_value *words, const char *message)
{
    akis_violations *failures = v->inspection->failures;
    if (failures->count == AKIS_MAX_VIOLATIONS) {
        failures->has_more = v->inspection->stopped = true;
        return;
    }
    aw_buf path = {};
    put_path(&path, v);
    *AW_PUSH(failures->items, failures->count) = (akis_violation){
        .path = path.size ? aw_arena_dup(&failures->arena, aw_buf_str(&path)) : "root",
        .keyword = keyword,
        .message = aw_arena_dup(&failures->arena, aw_str_of(default_text(words) ?: message)),
        .translations = yyjson_is_obj(words) ? words : nullptr,
    };
    aw_buf_free(&path);
}

static const char *keyword_of(const akis_visit *v)
{
    return v && v->rule ? akis_keyword_names[v->rule->keyword] : "schema";
}

bool akis_visit_fail(const akis_visit *v, const char *format, ...)
{
    if (!is_heard(v))
        return false;
    aw_buf message = {};
    if (arrival(v)->name == v->value) /* Under propertyNames. */
        aw_buf_add(&message, AW_STR("its name "));
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&message, format, args);
    va_end(args);
    add(v, keyword_of(v), own_words(v->schema, keyword_of(v)), message.data);
    aw_buf_free(&message);
    return false;
}

bool akis_visit_lacks(const akis_visit *v, akis_value *name, akis_value *because_of)
{
    if (!is_heard(v))
        return false;
    /* The words may also stand with the member that is missing. */
    const akis_schema_rule *properties = akis_rule_of(v->schema, AKIS_KEYWORD_PROPERTIES);
    const akis_subschema *member =
        properties ? aw_map_get(&properties->index, akis_value_str(name)) : nullptr;
    const char *keyword = keyword_of(v);
    char *message = aw_format("%.*s is required%s%.*s", MAX_NAME_BYTES, yyjson_get_str(name),
                              because_of ? " along with " : "", MAX_NAME_BYTES,
                              yyjson_get_str(because_of) ?: "");
    add(v, keyword, own_words(member, keyword) ?: own_words(v->schema, keyword), message);
    free(message);
    return false;
}

bool akis_visit_forbid(const akis_visit *v)
{
    if (!is_heard(v))
        return false;
    const char *keyword = keyword_of(v->outer);
    add(v, keyword, own_words(v->outer ? v->outer->schema : nullptr, keyword), "is not allowed");
    return false;
}

void akis_visit_give_up(const akis_visit *v)
{
    if (v->inspection->stopped)
        return;
    char *message = aw_format("could not be checked against \"%s\": %s", keyword_of(v),
                              v->inspection->budget.exhausted);
    add(v, keyword_of(v), nullptr, message);
    free(message);
    v->inspection->stopped = true;
}

void akis_violations_free(akis_violations *failures)
{
    free(failures->items);
    aw_arena_free(&failures->arena);
    *failures = (akis_violations){};
}
