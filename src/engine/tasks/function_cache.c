/* Keeps a function's answers in the store's values, each under a digest of all that tells it from
 * the others. */
#include "base/aside.h"
#include "base/log.h"
#include "engine/tasks/function.h"
#include "json/write.h"

#include <strings.h>

typedef struct {
    const akis_scene *scene;
    const akis_function_cache *cache;
    aw_buf parts; /* JSON values, one after the other. */
    aw_arena arena;
    akis_kept entry;
} lookup;

static int run_key_script(lookup *l, akis_program *script, const char **key, aw_error *err)
{
    akis_doc *result = nullptr;
    int rc = akis_scene_call(l->scene, script, AKIS_HANDLER, &result, err);
    akis_value *value = akis_doc_await_root(result);
    if (rc == AW_OK && !yyjson_is_str(value))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "a key must be a string, not %s",
                     akis_value_kind(value));
    if (rc == AW_OK && strlen(yyjson_get_str(value)) != yyjson_get_len(value))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "a key may not hold a NUL");
    if (rc == AW_OK)
        *key = aw_arena_dup(&l->arena, akis_value_str(value));
    akis_doc_unref(result);
    return rc;
}

/* Nobody is given what was made for another caller, another instance or other data. */
static void add_request(lookup *l, const char *verb)
{
    const akis_scene *scene = l->scene;
    akis_value *origin = akis_doc_root(scene->origin), *headers = akis_get(origin, "headers");
    akis_put_string(&l->parts, "verb", verb);
    akis_put_value(&l->parts, "caller", akis_get(origin, "caller"));
    akis_put_value(&l->parts, "authorization", akis_get(headers, "authorization"));
    akis_put_value(&l->parts, "cookie", akis_get(headers, "cookie"));
    akis_put_value(&l->parts, "query", akis_get(origin, "query"));
    if (scene->instance) {
        akis_put_id(&l->parts, "instance", &scene->instance->id);
        akis_put_int(&l->parts, "revision", scene->instance->revision);
    }
    aw_scope *aside = akis_step_aside(scene->raw_body.size);
    akis_id body = AKIS_DIGEST(scene->raw_body);
    akis_step_back(aside);
    akis_put_id(&l->parts, "body", &body);
}

static int add_key(lookup *l, const char *verb, aw_error *err)
{
    const char *key = nullptr;
    int rc = l->cache->key_script ? run_key_script(l, l->cache->key_script, &key, err) : AW_OK;
    if (key && *key)
        akis_put_string(&l->parts, "key", key);
    else
        add_request(l, verb);
    return rc;
}

static bool varies_by(const akis_function_cache *cache, const char *header)
{
    AKIS_JSON_EACH_ITEM(name, cache->headers) {
        if (aw_str_is(akis_value_str(name), header))
            return true;
    }
    AKIS_JSON_EACH_ITEM(prefix, cache->header_prefixes) {
        if (strncasecmp(header, yyjson_get_str(prefix), yyjson_get_len(prefix)) == 0)
            return true;
    }
    return false;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(yyjson_get_str(*(akis_value *const *)a), yyjson_get_str(*(akis_value *const *)b));
}

/* Sorted, since the order in which they were sent means nothing. */
static void add_headers(lookup *l)
{
    akis_value *headers = akis_get(akis_doc_root(l->scene->origin), "headers");
    akis_value **names = aw_arena_alloc(&l->arena, yyjson_obj_size(headers) * sizeof(akis_value *));
    size_t count = 0;
    AKIS_JSON_EACH_MEMBER(name, value, headers) {
        if (varies_by(l->cache, yyjson_get_str(name)))
            names[count++] = name;
    }
    qsort(names, count, sizeof(akis_value *), compare_names);
    akis_begin_object(&l->parts, "headers");
    for (size_t i = 0; i < count; i++) {
        akis_put_name(&l->parts, akis_value_str(names[i]));
        akis_put_value(&l->parts, nullptr, yyjson_obj_iter_get_val(names[i]));
    }
    akis_end_object(&l->parts);
}

