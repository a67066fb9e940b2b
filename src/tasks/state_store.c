/* Reads and writes the key-value store that a domain's instances share. */
#include "base/error.h"
#include "base/text.h"
#include "tasks/options.h"
#include "tasks/response.h"
#include "tasks/shared_value.h"
#include "json/write.h"

enum { GET, SET, DELETE };
#define COMMANDS "get set delete"

enum { MAX_KEYS = 100, FIRST_RETRY_MS = 25, LAST_RETRY_MS = 800 };

typedef struct {
    const akis_task_call *call;
    akis_store *store;
    akis_reply reply;
    akis_kept kept;
    const akis_id *expected;
    akis_id etag; /* What `expected` points to. */
    aw_arena arena;
} operation;

static int command_of(akis_value *config)
{
    return akis_word_index(COMMANDS, akis_value_str(akis_get(config, "command")));
}

static int check_keys(akis_value *config, aw_error *err)
{
    akis_value *keys = akis_get(config, "keys");
    int rc = akis_check_shared_key(akis_get(config, "key"), err);
    AKIS_JSON_EACH_ITEM(key, keys) {
        rc = rc ?: akis_check_shared_key(key, err);
    }
    if (rc != AW_OK)
        return rc;
    if (yyjson_arr_size(keys) > MAX_KEYS)
        return aw_fail(err, AW_INVALID, "keys may list at most %d", MAX_KEYS);
    if (yyjson_arr_size(keys) && (command_of(config) != DELETE || akis_option(config, "etag")))
        return aw_fail(err, AW_INVALID, "keys is only for a delete with no etag");
    return akis_check_list_of_lines(config, "keys", err);
}

static int check(akis_value *config, aw_error *err)
{
    if (yyjson_get_len(akis_get(config, "query")))
        return aw_fail(err, AW_INVALID, "deleting by query is not supported; list the keys");
    if (yyjson_get_len(akis_get(config, "metadata")))
        return aw_fail(err, AW_INVALID, "Dapr's metadata is not supported; see ttlInSeconds");
    int rc = akis_check_task_members(&akis_state_store_task, config, err)
                 ?: akis_check_lines(config, "storeName key etag", err);
    rc = rc ?: akis_check_word(config, "command", COMMANDS, err);
    rc = rc ?: akis_check_word(config, "concurrency", "FirstWrite LastWrite", err);
    rc = rc ?: akis_check_word(config, "consistency", "Eventual Strong", err);
    rc = rc ?: akis_check_count(config, "ttlInSeconds", 0, err);
    return rc ?: check_keys(config, err);
}

static void choose_key(operation *op, const char *key)
{
    op->kept.key = aw_arena_printf(&op->arena, AKIS_TASK_KEY_PREFIX "%s", key);
}

/* An etag must match, unless the last write is to win. With none, the first must find no entry. */
static int read_condition(operation *op, aw_error *err)
{
    akis_value *request = op->call->request;
    const char *etag = akis_option(request, "etag");
    aw_str concurrency = akis_value_str(akis_get(request, "concurrency"));
    if (etag && !akis_id_parse(aw_str_of(etag), &op->etag))
        return aw_fail(err, AW_INVALID, "etag must be the metadata.ETag of an earlier response");
    if (etag ? !aw_str_is(concurrency, "LastWrite")
             : aw_str_is(concurrency, "FirstWrite") && command_of(request) == SET)
        op->expected = &op->etag;
    return AW_OK;
}

static int get(operation *op, aw_error *err)
{
    int rc = op->store->get_value(op->store, aw_wall_ms(), &op->arena, &op->kept, err);
    if (rc != AW_OK && rc != AW_NOT_FOUND)
        return rc;
    akis_reply_data(&op->reply, op->kept.value);
    akis_put_bool(&op->reply.out, "Found", rc == AW_OK);
    if (rc == AW_OK)
        akis_put_id(&op->reply.out, "ETag", &op->kept.etag);
    return AW_OK;
}

static int set(operation *op, aw_error *err)
{
    const akis_task_call *call = op->call;
    akis_value *value = akis_get(call->request, "value");
    if (!value)
        return aw_fail(err, AW_INVALID, "the task has no value");
    int rc = akis_put_shared_value(call, value, call->request_bytes, op->expected, &op->kept, err);
    if (rc != AW_OK)
        return rc;
    akis_reply_data(&op->reply, (aw_str){});
    akis_put_id(&op->reply.out, "ETag", &op->kept.etag);
    return AW_OK;
}

static int delete_one(operation *op, int64_t *count, aw_error *err)
{
    int rc = op->store->delete_value(op->store, aw_wall_ms(), &op->kept, op->expected, err);
    *count += rc == AW_OK;
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

static int delete_all(operation *op, aw_error *err)
{
    const char *single = op->kept.key;
    int64_t count = 0;
    int rc = single ? delete_one(op, &count, err) : AW_OK;
    AKIS_JSON_EACH_ITEM(key, akis_get(op->call->request, "keys")) {
        choose_key(op, yyjson_get_str(key) ?: "");
        rc = rc ?: delete_one(op, &count, err);
    }
    op->kept.key = single;
    if (rc != AW_OK)
        return rc;
    akis_reply_data(&op->reply, (aw_str){});
    akis_put_int(&op->reply.out, "DeletedCount", count);
    return AW_OK;
}

static int run_command(operation *op, aw_error *err)
{
    akis_value *request = op->call->request;
    int command = command_of(request);
    const char *key = akis_option(request, "key");
    if (key)
        choose_key(op, key);
    else if (command != DELETE || !akis_get_loosely(request, "keys"))
        return akis_need_option(request, "key", err);

    int rc = command == GET ? get(op, err) : command == SET ? set(op, err) : delete_all(op, err);
    if (rc == AKIS_STALE)
        aw_error_set(err, rc, "the key \"%s\" %s", key,
                     akis_id_is_set(&op->etag) ? "no longer has that etag" : "has a value already");
    return rc;
}

/* An instance outlasts a failing store here as it does in its own commits. */
static int persevere(operation *op, aw_error *err)
{
    aw_retry retry = {.limit = AW_FOREVER, .first_ms = FIRST_RETRY_MS, .max_ms = LAST_RETRY_MS};
    int rc;
    do
        rc = run_command(op, err);
    while (rc == AKIS_STORE_FAILED && op->call->run && aw_retry_wait(&retry, AW_BACKOFF) == AW_OK);
    return rc;
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    operation op = {call, call->env->store, akis_reply_begin(&akis_state_store_task, call),
                    .kept.domain = call->domain};
    aw_error err;
    int rc = check(call->request, &err) ?: akis_need_option(call->request, "command", &err);
    rc = rc ?: read_condition(&op, &err) ?: persevere(&op, &err);
    if (rc != AW_OK)
        akis_reply_failure(&op.reply, &err);
    akis_put_string(&op.reply.out, "Key", op.kept.key);
    aw_arena_free(&op.arena);
    return akis_reply_end(&op.reply, rc, response);
}

const akis_task_type akis_state_store_task = {
    .number = 17,
    .name = "StateStore",
    .alias = "store",
    .title = "a state store",
    .supported = true,
    .members = "command key keys value ttlInSeconds etag concurrency consistency storeName query "
               "metadata",
    .defaults = "{}",
    .required = "command",
    .check = check,
    .perform = perform,
};
