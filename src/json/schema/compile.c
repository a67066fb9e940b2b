/* Walks the source of a schema, and reports what is wrong with it. */
#include "base/text.h"
#include "json/schema/compiler.h"

#include <stdio.h>

enum { MAX_NOTES = 100 }; /* Of faults, and of warnings. */

#define DIALECT "json-schema.org/draft/2020-12/schema"

const char *const akis_keyword_names[] = {
#define X(id, name, form, types, check) name,
    AKIS_KEYWORDS(X)
#undef X
};

static const char known_words[] =
#define X(id, name, form, types, check) name " "
    AKIS_KEYWORDS(X)
#undef X
        "$schema $id $anchor $dynamicAnchor $comment $vocabulary title description default "
        "examples "
        "deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema labels";

const akis_schema_place *akis_place_in(akis_compiler *c, const akis_schema_place *outer,
                                       const char *name, size_t index)
{
    akis_schema_place *place = akis_compiler_alloc(c, 1, sizeof *place);
    *place = (akis_schema_place){outer, name, index};
    return place;
}

static void put_place(aw_buf *out, const akis_schema_place *place)
{
    if (!place)
        return;
    put_place(out, place->outer);
    if (place->name)
        aw_buf_printf(out, "%s%.100s", place->outer ? "." : "", place->name);
    else
        aw_buf_printf(out, "[%zu]", place->index);
}

void akis_compiler_note(akis_compiler *c, bool is_fault, const akis_schema_place *place,
                        const char *format, ...)
{
    if (++*(is_fault ? &c->faults : &c->warnings) > MAX_NOTES)
        return;
    char message[600];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    aw_buf path = {};
    put_place(&path, place);
    c->reader->note(c->reader->arg, is_fault, aw_buf_str(&path).data, message);
    aw_buf_free(&path);
}

void akis_compiler_index(akis_compiler *c, aw_map *map, aw_str key, void *value)
{
    if (!map->count)
        *AW_PUSH(c->schema->maps, c->schema->map_count) = map;
    aw_map_put(map, key, value);
}

/* AKIS_KEYWORD_COUNT if the member makes no rule. As in all definitions, null counts as absent. */
static akis_keyword keyword_of(akis_value *name, akis_value *value)
{
    akis_keyword keyword = 0;
    while (keyword < AKIS_KEYWORD_COUNT && !yyjson_equals_str(name, akis_keyword_names[keyword]))
        keyword++;
    return yyjson_is_null(value) && keyword != AKIS_KEYWORD_CONST ? AKIS_KEYWORD_COUNT : keyword;
}

/* Absent if no keyword is close. The reader answers for the case of its own. */
static aw_str meant_keyword(const akis_compiler *c, aw_str name)
{
    if (aw_lower(name.data[0]) == 'x') {
        const char *known = c->reader->known ?: "";
        return akis_word_index(known, name) >= 0 ? name : akis_nearest_word(known, name);
    }
    int index = akis_word_index(known_words, name);
    return index >= 0 ? akis_word_at(known_words, (size_t)index)
                      : akis_nearest_word(known_words, name);
}

/* Other members are for other readers, unless ignoring one would let wrong data through. */
static void review_other(akis_compiler *c, const akis_schema_place *outer, aw_str name,
                         akis_value *value)
{
    const akis_schema_place place = {outer, name.data, 0};
    if (yyjson_is_null(value) || yyjson_is_false(value))
        return;
    if (c->reader->refused && akis_word_index(c->reader->refused, name) >= 0) {
        akis_compiler_fault(c, &place, "\"%s\" is not supported", name.data);
    } else if (aw_str_is(name, "dependencies")) {
        akis_compiler_fault(c, &place,
                            "is of an older draft; write dependentRequired or "
                            "dependentSchemas");
    } else if (aw_str_is(name, "$recursiveRef")) {
        akis_compiler_fault(c, &place, "is of an older draft; write $dynamicRef");
    } else if (aw_str_is(name, "$schema")) {
        if (!strstr(yyjson_get_str(value) ?: "", DIALECT))
            akis_compiler_note(c, false, &place, "is ignored: schemas are read as draft 2020-12");
    } else {
        aw_str meant = meant_keyword(c, name);
        if (meant.data && !aw_str_equal(meant, name))
            akis_compiler_note(c, false, &place, "unknown keyword, ignored; did you mean \"%.*s\"?",
                               AW_STR_ARG(meant));
    }
}