/* Leaves the value absent if there is none. */
static int get(lookup *l, akis_kept *kept, aw_error *err)
{
    akis_store *store = l->scene->engine->env.store;
    int rc = store->get_value(store, aw_wall_ms(), &l->arena, kept, err);
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

/* The stamp is a value that a state store task can set. */
static int add_generation(lookup *l, aw_error *err)
{
    const char *key = l->cache->generation_key;
    int rc = l->cache->generation_script ? run_key_script(l, l->cache->generation_script, &key, err)
                                         : AW_OK;
    if (rc != AW_OK || !key)
        return rc;
    akis_kept stamp = {l->entry.domain,
                       .key = aw_arena_printf(&l->arena, AKIS_TASK_KEY_PREFIX "%s", key)};
    rc = get(l, &stamp, err);
    akis_put_json(&l->parts, "generation", stamp.value.size ? stamp.value : AW_STR("0"));
    return rc;
}

static int look_up(lookup *l, const char *verb, aw_error *err)
{
    akis_begin_object(&l->parts, nullptr);
    add_headers(l);
    int rc = add_key(l, verb, err) ?: add_generation(l, err);
    if (rc != AW_OK)
        return rc;
    aw_scope *aside = akis_step_aside(l->parts.size);
    akis_id digest =
        AKIS_DIGEST(akis_id_bytes(&l->scene->function->revision), aw_buf_str(&l->parts));
    akis_step_back(aside);
    l->entry.key = aw_arena_printf(&l->arena, "function:%s", akis_id_text(&digest).chars);
    return get(l, &l->entry, err);
}

/* An error is no answer to repeat, and a cookie is for one caller. */
static int keep(lookup *l, akis_doc *answer, aw_error *err)
{
    akis_value *root = akis_doc_await_root(answer);
    int64_t status = 200;
    akis_value_to_int(akis_get_loosely(root, "statusCode"), &status);
    if (!answer || status >= 400 ||
        akis_get_loosely(akis_get_loosely(root, "headers"), "set-cookie"))
        return AW_OK;
    akis_store *store = l->scene->engine->env.store;
    l->entry.value = akis_doc_text(answer);
    l->entry.etag = akis_id_random();
    l->entry.expires_ms = aw_wall_ms() + l->cache->ttl_ms;
    return store->put_value(store, aw_wall_ms(), &l->entry, nullptr, err);
}

/* What a failure of the cache means for the call. */
static int weigh(const lookup *l, int rc, aw_error *err)
{
    if (rc != AW_OK && !l->cache->bypasses)
        return aw_fail(err, rc == AKIS_SCRIPT_FAILED ? AKIS_FUNCTION_FAILED : rc,
                       "its cache failed: %s", err->message);
    if (rc != AW_OK)
        akis_log("warning", "the function \"%s\" runs without its cache: %s",
                 l->scene->function->key, err->message);
    return AW_OK;
}

int akis_call_function(const akis_scene *scene, const char *verb, akis_doc **answer, aw_error *err)
{
    lookup l = {scene, scene->function->function->cache, .entry.domain = scene->function->domain};
    if (!l.cache)
        return akis_run_function(scene, answer, err);

    akis_doc *made = nullptr;
    int found = look_up(&l, verb, err), rc = weigh(&l, found, err);
    if (found == AW_OK && l.entry.value.size) {
        aw_scope *aside = akis_step_aside(l.entry.value.size);
        made = akis_doc_of(l.entry.value);
        akis_step_back(aside);
    } else if (rc == AW_OK) {
        rc = akis_run_function(scene, &made, err);
        if (rc == AW_OK && found == AW_OK)
            rc = weigh(&l, keep(&l, made, err), err);
    }
    if (rc == AW_OK)
        *answer = akis_doc_ref(made);
    akis_doc_unref(made);
    aw_buf_free(&l.parts);
    aw_arena_free(&l.arena);
    return rc;
}
