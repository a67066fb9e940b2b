#include "cli/serve.h"

#include "api/api.h"
#include "api/local.h"
#include "base/log.h"
#include "base/log_writer.h"
#include "cli/connections.h"
#include "cli/diagnosis.h"
#include "cli/memory.h"
#include "cli/settings.h"
#include "cli/topics.h"
#include "engine/tasks/calls.h"
#include "script/javascript.h"
#include "store/postgres.h"
#include "store/sqlite.h"

#include <aw/crypto.h>

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { GRACE_MS = 10000, LAST_GRACE_MS = 3000, WORKFLOWS_LISTED = 20 };

typedef struct {
    const akis_options *options;
    aw_error *err;
    akis_settings settings;
    akis_scripts *scripts;
    akis_catalog *catalog;
    aw_client *client;
    akis_connections connections;
    akis_topics topics;
    akis_task_env tasks;
    akis_store *store;
    akis_engine *engine;
    akis_jwt *jwt;
    akis_api *api;
    char *url;
    aw_timer patience;
} server;

static int load_definitions(server *s)
{
    const akis_options *options = s->options;
    s->scripts = akis_javascript_new(&options->limits);
    s->catalog = akis_catalog_new(s->scripts, &s->settings, &options->limits);
    int rc = akis_settings_load(options, &s->settings, s->err);
    for (size_t i = 0; rc == AW_OK && i < options->folders.count; i++)
        rc = akis_catalog_add_folder(s->catalog, options->folders.items[i], s->err);
    return rc;
}

static int load_keys(server *s)
{
    return akis_takes_tokens(s->options) ? akis_jwt_open(&s->options->jwt, &s->jwt, s->err) : AW_OK;
}

static int load_topics(server *s)
{
    return akis_topics_load(s->options, &s->connections, &s->topics, s->err);
}

static int take_port(server *s)
{
    const akis_options *options = s->options;
    akis_api_options api = {
        .ip = options->ip,
        .port = options->port,
        .trust_gateway = options->trust_gateway,
        .jwt = s->jwt,
        .sidecar = options->dapr ? &s->topics.sidecar : nullptr,
        .allowed_origins = options->origins.items,
        .allowed_origin_count = options->origins.count,
        .limits = &options->limits,
    };
    int rc = akis_api_listen(&api, &s->api, s->err);
    if (rc != AW_OK)
        return rc;
    bool v6 = strchr(options->ip, ':') != nullptr;
    bool anywhere = strcmp(options->ip, v6 ? "::" : "0.0.0.0") == 0;
    s->url = aw_format("http://%s%s%s:%d", v6 ? "[" : "",
                       !anywhere ? options->ip
                       : v6      ? "::1"
                                 : "127.0.0.1",
                       v6 ? "]" : "", akis_api_port(s->api));
    return AW_OK;
}

/* They may name this server's own address, so the port comes first. */
static int load_connections(server *s)
{
    s->client = aw_client_new(nullptr);
    s->settings.url = s->url;
    s->settings.connections = &s->connections;
    return akis_connections_load(s->options, &s->settings, s->client, &s->connections, s->err);
}

static int open_store(server *s)
{
    const akis_options *options = s->options;
    return options->store
               ? akis_postgres_store_open(options->store, options->lease_ms, &s->store, s->err)
               : akis_sqlite_store_open(options->data, &s->store, s->err);
}

static int start_engine(server *s)
{
    s->tasks = (akis_task_env){
        .client = s->client,
        .connections = &s->connections,
        .limits = &s->options->limits,
        .store = s->store,
        .order = akis_engine_order,
        .look_up = akis_api_look_up,
        .api = s->api,
    };
    akis_engine_env env = {
        .store = s->store,
        .catalog = s->catalog,
        .tasks = &s->tasks,
        .settings = &s->settings,
        .limits = &s->options->limits,
        .broker = s->topics.broker.publish ? &s->topics.broker : nullptr,
        .url = s->url,
        .randomize = aw_randomize,
    };
    return akis_engine_open(&env, &s->engine, s->err);
}

