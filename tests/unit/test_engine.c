/* The engine on a virtual clock, for what takes hours or days. */
#include "harness.h"

#include "engine/engine.h"
#include "script/javascript.h"
#include "store/sqlite.h"

#define HOUR_MS INT64_C(3600000)

static const char review[] =
    "{\"key\":\"w\",\"domain\":\"d\",\"flow\":\"sys-flows\",\"version\":\"1.0.0\",\"attributes\":{"
    "\"startTransition\":{\"target\":\"review\"},\"timeout\":{\"target\":\"lapsed\",\"timer\":"
    "\"P2D\"},"
    "\"states\":[{\"key\":\"review\",\"transitions\":[{\"key\":\"leave\",\"target\":\"away\"},"
    "{\"key\":\"late\",\"target\":\"escalated\",\"triggerType\":2,\"timer\":\"PT60S\"}]},"
    "{\"key\":\"away\",\"transitions\":[{\"key\":\"return\",\"target\":\"review\"}]},"
    "{\"key\":\"escalated\"},{\"key\":\"lapsed\",\"stateType\":3}]}}";

static char folder[32];
static akis_scripts *scripts;
static akis_engine_env env;
static akis_engine *engine;

static void open_engine()
{
    static const akis_limits limits = {.data_bytes = 1000, .nesting = 32, .chain = 50, .runs = 4};
    static const akis_settings settings = {};
    snprintf(folder, sizeof folder, "/tmp/akis-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    scripts = akis_javascript_new(&limits);
    env = (akis_engine_env){.catalog = akis_catalog_new(scripts, &settings, &limits),
                            .settings = &settings,
                            .limits = &limits,
                            .randomize = aw_randomize};
    assert_ok(akis_sqlite_store_open(folder, &env.store, nullptr));
    assert_ok(akis_engine_open(&env, &engine, nullptr));

    akis_report report = {};
    akis_doc *definition = akis_doc_of(aw_str_of(review));
    assert_ok(akis_engine_publish(engine, definition, &report, nullptr));
    akis_doc_unref(definition);
    akis_report_free(&report);
}

static void close_engine()
{
    akis_engine_close(engine);
    env.store->close(env.store);
    akis_catalog_free(env.catalog);
    scripts->free(scripts);
    remove_folder(folder);
}

static const akis_address address = {"d", "w", "k"};

static void expect_state_after(int64_t delay_ms, const char *state)
{
    akis_instance *instance = nullptr;
    aw_sleep(delay_ms);
    assert_ok(akis_engine_read(engine, &address, AKIS_WITHOUT_DATA, &instance, nullptr));
    assert_string_equal(instance->state->key, state);
    akis_instance_unref(instance);
}

static void fire(const char *transition)
{
    akis_request request = {address, .transition = transition};
    assert_ok(akis_engine_transition(engine, &request, &(akis_accepted){}, &(aw_error){}));
}

static void timers_fire_on_time_and_belong_to_a_visit()
{
    open_engine();
    assert_ok(akis_engine_start(engine, &(akis_request){address, .key = "k"}, &(akis_accepted){},
                                &(aw_error){}));
    expect_state_after(30000, "review");
    fire("leave");
    expect_state_after(10000, "away");
    fire("return");
    expect_state_after(59999, "review");
    expect_state_after(2, "escalated");
    expect_state_after(48 * HOUR_MS - 100002, "escalated");
    expect_state_after(2, "lapsed");
    close_engine();
}

static akis_id start_with(const akis_id *key)
{
    akis_accepted accepted;
    akis_request request = {address, .idempotency_key = key, .fingerprint = key};
    assert_ok(akis_engine_start(engine, &request, &accepted, &(aw_error){}));
    return accepted.id;
}

static void an_idempotency_key_lasts_a_day_and_is_then_removed()
{
    open_engine();
    akis_id key = {{1}}, first = start_with(&key);
    aw_sleep(24 * HOUR_MS - 1);
    akis_id repeat = start_with(&key);
    assert_int_equal(akis_id_compare(&repeat, &first), 0);

    aw_sleep(HOUR_MS / 10);
    aw_arena arena = {};
    assert_int_equal(env.store->receipt(env.store, &key, 0, &arena, &(akis_receipt){}, nullptr),
                     AW_NOT_FOUND);
    aw_arena_free(&arena);
    repeat = start_with(&key);
    assert_int_not_equal(akis_id_compare(&repeat, &first), 0);
    close_engine();
}

RUN_TESTS(VIRTUAL_TEST(timers_fire_on_time_and_belong_to_a_visit),
          VIRTUAL_TEST(an_idempotency_key_lasts_a_day_and_is_then_removed))
