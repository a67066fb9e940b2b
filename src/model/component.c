#include "model/component.h"

#include "base/text.h"
#include "model/node.h"
#include "model/version.h"

enum { MAX_DOMAIN_BYTES = 50 };

static void read_envelope(akis_node top, akis_component *component)
{
    component->key = akis_node_key(akis_required(top, "key"), AKIS_MAX_KEY_BYTES);
    component->domain = akis_node_key(akis_required(top, "domain"), MAX_DOMAIN_BYTES);
    component->kind = (akis_component_kind)akis_node_word(akis_required(top, "flow"),
                                                          AKIS_COMPONENT_KINDS, AKIS_FLOWS);
    akis_node version = akis_required(top, "version");
    component->version = akis_node_string(version);
    if (component->version && !akis_version_is_valid(component->version))
        akis_fault(version, "\"%s\" is not a version like 1.0.0", component->version);
    akis_node_is_object(akis_required(top, "attributes"));
}

akis_component *akis_component_new(akis_doc *doc, const char *path, const char *file,
                                   akis_report *report)
{
    akis_component *component = aw_alloc(sizeof *component);
    component->doc = akis_doc_ref(doc);
    akis_reader reader = {.report = report, .file = file ?: "published"};
    akis_node top = akis_node_top(&reader, doc);
    if (akis_node_is_object(top))
        read_envelope(top, component);
    aw_arena_free(&reader.scratch);
    if (reader.faults) {
        akis_component_free(component);
        return nullptr;
    }

    component->path = path ? aw_strdup(path) : aw_strdup(component->key);
    component->file =
        file ? aw_strdup(file)
             : aw_format("%s/%s %s", component->domain, component->key, component->version);
    return component;
}

void akis_component_free(akis_component *component)
{
    if (!component)
        return;
    akis_doc_unref(component->doc);
    free(component->path);
    free(component->file);
    free(component);
}
