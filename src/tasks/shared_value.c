#include "tasks/shared_value.h"

#include "base/aside.h"
#include "base/error.h"

enum { MAX_KEY_BYTES = 1024 };

int akis_check_shared_key(akis_value *key, aw_error *err)
{
    return akis_value_str(key).size <= MAX_KEY_BYTES
               ? AW_OK
               : aw_fail(err, AW_INVALID, "a key may have at most %d bytes", MAX_KEY_BYTES);
}

int akis_put_shared_value(const akis_task_call *call, akis_value *value, size_t about_bytes,
                          const akis_id *expected, akis_kept *kept, aw_error *err)
{
    aw_scope *aside = akis_step_aside(about_bytes);
    akis_doc *doc = akis_doc_of_value(value);
    akis_step_back(aside);

    akis_store *store = call->env->store;
    size_t most_bytes = (size_t)call->env->limits->response_bytes;
    int64_t now_ms = aw_wall_ms(), ttl_ms = akis_get_int(call->request, "ttlInSeconds") * 1000;
    kept->value = doc ? akis_doc_text(doc) : AW_STR("null");
    kept->etag = call->idempotency_key; /* By which a repeat knows its own write. */
    kept->expires_ms = ttl_ms ? now_ms + ttl_ms : 0;
    int rc =
        kept->value.size <= most_bytes
            ? store->put_value(store, now_ms, kept, expected, err)
            : aw_fail(err, AKIS_TOO_LARGE, "the value exceeds the limit of %zu bytes", most_bytes);
    akis_doc_unref(doc);
    kept->value = (aw_str){};
    return rc;
}
