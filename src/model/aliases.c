#include "base/language.h"
#include "model/builder.h"

typedef struct akis_alias {
    const char *name;
    akis_grants roles;
    akis_value *labels;
} akis_alias;

static akis_value *read_labels(akis_node list)
{
    size_t count;
    akis_node *labels = akis_node_items(list, &count);
    for (size_t i = 0; i < count; i++) {
        if (akis_node_is_object(labels[i]))
            akis_node_string(akis_required(labels[i], "label"));
    }
    return list.value;
}

akis_aliases akis_build_aliases(akis_builder *b, akis_node list)
{
    akis_aliases aliases;
    akis_node *nodes = akis_node_items(list, &aliases.count);
    aliases.items = akis_builder_alloc(b, aliases.count, sizeof *aliases.items);
    for (size_t i = 0; i < aliases.count; i++) {
        if (!akis_node_is_object(nodes[i]))
            continue;
        akis_check_members(nodes[i], "name roles labels", "");
        aliases.items[i].name = akis_node_string(akis_required(nodes[i], "name"));
        aliases.items[i].roles = akis_build_grants(b, akis_member(nodes[i], "roles"));
        aliases.items[i].labels = read_labels(akis_member(nodes[i], "labels"));
    }
    return aliases;
}

const char *akis_choose_label(akis_value *labels, const char *accepted)
{
    const char *chosen = nullptr;
    int best = -1;
    AKIS_JSON_EACH_ITEM(label, labels) {
        int fit = akis_language_fit(aw_str_of(accepted),
                                    akis_value_str(akis_get_loosely(label, "language")));
        if (fit > best) {
            best = fit;
            chosen = yyjson_get_str(akis_get_loosely(label, "label"));
        }
    }
    return chosen;
}

const char *akis_choose_alias(akis_aliases aliases, const akis_occasion *occasion)
{
    for (size_t i = 0; i < aliases.count; i++) {
        const akis_alias *alias = &aliases.items[i];
        if (!akis_grants_admit(alias->roles, occasion))
            continue;
        akis_value *headers = akis_get(occasion->origin, "headers");
        return akis_choose_label(alias->labels, akis_get_string(headers, "accept-language"))
                   ?: alias->name;
    }
    return nullptr;
}
