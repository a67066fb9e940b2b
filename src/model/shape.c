#include "base/text.h"
#include "model/builder.h"

#define SCHEMA_TYPES "workflow task function view schema extension headers"
#define UNSUPPORTED_KEYWORDS "x-storage x-encryption x-masking x-computed x-validation"
#define OWN_KEYWORDS "x-roles x-filterOperators x-sortable x-indexed x-errorMessages"

enum { MAX_FILE_NESTING = 512 };

/* Where a schema's faults are reported. */
typedef struct {
    akis_node node;
    const char *elsewhere; /* The file or component, unless the node holds the schema itself. */
    bool warned;           /* A component gets its warnings when it is checked by itself. */
    bool noted;            /* Set once something has been reported. */
} mention;

static void note(void *arg, bool is_fault, const char *path, const char *message)
{
    mention *m = arg;
    m->noted |= is_fault || !m->warned;
    akis_severity severity = is_fault ? AKIS_FAULT : AKIS_WARNING;
    akis_node node = m->node;
    if (!m->elsewhere) {
        node.path =
            aw_arena_printf(&node.reader->scratch, "%s%s%s", node.path, *path ? "." : "", path);
        akis_note(node, severity, "%s", message);
    } else if (is_fault || !m->warned) {
        akis_note(node, severity, "in \"%s\"%s%s: %s", m->elsewhere, *path ? " at " : "", path,
                  message);
    }
}

static void release_shape(void *arg)
{
    akis_shape *shape = arg;
    akis_schema_free((akis_schema *)shape->schema);
    akis_doc_unref(shape->doc);
    free(shape);
}

/* Completes a shape that has its source. The caller releases it. */
static akis_shape *compile(akis_shape given, mention *m)
{
    const akis_schema_reader reader = {UNSUPPORTED_KEYWORDS, note, m,
                                       OWN_KEYWORDS " " UNSUPPORTED_KEYWORDS};
    akis_shape *shape = aw_alloc(sizeof *shape);
    *shape = given;
    shape->schema = akis_schema_compile(given.source, &reader);
    akis_doc_ref(shape->doc);
    return shape;
}

/* The workflow's own copy, with the defaults that depend on who uses it. */
static akis_shape *adopt(akis_builder *b, const akis_shape *compiled)
{
    akis_shape *shape = akis_builder_alloc(b, 1, sizeof *shape);
    *shape = *compiled;
    shape->key = shape->key ?: b->component->key;
    shape->type = shape->type ?: "workflow";
    return shape;
}

static const akis_shape *compile_in_place(akis_builder *b, akis_node node)
{
    akis_shape *shape = compile((akis_shape){.source = node.value, .doc = b->component->doc},
                                &(mention){.node = node});
    akis_builder_own(b, release_shape, shape);
    return adopt(b, shape);
}

/* A document is a schema's component, or else a bare schema. */
static akis_shape open_document(akis_doc *doc)
{
    akis_value *top = akis_doc_root(doc), *attributes = akis_get_loosely(top, "attributes");
    if (!akis_get_loosely(top, "flow") || !attributes)
        return (akis_shape){.source = top, .doc = doc};
    return (akis_shape){.key = yyjson_get_str(akis_get_loosely(top, "key")),
                        .type = yyjson_get_str(akis_get_loosely(attributes, "type")),
                        .labels = akis_get_loosely(attributes, "labels"),
                        .source = akis_get_loosely(attributes, "schema"),
                        .doc = doc};
}

/* One that has findings is not shared, because every workflow that uses it must be told of them. */
static const akis_shape *obtain(akis_builder *b, const akis_id *digest, akis_doc *doc, mention m)
{
    akis_shape *shape = akis_commons_find(b, digest);
    if (shape) {
        akis_commons_join(b, digest);
        return shape;
    }
    shape = compile(open_document(doc), &m);
    if (m.noted)
        akis_builder_own(b, release_shape, shape);
    else
        akis_commons_add(b, digest, release_shape, shape);
    return shape;
}

