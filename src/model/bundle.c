/* A bundle is a workflow's definition together with every file and component that it used, so that
 * an instance can finish on it whatever becomes of those:
 * {"path": "...", "definition": {...}, "files": {path: text},
 *  "components": {reference: {"path": "...", "definition": {...}}}} */
#include "base/error.h"
#include "base/text.h"
#include "model/builder.h"
#include "json/write.h"

static bool first_time(akis_builder *b, const char *kind, const char *name)
{
    char *both = aw_arena_printf(&b->reader.scratch, "%s %s", kind, name);
    if (aw_map_get(&b->bundled, aw_str_of(both)))
        return false;
    aw_map_put(&b->bundled, aw_str_of(both), both);
    return true;
}

int akis_builder_read(akis_builder *b, const char *path, aw_str *text, aw_error *err)
{
    int rc = b->sources->read(b->sources->arg, path, text, err);
    if (rc == AW_OK && first_time(b, "file", path)) {
        akis_put_name(&b->files, aw_str_of(path));
        akis_put_str(&b->files, nullptr, *text);
    }
    return rc;
}

static char *name_reference(akis_component_kind kind, const akis_reference *to)
{
    return aw_format("%.*s/%s/%s@%s", AW_STR_ARG(akis_word_at(AKIS_COMPONENT_KINDS, kind)),
                     to->domain, to->key, to->version ?: "");
}

const akis_component *akis_builder_find(akis_builder *b, akis_component_kind kind,
                                        const akis_reference *reference)
{
    const akis_component *found = b->sources->find(b->sources->arg, kind, reference);
    char *name = name_reference(kind, reference);
    if (found && first_time(b, "component", name)) {
        akis_put_name(&b->components, aw_str_of(name));
        akis_begin_object(&b->components, nullptr);
        akis_put_string(&b->components, "path", found->path);
        akis_put_doc(&b->components, "definition", found->doc);
        akis_end_object(&b->components);
    }
    free(name);
    return found;
}

static void put_members(aw_buf *out, const char *name, const aw_buf *members)
{
    akis_begin_object(out, name);
    aw_buf_add(out, aw_buf_str(members));
    akis_end_object(out);
}

void akis_builder_seal(akis_builder *b)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "path", b->component->path);
    akis_put_doc(&out, "definition", b->component->doc);
    put_members(&out, "files", &b->files);
    put_members(&out, "components", &b->components);
    akis_end_object(&out);
    b->workflow->revision = AKIS_DIGEST(aw_buf_str(&out));
    b->workflow->bundle = akis_doc_of(aw_buf_str(&out)); /* With no room to spare. */
    aw_buf_free(&out);
}

typedef struct {
    akis_value *bundle;
    akis_report report;
    akis_component **components;
    size_t count;
} unpacker;

static const akis_component *unpack(unpacker *u, akis_value *packed)
{
    const char *path = akis_get_string(packed, "path");
    akis_doc *doc = akis_doc_of_value(akis_get(packed, "definition"));
    akis_component *component = doc ? akis_component_new(doc, path, path, &u->report) : nullptr;
    akis_doc_unref(doc);
    return *AW_PUSH(u->components, u->count) = component;
}

static int read_bundled(void *arg, const char *path, aw_str *text, aw_error *err)
{
    *text = akis_value_str(akis_get(akis_get(((unpacker *)arg)->bundle, "files"), path));
    return text->data ? AW_OK : aw_fail(err, AW_NOT_FOUND, "the file is not in the bundle");
}

static const akis_component *find_bundled(void *arg, akis_component_kind kind,
                                          const akis_reference *reference)
{
    unpacker *u = arg;
    char *name = name_reference(kind, reference);
    const akis_component *found = unpack(u, akis_get(akis_get(u->bundle, "components"), name));
    free(name);
    return found;
}

int akis_rebuild(akis_doc *bundle, akis_scripts *scripts, akis_commons *commons,
                 akis_workflow **workflow, aw_error *err)
{
    unpacker u = {.bundle = akis_doc_root(bundle)};
    akis_sources sources = {read_bundled, find_bundled, &u, scripts, commons, nullptr};
    const akis_component *component = unpack(&u, u.bundle);
    akis_workflow *built = component ? akis_build(component, &sources, &u.report) : nullptr;

    aw_error cause = {.message = "it is not a workflow"};
    akis_report_verdict(&u.report, AKIS_UNRESOLVED, &cause);
    for (size_t i = 0; i < u.count; i++)
        akis_component_free(u.components[i]);
    free(u.components);
    akis_report_free(&u.report);
    if (!built)
        return aw_fail(err, AKIS_DAMAGED, "the definition cannot be used: %s", cause.message);
    *workflow = built;
    return AW_OK;
}
