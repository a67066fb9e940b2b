/* Writes to an instance's data. */
#include "engine/validate.h"
#include "json/merge.h"

int akis_merge_data(const akis_engine *engine, const akis_instance *instance, akis_doc *delta,
                    akis_doc **merged, akis_doc **failures, aw_error *err)
{
    size_t limit = (size_t)engine->env.limits->data_bytes;
    akis_doc *base = akis_doc_ref(instance->data);
    aw_scope *aside = akis_step_aside(akis_doc_size(base) + akis_doc_size(delta));
    akis_doc *doc = akis_merge_docs(base, delta, AKIS_NULL_IS_STORED);
    if (doc != base && aw_str_equal(akis_doc_text(doc), akis_doc_text(base)))
        akis_doc_replace(&doc, akis_doc_ref(base));
    bool changed = doc != base;
    akis_doc_unref(base);
    akis_step_back(aside);

    int rc = AW_OK;
    if (akis_doc_size(doc) > limit)
        rc = aw_fail(err, AKIS_TOO_LARGE, "the instance's data would exceed the limit of %zu bytes",
                     limit);
    else if (changed && instance->workflow->master)
        rc = akis_check_data(instance->workflow, doc, failures, err);
    if (rc == AW_OK)
        *merged = doc;
    else
        akis_doc_unref(doc);
    return rc;
}

int akis_check_delta(const akis_engine *engine, const akis_instance *instance, akis_doc *delta,
                     akis_doc **failures, aw_error *err)
{
    size_t most = akis_doc_size(instance->data) + akis_doc_size(delta);
    if (!delta || (!instance->workflow->master && most <= (size_t)engine->env.limits->data_bytes))
        return AW_OK;
    akis_doc *merged = nullptr;
    int rc = akis_merge_data(engine, instance, delta, &merged, failures, err);
    akis_doc_unref(merged);
    return rc;
}

int akis_write_data(akis_run *run, akis_doc *delta, akis_bump bump, bool *written, aw_error *err)
{
    akis_instance *instance = run->instance;
    akis_doc *merged = nullptr;
    int rc =
        delta ? akis_merge_data(run->engine, instance, delta, &merged, run->failures, err) : AW_OK;
    *written = merged && merged != instance->data;
    if (!*written) {
        akis_doc_unref(merged);
        return rc;
    }

    if (instance->writes++ == 0)
        bump = AKIS_BUMP_MAJOR;
    for (size_t i = 0, bumped = AKIS_BUMP_MAJOR - bump; i < AW_COUNT(instance->version); i++)
        instance->version[i] = i > bumped ? 0 : instance->version[i] + (i == bumped);
    akis_doc_replace(&instance->data, merged);
    run->pending.data_changed = true;
    return AW_OK;
}
