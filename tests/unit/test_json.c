#include "harness.h"

#include "json/merge.h"
#include "json/span.h"
#include "json/write.h"

static akis_doc *parse(const char *text)
{
    akis_doc *doc = nullptr;
    assert_ok(akis_doc_parse(aw_str_of(text), 256, &doc, nullptr));
    return doc;
}

static void merging_follows_the_table()
{
    static const struct {
        const char *base, *delta, *stored, *kept; /* By each rule for null. */
    } cases[] = {
        {"{\"b\":1}", "{\"a\":null}", "{\"b\":1,\"a\":null}", "{\"b\":1,\"a\":null}"},
        {"{\"a\":1}", "{\"a\":null}", "{\"a\":null}", "{\"a\":1}"},
        {"{\"a\":{\"x\":1}}", "{\"a\":{\"y\":2}}", "{\"a\":{\"x\":1,\"y\":2}}", nullptr},
        {"{\"\\\"\\n\":\"},\\t\",\"\":{},\"o\":{\"p\":{\"q\":\"}\"}}}", "{\"o\":{\"r\":1}}",
         "{\"\\\"\\n\":\"},\\t\",\"\":{},\"o\":{\"p\":{\"q\":\"}\"},\"r\":1}}", nullptr},
        {"{\"a\":[1,2]}", "{\"a\":[9]}", "{\"a\":[9]}", nullptr},
        {"{\"a\":{\"x\":1}}", "{\"a\":1.50e+3}", "{\"a\":1.50e+3}", nullptr},
        {"{\"a\":1}", "{\"A\":2,\"a\\u0000\":3}", "{\"a\":1,\"A\":2,\"a\\u0000\":3}", nullptr},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        akis_doc *base = parse(cases[i].base), *delta = parse(cases[i].delta);
        akis_doc *stored = akis_merge(base, akis_doc_root(delta), AKIS_NULL_IS_STORED);
        akis_doc *kept = akis_merge(base, akis_doc_root(delta), AKIS_NULL_KEEPS_OLD);
        assert_string_equal(akis_doc_text(stored).data, cases[i].stored);
        assert_string_equal(akis_doc_text(kept).data, cases[i].kept ?: cases[i].stored);
        akis_doc_unref(base);
        akis_doc_unref(delta);
        akis_doc_unref(stored);
        akis_doc_unref(kept);
    }
}

/* Wide enough for members to be looked up through an index, and with names given twice. */
static void put_random(aw_buf *out, uint64_t *seed, int levels)
{
    akis_begin_object(out, nullptr);
    for (uint32_t members = next_random(seed, levels == 2 ? 90 : 6); members > 0; members--) {
        char name[8];
        snprintf(name, sizeof name, "k%u", next_random(seed, levels == 2 ? 80 : 5));
        akis_put_name(out, aw_str_of(name));
        if (levels && next_random(seed, 2))
            put_random(out, seed, levels - 1);
        else
            akis_put_int(out, nullptr, next_random(seed, 100));
    }
    akis_end_object(out);
}

static akis_doc *random_doc(uint64_t *seed)
{
    aw_buf out = {};
    put_random(&out, seed, 2);
    akis_doc *doc = parse(out.data);
    aw_buf_free(&out);
    return doc;
}

/* Without nulls, our merge is RFC 7386's but for the order of members. */
static void merging_agrees_with_merge_patch()
{
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        akis_doc *base = random_doc(&seed), *delta = random_doc(&seed);
        akis_doc *merged = akis_merge(base, akis_doc_root(delta), AKIS_NULL_IS_STORED);
        akis_doc *again = akis_merge(merged, akis_doc_root(delta), AKIS_NULL_IS_STORED);
        assert_string_equal(akis_doc_text(again).data, akis_doc_text(merged).data);

        yyjson_mut_doc *pool = yyjson_mut_doc_new(nullptr);
        assert_true(
            yyjson_mut_equals(yyjson_merge_patch(pool, akis_doc_root(base), akis_doc_root(delta)),
                              yyjson_val_mut_copy(pool, akis_doc_root(merged))));
        yyjson_mut_doc_free(pool);
        akis_doc_unref(base);
        akis_doc_unref(delta);
        akis_doc_unref(merged);
        akis_doc_unref(again);
    }
}

