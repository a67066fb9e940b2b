/* When the catalog builds, which no client can see. */
#include "harness.h"

#include "model/catalog.h"
#include "script/javascript.h"

static akis_scripts *javascript;
static size_t compilations, failures;

static int count_and_compile(akis_scripts *, const akis_source *source, akis_program **program,
                             aw_error *err)
{
    int rc = javascript->compile(javascript, source, program, err);
    ++*(rc == AW_OK ? &compilations : &failures);
    return rc;
}

static void add(akis_catalog *catalog, const char *flow, const char *key, const char *version,
                const char *attributes)
{
    aw_buf text = {};
    aw_buf_printf(
        &text,
        "{\"domain\":\"d\",\"flow\":\"%s\",\"key\":\"%s\",\"version\":\"%s\",\"attributes\":%s}",
        flow, key, version, attributes);
    akis_doc *doc = akis_doc_take(&text);
    akis_report report = {};
    akis_catalog_add_published(catalog, akis_component_new(doc, nullptr, nullptr, &report));
    akis_report_free(&report);
    akis_doc_unref(doc);
}

#define WITH_RULE(rule)                                                                            \
    "{\"startTransition\":{\"target\":\"a\"},\"states\":[{\"key\":\"a\","                          \
    "\"view\":{\"rule\":\"" rule "\",\"view\":{\"key\":\"v\",\"version\":\"1\"}}}]}"

/* A script that fails is compiled in every build, and one that is kept only once. */
static void a_workflow_is_built_again_only_when_a_reference_changes_its_meaning()
{
    static const akis_limits limits = {.nesting = 32};
    static const struct {
        const char *flow, *key, *version;
        size_t builds;
    } steps[] = {
        {"sys-views", "other", "1.0.0", 1}, {"sys-views", "other", "1.1.0", 1},
        {"sys-views", "v", "1.1.0", 2},     {"sys-views", "v", "1.0.0", 2},
        {"sys-views", "v", "2.0.0", 2},     {"sys-mappings", "v", "1.5.0", 2},
        {"sys-views", "v", "1.2.0", 3},
    };
    javascript = akis_javascript_new(&limits);
    akis_scripts counting = {.compile = count_and_compile};
    akis_catalog *catalog = akis_catalog_new(&counting, nullptr, &limits);
    add(catalog, "sys-flows", "w", "1.0.0", WITH_RULE("true"));
    add(catalog, "sys-flows", "bad", "1.0.0", WITH_RULE("("));

    for (size_t i = 0; i < AW_COUNT(steps); i++) {
        add(catalog, steps[i].flow, steps[i].key, steps[i].version, "{\"content\":{}}");
        const akis_workflow *workflow;
        int rc = akis_catalog_resolve(catalog, "d", "w", nullptr, &workflow, &(aw_error){});
        assert_int_equal(rc == AW_OK, steps[i].builds > 1);
        assert_int_equal(compilations, rc == AW_OK ? 2 : 1); /* The first build kept nothing. */
        assert_int_not_equal(akis_catalog_resolve(catalog, "d", "bad", nullptr, &workflow, nullptr),
                             AW_OK);
        assert_int_equal(failures, steps[i].builds);
    }
    akis_catalog_free(catalog);
    javascript->free(javascript);
}

RUN_TESTS(TEST(a_workflow_is_built_again_only_when_a_reference_changes_its_meaning))
