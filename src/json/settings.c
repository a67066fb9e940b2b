#include "json/settings.h"

#include "json/write.h"

typedef struct {
    const akis_settings *settings;
    aw_error *err;
    int rc;
} filling;

/* Adds the value of `path`, as in "config.X". False if it is not a placeholder of ours. */
static bool add_value(aw_buf *out, aw_str path, filling *job)
{
    if (aw_str_equal(path, AW_STR("runtime.url"))) {
        aw_buf_add(out, aw_str_of(job->settings->url));
        return true;
    }
    aw_str source, name = path;
    aw_str_next(&name, '.', &source);
    bool secret = aw_str_equal(source, AW_STR("secrets"));
    if (!name.data || (!secret && !aw_str_equal(source, AW_STR("config"))))
        return false;

    akis_value *values = akis_doc_root(secret ? job->settings->secrets : job->settings->config);
    akis_value *value = yyjson_obj_getn(values, name.data, name.size);
    if (!value)
        job->rc =
            aw_fail(job->err, AW_NOT_FOUND, "${%.*s} has no value: give it %s", AW_STR_ARG(path),
                    secret ? "as a file in the --secrets folder" : "with --set");
    aw_buf_add(out, akis_value_str(value));
    return true;
}

static void fill_string(aw_buf *out, aw_str text, void *arg)
{
    const char *at = text.data, *end = text.data + text.size, *open, *close;
    while ((open = memmem(at, (size_t)(end - at), "${", 2)) &&
           (close = memchr(open, '}', (size_t)(end - open)))) {
        aw_buf_add(out, (aw_str){at, (size_t)(open - at)});
        at = close + 1;
        if (!add_value(out, (aw_str){open + 2, (size_t)(close - open - 2)}, arg))
            aw_buf_add(out, (aw_str){open, (size_t)(at - open)});
    }
    aw_buf_add(out, (aw_str){at, (size_t)(end - at)});
}

int akis_settings_fill_text(const akis_settings *settings, aw_str text, aw_buf *filled,
                            aw_error *err)
{
    filling job = {settings, err, AW_OK};
    fill_string(filled, text, &job);
    return job.rc;
}

int akis_settings_fill(const akis_settings *settings, akis_doc *doc, akis_doc **filled,
                       aw_error *err)
{
    if (!strstr(akis_doc_text(doc).data, "${")) {
        *filled = akis_doc_ref(doc);
        return AW_OK;
    }
    aw_buf out = {};
    filling job = {settings, err, AW_OK};
    akis_put_changed(&out, nullptr, akis_doc_root(doc), fill_string, &job);
    if (job.rc == AW_OK)
        *filled = akis_doc_take(&out);
    aw_buf_free(&out);
    return job.rc;
}
