/* The versions of an instance's data so far. */
#include "api/paging.h"
#include "api/routes.h"
#include "api/shapes.h"
#include "base/text.h"
#include "engine/versions.h"
#include "json/merge.h"
#include "json/write.h"

/* Each version in a page is written out whole, so a page can be far larger than the history. */
enum { MAX_PAGE_BYTES = 64 << 20 };

/* `data` may be null. Any thread. */
static void put_version(aw_buf *out, const akis_instance *instance, const akis_past_write *write,
                        akis_doc *data, akis_doc *origin)
{
    akis_id id = akis_record_id(&instance->id, "data", write->number - 1);
    akis_doc *visible = akis_visible_data(instance, data, origin);
    akis_begin_object(out, nullptr);
    akis_put_id(out, "id", &id);
    akis_put_string(out, "version", write->version);
    akis_put_int(out, "versionNo", write->number);
    akis_put_time(out, "enteredAt", write->at_ms);
    akis_put_string(out, "eTag", akis_entity_tag(instance, write->number).chars);
    akis_put_bool(out, "isLatest", write->number == instance->writes);
    akis_put_doc(out, "data", visible);
    akis_end_object(out);
    akis_doc_unref(visible);
}

/* The oldest is replayed. Each of the rest costs no more than its size. */
static int replay_page(const akis_versions *found, akis_doc **data, aw_error *err)
{
    size_t bytes = 0;
    for (size_t i = found->count; i-- > 0;) {
        const akis_past_write *write = &found->writes[i];
        bool is_oldest = i + 1 == found->count;
        data[i] = is_oldest || write->is_whole
                      ? akis_versions_replay(found, i)
                      : akis_merge(data[i + 1], write->delta, AKIS_NULL_IS_STORED);
        bytes += akis_doc_size(data[i]);
        if (!is_oldest && bytes > MAX_PAGE_BYTES)
            return aw_fail(err, AKIS_TOO_LARGE,
                           "a page of versions may hold %d MiB; ask for a smaller pageSize",
                           MAX_PAGE_BYTES >> 20);
    }
    return AW_OK;
}

/* Adds as many of them as there are. */
static int put_versions(aw_buf *out, akis_exchange *x, const akis_instance *instance,
                        const akis_version_wish *wish, aw_error *err)
{
    akis_versions found = {};
    akis_doc *origin = akis_origin_of(x), *data[AKIS_MAX_PAGE_SIZE] = {};
    int rc = akis_versions_read(x->api->engine, instance, wish, &found, err);
    aw_scope *aside = akis_step_aside(wish->with_data ? found.count * found.bytes : 0);
    if (rc == AW_OK && wish->with_data)
        rc = replay_page(&found, data, err);
    for (size_t i = 0; i < found.count; i++) {
        if (rc == AW_OK)
            put_version(out, instance, &found.writes[i], data[i], origin);
        akis_doc_unref(data[i]);
    }
    akis_step_back(aside);
    akis_versions_free(&found);
    return rc;
}

static bool has_number(const void *number, const akis_past_write *write)
{
    return write->number == *(const int64_t *)number;
}

static int send_page(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    int with_data =
        akis_word_index("false true", aw_str_of(akis_query(x, "includeData") ?: "true"));
    if (with_data < 0)
        return aw_fail(err, AKIS_BAD_REQUEST, "includeData must be true or false");
    akis_paging page;
    int rc = akis_read_paging(x, &page, err);
    if (rc != AW_OK)
        return rc;

    size_t total = instance->workflow->forgets ? 0 : (size_t)instance->writes;
    int64_t newest = instance->writes - (int64_t)page.skip;
    akis_version_wish wish = {has_number, &newest, akis_page_count(page, total), with_data};
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_array(&out, "items");
    rc = put_versions(&out, x, instance, &wish, err);
    akis_end_array(&out);
    akis_put_paging(&out, page, total);
    akis_end_object(&out);
    return akis_send_unless_failed(x, &out, rc);
}

typedef struct {
    akis_id instance, row;
} row_name;

static bool has_id(const void *arg, const akis_past_write *write)
{
    const row_name *wanted = arg;
    akis_id id = akis_record_id(&wanted->instance, "data", write->number - 1);
    return akis_id_compare(&id, &wanted->row) == 0;
}

static int send_row(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    const char *row = akis_route_value(x, "rowId");
    row_name wanted = {.instance = instance->id};
    aw_buf out = {};
    int rc = AW_OK;
    if (akis_id_parse(aw_str_of(row), &wanted.row))
        rc = put_versions(&out, x, instance, &(akis_version_wish){has_id, &wanted, 1, true}, err);
    if (rc == AW_OK && !out.size)
        rc = aw_fail(err, AKIS_UNKNOWN_INSTANCE, "the instance's data has no row \"%s\"", row);
    return akis_send_unless_failed(x, &out, rc);
}

int akis_route_versions(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_page, err);
}

int akis_route_version(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_row, err);
}
