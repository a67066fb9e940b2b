#include "model/builder.h"

#include "base/text.h"
#include "base/time.h"

void akis_builder_own(akis_builder *b, void (*release)(void *thing), void *thing)
{
    *AW_PUSH(b->workflow->possessions, b->workflow->possession_count) =
        (akis_possession){release, thing};
}

static void release_doc(void *doc)
{
    akis_doc_unref(doc);
}

akis_doc *akis_builder_keep(akis_builder *b, akis_doc *doc)
{
    akis_builder_own(b, release_doc, doc);
    return doc;
}

akis_reference akis_read_reference(akis_builder *b, akis_node node, akis_component_kind kind)
{
    akis_reference reference = {b->component->domain, .key = yyjson_get_str(node.value)};
    if (reference.key || !akis_node_is_object(node))
        return reference;
    akis_check_members(node, "key domain flow version id", "ref");
    if (akis_member(node, "ref").value)
        return reference;
    reference.key = akis_node_string(akis_required(node, "key"));
    reference.domain = akis_node_string(akis_member(node, "domain")) ?: reference.domain;
    reference.version = akis_node_string(akis_member(node, "version"));
    aw_str flow = akis_word_at(AKIS_COMPONENT_KINDS, kind);
    akis_node_word(akis_member(node, "flow"), aw_arena_dup(&b->reader.scratch, flow), 0);
    return reference;
}

const akis_component *akis_build_reference(akis_builder *b, akis_node node,
                                           akis_component_kind kind)
{
    static const char nouns[] = "workflow task schema view mapping function extension";
    akis_reference reference = akis_read_reference(b, node, kind);
    const akis_component *found = reference.key ? akis_builder_find(b, kind, &reference) : nullptr;
    if (found)
        akis_builder_keep(b, akis_doc_ref(found->doc));
    else if (reference.key)
        akis_note(node, AKIS_UNRESOLVED, "there is no %.*s \"%s\" (version %s) in domain \"%s\"",
                  AW_STR_ARG(akis_word_at(nouns, kind)), reference.key,
                  reference.version ?: "latest", reference.domain);
    return found;
}

void akis_expect_transition(akis_builder *b, akis_node node)
{
    /* The node may be part of a component that is read apart, and is gone by then. */
    if (node.reader != &b->reader)
        node = (akis_node){&b->reader, node.value, "attributes"};
    if (akis_node_string(node))
        *AW_PUSH(b->expected, b->expected_count) = node;
}

int64_t akis_read_duration(akis_node node)
{
    const char *text = akis_value_text(node.value).data ?: akis_value_kind(node.value);
    int64_t duration_ms = 0;
    if (node.value && (!akis_duration_parse(text, &duration_ms) || duration_ms <= 0))
        akis_fault(node, "\"%s\" is not a positive ISO 8601 duration like PT5M or P2D", text);
    return duration_ms;
}