static int by_keyword(const void *a, const void *b)
{
    return (int)((const akis_schema_rule *)a)->keyword -
           (int)((const akis_schema_rule *)b)->keyword;
}

static void list_rules(akis_compiler *c, akis_subschema *schema)
{
    size_t count = 0;
    AKIS_JSON_EACH_MEMBER(name, value, schema->source) {
        count += keyword_of(name, value) != AKIS_KEYWORD_COUNT;
    }
    schema->rules = akis_compiler_alloc(c, count, sizeof *schema->rules);
    AKIS_JSON_EACH_MEMBER(name, value, schema->source) {
        akis_keyword keyword = keyword_of(name, value);
        if (keyword == AKIS_KEYWORD_COUNT)
            review_other(c, schema->place, akis_value_str(name), value);
        else
            schema->rules[schema->rule_count++] =
                (akis_schema_rule){.keyword = keyword, .source = value};
    }
    qsort(schema->rules, count, sizeof *schema->rules, by_keyword);
    schema->asks_unevaluated = akis_rule_of(schema, AKIS_KEYWORD_UNEVALUATED_ITEMS) ||
                               akis_rule_of(schema, AKIS_KEYWORD_UNEVALUATED_PROPERTIES);
}

akis_subschema *akis_compile_subschema(akis_compiler *c, akis_value *source,
                                       akis_resource *resource, const akis_schema_place *place)
{
    akis_subschema *schema = aw_map_get(&c->subschemas, akis_address_key(&source));
    if (schema)
        return schema;
    schema = akis_compiler_alloc(c, 1, sizeof *schema);
    *schema = (akis_subschema){.source = source, .resource = resource, .place = place};
    aw_map_put(&c->subschemas, akis_address_key(&schema->source), schema);
    if (!yyjson_is_obj(source) && !yyjson_is_bool(source))
        akis_compiler_fault(c, place, "must be a schema (an object, true or false), not %s",
                            akis_value_kind(source));

    akis_name_subschema(c, schema);
    list_rules(c, schema);
    for (size_t i = 0; i < schema->rule_count; i++) {
        akis_schema_rule *rule = &schema->rules[i];
        const char *name = akis_keyword_names[rule->keyword];
        akis_read_keyword(&(akis_site){c, schema, rule, akis_place_in(c, place, name, 0)});
    }
    return schema;
}

akis_schema *akis_schema_compile(akis_value *source, const akis_schema_reader *reader)
{
    akis_compiler c = {.schema = aw_alloc(sizeof *c.schema), .reader = reader};
    c.schema->top = akis_compile_subschema(&c, source, nullptr, nullptr);
    akis_link_references(&c);
    aw_map_free(&c.subschemas);
    aw_map_free(&c.resources);
    free(c.references);
    if (c.faults > MAX_NOTES)
        reader->note(reader->arg, true, "", "has more faults than are listed");
    if (!c.faults)
        return c.schema;
    akis_schema_free(c.schema);
    return nullptr;
}

void akis_schema_free(akis_schema *schema)
{
    if (!schema)
        return;
    for (size_t i = 0; i < schema->map_count; i++)
        aw_map_free(schema->maps[i]);
    for (size_t i = 0; i < schema->pattern_count; i++)
        akis_pattern_free(schema->patterns[i]);
    free((void *)schema->maps);
    free((void *)schema->patterns);
    aw_arena_free(&schema->arena);
    free(schema);
}
