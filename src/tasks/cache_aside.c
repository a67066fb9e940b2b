/* A source task behind the key-value store. A hit skips the source, and a success is kept. */
#include "tasks/cache_aside.h"

#include "base/aside.h"
#include "tasks/options.h"
#include "tasks/response.h"
#include "tasks/shared_value.h"
#include "json/merge.h"
#include "json/write.h"

typedef struct {
    const akis_task_call *call;
    akis_store *store;
    akis_reply reply;
    akis_kept kept;
    aw_arena arena;
} lookup;

static int check(akis_value *config, aw_error *err)
{
    if (!yyjson_is_bool(akis_get(config, "bypassOnCacheError")) ||
        !yyjson_is_bool(akis_get(config, "forceRefresh")))
        return aw_fail(err, AW_INVALID,
                       "bypassOnCacheError and forceRefresh must be true or false");
    return akis_check_task_members(&akis_cache_aside_task, config, err)
               ?: akis_check_shared_key(akis_get(config, "key"), err)
               ?: akis_check_lines(config, "storeName key", err)
               ?: akis_check_word(config, "consistency", "Eventual Strong", err)
               ?: akis_check_count(config, "ttlInSeconds", 0, err);
}

static void put_facts(aw_buf *out, const lookup *l, bool hit, bool refreshed)
{
    akis_put_bool(out, "CacheHit", hit);
    akis_put_bool(out, "Refreshed", refreshed);
    akis_put_string(out, "Key", l->kept.key);
    akis_put_id(out, "ETag", hit || refreshed ? &l->kept.etag : nullptr);
}

/* AW_NOT_FOUND when the source is to be asked. */
static int look(lookup *l, aw_error *err)
{
    akis_value *request = l->call->request;
    int rc = check(request, err) ?: akis_need_option(request, "key", err);
    if (rc != AW_OK)
        return rc;
    l->kept.key =
        aw_arena_printf(&l->arena, AKIS_TASK_KEY_PREFIX "%s", akis_option(request, "key"));
    if (akis_get_bool(request, "forceRefresh"))
        return AW_NOT_FOUND;
    rc = l->store->get_value(l->store, aw_wall_ms(), &l->arena, &l->kept, err);
    return rc != AW_OK && akis_get_bool(request, "bypassOnCacheError") ? AW_NOT_FOUND : rc;
}

static int keep(lookup *l, akis_doc *answer, aw_error *err)
{
    return akis_put_shared_value(l->call, akis_get(akis_doc_root(answer), "data"),
                                 akis_doc_size(answer), nullptr, &l->kept, err);
}

/* The source's own response, so that a boundary sees its status, error type and Retry-After. */
static akis_doc *pass_on(const lookup *l, akis_doc *answer, bool refreshed)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "taskType", akis_cache_aside_task.name);
    akis_begin_object(&out, "metadata");
    put_facts(&out, l, false, refreshed);
    akis_end_object(&out);
    akis_end_object(&out);
    akis_doc *ours = akis_doc_take(&out);
    aw_scope *aside = akis_step_aside(akis_doc_size(answer));
    akis_doc *response = akis_merge_docs(answer, ours, AKIS_NULL_IS_STORED);
    akis_step_back(aside);
    akis_doc_unref(ours);
    return response;
}

static int answer_alone(lookup *l, int rc, const aw_error *cause, akis_doc **response)
{
    if (rc == AW_OK)
        akis_reply_data(&l->reply, l->kept.value);
    else
        akis_reply_failure(&l->reply, cause);
    put_facts(&l->reply.out, l, rc == AW_OK, false);
    return akis_reply_end(&l->reply, rc, response);
}

static int ask_source(lookup *l, const akis_task_type *source, akis_doc **response)
{
    akis_task_call call = *l->call;
    call.request = akis_get(call.request, "sourceTask");
    akis_doc *answer = nullptr;
    int rc = source->perform(&call, &answer);
    if (rc != AW_OK)
        return rc;

    aw_error err;
    bool succeeded = akis_get_bool(akis_doc_await_root(answer), "isSuccess");
    int kept = succeeded ? keep(l, answer, &err) : AW_OK;
    if (kept == AW_OK || akis_get_bool(l->call->request, "bypassOnCacheError"))
        *response = pass_on(l, answer, succeeded && kept == AW_OK);
    else
        rc = answer_alone(l, kept, &err, response);
    akis_doc_unref(answer);
    return rc;
}

int akis_read_through(const akis_task_call *call, const akis_task_type *source, akis_doc **response)
{
    lookup l = {call, call->env->store, akis_reply_begin(&akis_cache_aside_task, call),
                .kept.domain = call->domain};
    aw_error err;
    int rc = look(&l, &err);
    rc = rc == AW_NOT_FOUND ? ask_source(&l, source, response)
                            : answer_alone(&l, rc, &err, response);
    aw_buf_free(&l.reply.out);
    aw_arena_free(&l.arena);
    return rc;
}

const akis_task_type akis_cache_aside_task = {
    .number = 18,
    .name = "CacheAside",
    .title = "a cache-aside",
    .supported = true,
    .members = "sourceTask key keyExpression storeName ttlInSeconds consistency sourceMapping "
               "bypassOnCacheError forceRefresh",
    .defaults = "{\"bypassOnCacheError\":true,\"forceRefresh\":false}",
    .required = "key",
    .check = check,
};