static void suggest_start(const server *s, const akis_workflow *workflow)
{
    akis_doc *example = akis_doc_of_value(workflow->example);
    printf("Start one:\n  curl %s'%s/api/v1/%s/workflows/%s/instances/start?sync=true' -d '",
           s->jwt ? "-H \"Authorization: Bearer $TOKEN\" " : "", s->url, workflow->domain,
           workflow->key);
    for (const char *c = akis_doc_text(example).data ?: "{}"; *c; c++)
        fputs(*c == '\'' ? "\\u0027" : (char[]){*c, '\0'}, stdout);
    puts("'");
    akis_doc_unref(example);
}

static void announce(const server *s, const akis_workflow **workflows, size_t count)
{
    printf("Akis %s (process %d) serves %zu workflow%s on %s, with its data in %s\n", AKIS_VERSION,
           getpid(), count, count == 1 ? "" : "s", s->url,
           s->options->store ? "PostgreSQL" : s->options->data);
    for (size_t i = 0; i < count && i < WORKFLOWS_LISTED; i++)
        printf("  %s/%s %s\n", workflows[i]->domain, workflows[i]->key, workflows[i]->version);
    if (count > WORKFLOWS_LISTED)
        printf("  and %zu more\n", count - WORKFLOWS_LISTED);
    if (count)
        suggest_start(s, workflows[0]);
    fflush(stdout);
}

static int await_signal(void *)
{
    return aw_signal_wait((const int[]){SIGTERM, SIGINT}, 2);
}

/* Nothing can end a script inside a built-in. To the store this is a crash like any other. */
static void exit_regardless(aw_timer *)
{
    akis_log("warning", "exiting with work that could not be stopped");
    akis_log_writer_stop();
    _exit(0);
}

static void serve_until_signal(server *s)
{
    /* Listening for them first, so that whoever sees the server ready can stop it cleanly. */
    aw_scope *signals = aw_scope_new();
    aw_spawn(signals, "signals", await_signal, nullptr);

    size_t count;
    const akis_workflow **workflows = akis_catalog_build_all(s->catalog, &count);
    akis_topics_review(&s->topics, s->catalog);
    akis_api_serve(s->api, s->engine);
    announce(s, workflows, count);
    free(workflows);

    /* Only now, so that faults in the definitions come before the banner, and all of them. */
    akis_log_writer_start();
    aw_scope *chores = aw_scope_new();
    aw_spawn(chores, "diagnosis", akis_diagnose, nullptr);
    aw_spawn(chores, "returning memory", akis_return_memory_in_lulls, nullptr);

    aw_scope_close(signals);
    akis_log("info", "stopping");
    aw_timer_start(&s->patience, GRACE_MS + LAST_GRACE_MS, exit_regardless);
    akis_api_stop(s->api);
    akis_engine_stop(s->engine, GRACE_MS);
    aw_scope_cancel(chores);
    aw_scope_close(chores);
}

static int run(void *arg)
{
    /* The port is taken before the data folder is touched, so that failing on it changes nothing.
     */
    server *s = arg;
    int rc = load_definitions(s) ?: load_keys(s) ?: load_topics(s);
    rc = rc ?: take_port(s) ?: load_connections(s);
    if (rc == AW_OK)
        rc = open_store(s) ?: start_engine(s);
    if (rc == AW_OK)
        serve_until_signal(s);

    akis_api_close(s->api);
    akis_jwt_close(s->jwt);
    aw_timer_stop(&s->patience);
    akis_engine_close(s->engine);
    if (s->store)
        s->store->close(s->store);
    akis_topics_free(&s->topics);
    akis_connections_free(&s->connections);
    aw_client_free(s->client);
    akis_catalog_free(s->catalog);
    s->scripts->free(s->scripts);
    akis_log_writer_stop();
    akis_settings_free(&s->settings);
    free(s->url);
    return rc;
}

/* Every held poll is a descriptor, and the usual soft limit is a mere 1024. */
static void allow_many_files()
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int akis_serve(const akis_options *options, aw_error *err)
{
    allow_many_files();
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then a full disk like any other. */
    signal(SIGUSR1, SIG_IGN);
    aw_loop *loop = akis_loop_new();
    int rc = aw_loop_run(loop, run, &(server){.options = options, .err = err});
    aw_loop_free(loop);
    return rc;
}