/* A document that several transitions name is reported on once. */
static const akis_shape *compile_document(akis_builder *b, akis_doc *doc, mention m)
{
    akis_id digest =
        AKIS_DIGEST(m.warned ? AW_STR("component") : AW_STR("file"), akis_doc_text(doc));
    aw_str key =
        aw_str_of(aw_arena_printf(&b->reader.scratch, "shape %s", akis_id_text(&digest).chars));
    akis_shape *shape = aw_map_get(&b->bundled, key) ?: adopt(b, obtain(b, &digest, doc, m));
    aw_map_put(&b->bundled, key, shape);
    return shape;
}

static const akis_shape *build_from_file(akis_builder *b, akis_node node, const char *location)
{
    char *path = akis_path_beside(b->component->path, location);
    akis_doc *doc = nullptr;
    aw_str text;
    aw_error err;
    int rc = path ? akis_builder_read(b, path, &text, &err)
                        ?: akis_doc_parse(text, MAX_FILE_NESTING, &doc, &err)
                  : aw_fail(&err, AW_NOT_FOUND, "it is outside the project's folder");
    free(path);
    if (rc != AW_OK) {
        akis_fault(node, "cannot read \"%s\": %s", location, err.message);
        return nullptr;
    }
    const akis_shape *shape = compile_document(b, doc, (mention){node, .elsewhere = location});
    akis_doc_unref(doc);
    return shape;
}

/* One that has lost its key must not pass for a schema that allows everything. */
static bool is_reference(akis_value *value)
{
    return yyjson_is_str(value) || yyjson_is_str(akis_get_loosely(value, "key")) ||
           yyjson_is_str(akis_get_loosely(value, "flow")) ||
           yyjson_is_str(akis_get_loosely(value, "ref"));
}

const akis_shape *akis_build_shape(akis_builder *b, akis_node node)
{
    const char *text = yyjson_get_str(node.value);
    if (!node.value)
        return nullptr;
    if (text && akis_ends_with(text, ".json"))
        return build_from_file(b, node, text);
    if (!is_reference(node.value))
        return compile_in_place(b, node);
    const akis_component *found = akis_build_reference(b, node, AKIS_SCHEMAS);
    return found ? compile_document(b, found->doc, (mention){node, found->key, .warned = true})
                 : nullptr;
}

static akis_shapes build_choices(akis_builder *b, akis_node list)
{
    akis_shapes shapes;
    akis_node *items = akis_node_items(list, &shapes.count);
    shapes.items = akis_builder_alloc(b, shapes.count, sizeof *shapes.items);
    for (size_t i = 0; i < shapes.count; i++) {
        if (!akis_node_is_object(items[i]))
            continue;
        akis_check_members(items[i], "rule schema", "");
        akis_node rule = akis_member(items[i], "rule");
        if (!rule.value && i + 1 < shapes.count)
            akis_fault(items[i], "has no rule, and so must be the last");
        shapes.items[i].rule = akis_build_rule(b, rule);
        shapes.items[i].shape = akis_build_shape(b, akis_required(items[i], "schema"));
    }
    return shapes;
}

akis_shapes akis_build_shapes(akis_builder *b, akis_node one, akis_node many)
{
    bool many_is_empty = yyjson_is_arr(many.value) && !yyjson_arr_size(many.value);
    akis_node node = many.value && !many_is_empty ? many : one;
    if (!node.value)
        return (akis_shapes){};
    if (yyjson_is_arr(node.value))
        return build_choices(b, node);
    akis_shape_choice *only = akis_builder_alloc(b, 1, sizeof *only);
    only->shape = akis_build_shape(b, node);
    return (akis_shapes){only, 1};
}

void akis_check_schema_component(akis_builder *b, akis_node attributes)
{
    akis_check_members(attributes, "type schema labels", "");
    akis_node_word(akis_member(attributes, "type"), SCHEMA_TYPES, 0);
    akis_node schema = akis_required(attributes, "schema");
    if (schema.value)
        compile_in_place(b, schema);
}
