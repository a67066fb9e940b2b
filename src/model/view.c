#include "model/builder.h"

enum { JSON = 1, HTML, MARKDOWN };
enum { MAX_CONTENT_NESTING = 256 };

/* vNext's designer saves JSON content as a string, and clients are given the JSON. */
static akis_value *unquote_content(akis_builder *b, akis_value *content)
{
    aw_str text = aw_str_trim(akis_value_str(content));
    akis_doc *parsed;
    if (!text.size || (*text.data != '{' && *text.data != '[') ||
        akis_doc_parse(text, MAX_CONTENT_NESTING, &parsed, &(aw_error){}) != AW_OK)
        return content;
    return akis_doc_root(akis_builder_keep(b, parsed));
}

static void read_display(akis_node display, akis_view *view)
{
    if (!yyjson_is_obj(display.value)) {
        view->display = akis_node_string(display);
        return;
    }
    akis_check_members(display, "sdi mdi", "");
    view->modes = display.value;
    view->display = akis_node_string(akis_member(display, "sdi"));
    akis_node_string(akis_member(display, "mdi"));
}

static akis_view read_view(akis_builder *b, akis_node node, const akis_component *home)
{
    akis_check_members(node, "key type content display renderer labels", "");
    akis_node content = akis_required(node, "content");
    akis_view view = {
        .key = akis_node_string(akis_member(node, "key")),
        .type = akis_node_enum(akis_member(node, "type"), AKIS_VIEW_TYPES, JSON),
        .content = content.value,
        .labels = akis_member(node, "labels").value,
        .renderer = akis_node_string(akis_member(node, "renderer")),
        .bytes = akis_doc_size(home->doc),
    };
    read_display(akis_member(node, "display"), &view);
    if (view.type == HTML || view.type == MARKDOWN)
        akis_node_string(content);
    else if (content.value && !yyjson_is_str(content.value) && !yyjson_is_ctn(content.value))
        akis_fault(content, "must be a string, an object or an array");
    else
        view.content = unquote_content(b, content.value);
    return view;
}

void akis_check_view_component(akis_builder *b, akis_node attributes)
{
    read_view(b, attributes, b->component);
}

static akis_view build_view(akis_builder *b, akis_node node)
{
    if (akis_member(node, "content").value || akis_member(node, "type").value)
        return read_view(b, node, b->component);
    const akis_component *found = akis_build_reference(b, node, AKIS_VIEWS);
    if (!found)
        return (akis_view){};

    /* The view's own findings are given where it is loaded. */
    akis_report report = {};
    akis_reader reader = {.report = &report, .file = found->file};
    akis_view view =
        read_view(b, akis_member(akis_node_top(&reader, found->doc), "attributes"), found);
    view.key = found->key;
    aw_error err;
    if (akis_report_verdict(&report, AKIS_FAULT, &err) != AW_OK)
        akis_fault(node, "the view \"%s\" is refused: %s", found->key, err.message);
    akis_report_free(&report);
    aw_arena_free(&reader.scratch);
    return view;
}

static akis_value *read_names(akis_node list)
{
    size_t count;
    akis_node *names = akis_node_items(list, &count);
    for (size_t i = 0; i < count; i++)
        akis_node_string(names[i]);
    return list.value;
}

/* A choice with nothing but its view may be written as that view. */
static akis_view_choice build_choice(akis_builder *b, akis_node node, bool loads_data)
{
    akis_node loads = akis_member(node, "loadData"), rule = akis_member(node, "rule");
    if (!akis_member(node, "view").value && !loads.value && !rule.value)
        return (akis_view_choice){.loads_data = loads_data, .view = build_view(b, node)};

    akis_check_members(node, "view rule loadData extensions", "");
    akis_view_choice choice = {.rule = akis_build_rule(b, rule)};
    choice.loads_data = loads.value ? akis_node_bool(loads) : loads_data;
    choice.extensions = read_names(akis_member(node, "extensions"));
    choice.view = build_view(b, akis_required(node, "view"));
    return choice;
}

akis_views akis_build_views(akis_builder *b, akis_node one, akis_node many, bool loads_data)
{
    /* Choices come as a list, as { views: list }, as { rules: list, default: choice }, or alone. */
    bool many_is_empty = yyjson_is_arr(many.value) && !yyjson_arr_size(many.value);
    akis_node node = many.value && !many_is_empty ? many : one;
    akis_node list = akis_member(node, akis_member(node, "rules").value ? "rules" : "views");
    akis_node last = akis_member(node, "default");
    if (list.value)
        akis_check_members(node, "views rules default", "");
    else if (yyjson_is_arr(node.value))
        list = node;
    else
        last = node;

    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    akis_views views = {.count = count + (last.value != nullptr)};
    views.items = akis_builder_alloc(b, views.count, sizeof *views.items);
    for (size_t i = 0; i < views.count; i++) {
        akis_node choice = i < count ? nodes[i] : last;
        size_t faults = b->reader.faults;
        views.items[i] = build_choice(b, choice, loads_data);
        if (!views.items[i].rule && i + 1 < views.count && b->reader.faults == faults)
            akis_note(choice, AKIS_WARNING, "has no rule, so the views after it are never shown");
    }
    return views;
}