/* With strings that look like structure, and escapes at every place in a block. */
static void put_tricky(aw_buf *out, uint64_t *seed, int levels)
{
    static const char bytes[] = "\\\\\"[]{},: a\n";
    char text[40];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = bytes[next_random(seed, sizeof bytes - 1)];
    uint32_t kind = next_random(seed, levels ? 6 : 2);
    if (kind == 0) {
        akis_put_int(out, nullptr, next_random(seed, 1000));
    } else if (kind == 1) {
        akis_put_str(out, nullptr, (aw_str){text, next_random(seed, sizeof text)});
    } else {
        (kind % 2 ? akis_begin_object : akis_begin_array)(out, nullptr);
        for (uint32_t left = next_random(seed, 5); left > 0; left--) {
            if (kind % 2)
                akis_put_name(out, (aw_str){text, left * 7});
            put_tricky(out, seed, levels - 1);
        }
        (kind % 2 ? akis_end_object : akis_end_array)(out);
    }
}

static void a_span_ends_where_the_parser_says()
{
    uint64_t seed = 7;
    for (int round = 0; round < 3000; round++) {
        aw_buf out = {};
        akis_begin_array(&out, nullptr);
        put_tricky(&out, &seed, 4);
        size_t size = out.size - 1;
        put_tricky(&out, &seed, 2);
        akis_end_array(&out);
        aw_str rest = akis_span_enter(aw_buf_str(&out));
        assert_int_equal(akis_span_count_items(aw_buf_str(&out)), 2);

        for (int64_t levels = 0; levels <= 4; levels++) {
            akis_doc *doc = nullptr;
            bool fits = akis_doc_parse((aw_str){rest.data, size}, levels, &doc, nullptr) == AW_OK;
            assert_int_equal(akis_span_within(rest, levels).size, fits ? size : 0);
            akis_doc_unref(doc);
        }

        /* The sanitizer watches the end of text that is cut short. */
        akis_doc *cut = akis_doc_of((aw_str){rest.data, next_random(&seed, (uint32_t)size)});
        akis_doc *whole = akis_doc_of((aw_str){rest.data, size});
        akis_doc_unref(akis_merge_docs(cut, whole, AKIS_NULL_IS_STORED));
        akis_doc_unref(akis_merge_docs(whole, cut, AKIS_NULL_IS_STORED));
        akis_doc_unref(cut);
        akis_doc_unref(whole);
        aw_buf_free(&out);
    }
}

static void any_bytes_are_written_as_valid_json()
{
    static const char bytes[] =
        "\0\n\"\\a:[{\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5";
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        char text[40];
        for (size_t i = 0, at = next_random(&seed, sizeof text); i < sizeof text; i++)
            text[i] = (char)(i - at < 6 ? bytes[next_random(&seed, sizeof bytes - 1)] : 'x');
        aw_str given = {text, next_random(&seed, sizeof text + 1)};
        aw_buf out = {};
        akis_put_str(&out, nullptr, given);
        akis_doc *doc = akis_doc_take(&out);
        assert_true(yyjson_is_str(akis_doc_root(doc)));

        /* yyjson writes a string only if it is valid, and then nothing may have been replaced. */
        yyjson_mut_doc *pool = yyjson_mut_doc_new(nullptr);
        char *valid =
            yyjson_mut_val_write(yyjson_mut_strn(pool, given.data, given.size), 0, nullptr);
        assert_int_equal(valid != nullptr, aw_str_equal(akis_value_str(akis_doc_root(doc)), given));
        free(valid);
        yyjson_mut_doc_free(pool);
        akis_doc_unref(doc);
    }
}

RUN_TESTS(TEST(merging_follows_the_table), TEST(merging_agrees_with_merge_patch),
          TEST(a_span_ends_where_the_parser_says), TEST(any_bytes_are_written_as_valid_json))
