/* Finds the files of connections, and settles which entry a name stands for. */
#include "cli/connections.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/connection_entry.h"
#include "model/project.h"
#include "tasks/dapr.h"

#include <aw/file.h>

typedef struct {
    const akis_options *options;
    const akis_settings *settings;
    aw_client *sibling;
    akis_connections *connections;
    size_t winners; /* How many came from --connections. They are the first of all. */
} loading;

static void add_entry(const loading *l, const char *file, aw_str name, akis_value *value)
{
    akis_report report = {};
    akis_reader reader = {.report = &report, .file = file};
    akis_node entry = {&reader, value, name.data};
    akis_connection *connection = akis_connection_named(l->connections, name);
    if (connection) {
        akis_fault(entry, "is declared twice");
    } else {
        connection = *AW_PUSH(l->connections->items, l->connections->count) =
            aw_alloc(sizeof *connection);
        connection->name = aw_arena_dup(&connection->arena, name);
        akis_read_connection(entry, l->settings, l->sibling, connection);
    }
    aw_error err;
    if (akis_report_verdict(&report, AKIS_FAULT, &err) != AW_OK)
        connection->fault = aw_arena_printf(&connection->arena, "%s: %s", file, err.message);
    akis_report_log(&report, AKIS_FAULT);
    akis_report_free(&report);
    aw_arena_free(&reader.scratch);
}

static bool is_replaced(const loading *l, aw_str name)
{
    akis_connections winners = {.items = l->connections->items, .count = l->winners};
    return akis_connection_named(&winners, name);
}

static int add_file(const loading *l, const char *file, aw_error *err)
{
    const akis_limits *limits = &l->options->limits;
    aw_buf bytes = {};
    akis_doc *doc = nullptr;
    int rc = aw_file_read_blocking(file, (size_t)limits->body_bytes, &bytes, err)
                 ?: akis_doc_parse(aw_buf_str(&bytes), limits->nesting, &doc, err);
    if (rc == AW_OK && !yyjson_is_obj(akis_doc_root(doc)))
        rc = aw_fail(err, AW_INVALID, "it must be an object of connections by name, not %s",
                     akis_value_kind(akis_doc_root(doc)));
    if (rc != AW_OK)
        aw_error_wrap(err, "cannot read the connections in %s", file);
    /* A workflow may be called "connections" too. */
    akis_value *entries =
        yyjson_is_str(akis_get_loosely(akis_doc_root(doc), "flow")) ? nullptr : akis_doc_root(doc);
    AKIS_JSON_EACH_MEMBER(key, value, entries) {
        aw_str name = akis_value_str(key);
        if (*name.data != '_' && *name.data != '$' && !yyjson_is_null(value) &&
            !is_replaced(l, name))
            add_entry(l, file, name, value);
    }
    akis_doc_unref(doc);
    aw_buf_free(&bytes);
    return rc;
}

static void add_if_connections(void *loader, const char *file)
{
    aw_error err;
    if (akis_ends_with(file, "/connections.json") && add_file(loader, file, &err) != AW_OK)
        akis_log("error", "%s", err.message);
}

static int add_sidecar(const loading *l, aw_error *err)
{
    if (!l->options->dapr)
        return AW_OK;
    l->connections->sidecar = aw_alloc(sizeof *l->connections->sidecar);
    return akis_dapr_connect(l->connections->sidecar, l->options->dapr, getenv("DAPR_API_TOKEN"),
                             l->sibling, err);
}

int akis_connections_load(const akis_options *options, const akis_settings *settings,
                          aw_client *sibling, akis_connections *connections, aw_error *err)
{
    loading l = {options, settings, sibling, .connections = connections};
    int rc = add_sidecar(&l, err);
    if (rc == AW_OK && options->connections)
        rc = add_file(&l, options->connections, err);
    l.winners = connections->count;
    for (size_t i = 0; rc == AW_OK && i < options->folders.count; i++)
        akis_each_json_file(options->folders.items[i], add_if_connections, &l, nullptr);
    return rc;
}
