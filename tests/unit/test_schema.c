#include "harness.h"

#include "json/schema.h"

#include <glob.h>

static akis_doc *parse(const char *text)
{
    akis_doc *doc = nullptr;
    aw_error err;
    if (akis_doc_parse(aw_str_of(text), 512, &doc, &err) != AW_OK)
        fail_msg("%s: %.200s", err.message, text);
    return doc;
}

static void write_note(void *notes, bool is_fault, const char *path, const char *message)
{
    aw_buf_printf(notes, "%s%s: %s\n", is_fault ? "" : "warning ", path, message);
}

static akis_schema *compile(akis_value *source, aw_buf *notes)
{
    return akis_schema_compile(source,
                               &(akis_schema_reader){"x-secret", write_note, notes, nullptr});
}

/* All that is said of the schema and of the data, a line for each; "" if both are fine. */
static char *judge(const char *schema_text, const char *data_text, const char *languages)
{
    aw_buf said = {};
    akis_doc *source = parse(schema_text), *data = parse(data_text);
    akis_schema *schema = compile(akis_doc_root(source), &said);
    akis_violations failures = {};
    bool fits = !schema || akis_schema_check(schema, data, &failures);
    assert_int_equal(fits, failures.count == 0);
    for (size_t i = 0; i < failures.count; i++)
        aw_buf_printf(&said, "%s %s: %s\n", failures.items[i].path, failures.items[i].keyword,
                      akis_translation(failures.items[i].translations, languages)
                          ?: failures.items[i].message);
    aw_buf_printf(&said, "%s", failures.has_more ? "and more\n" : "");
    akis_violations_free(&failures);
    akis_schema_free(schema);
    akis_doc_unref(source);
    akis_doc_unref(data);
    return said.data;
}

/* `expected` is a part of what is said, or null if nothing may be. In the JSON, ' stands for ". */
static void expect(const char *schema, const char *data, const char *expected)
{
    char *texts[] = {aw_strdup(schema), aw_strdup(data)};
    for (size_t i = 0; i < AW_COUNT(texts); i++) {
        for (char *at = texts[i]; *at; at++)
            *at = (char)(*at == '\'' ? '"' : *at);
    }
    char *said = judge(texts[0], texts[1], "de, tr-TR;q=0.8");
    if (expected ? !strstr(said, expected) : *said != '\0')
        fail_msg("%.300s on %.100s: %.2000s", schema, data, *said ? said : "fits");
    free(said);
    free(texts[0]);
    free(texts[1]);
}

typedef struct {
    const char *schema, *data, *expected;
} example;

#define EXPECT_ALL(examples)                                                                       \
    for (size_t i = 0; i < AW_COUNT(examples); i++)                                                \
    expect((examples)[i].schema, (examples)[i].data, (examples)[i].expected)

/* The groups of the official suite that refer to a document which is not part of their schema. */
static const char *const remote_groups[] = {
    "validate definition against metaschema", /* The 2020-12 metaschema, for these two. */
    "remote ref, containing refs itself",
    "strict-tree schema, guards against misspelled properties",   /* tree.json */
    "tests for implementation dynamic anchor and reference link", /* extendible-dynamic-ref.json */
    "$ref and $dynamicAnchor are independent of order - $defs first",
    "$ref and $dynamicAnchor are independent of order - $ref first",
    "$ref to $dynamicRef finds detached $dynamicAnchor", /* detached-dynamicref.json */
};

typedef struct {
    size_t passed, failed, left_out, remote_groups;
} tally;

static void run_group(const char *file, akis_value *group, tally *t)
{
    const char *name = akis_get_string(group, "description");
    bool remote = false;
    for (size_t i = 0; i < AW_COUNT(remote_groups); i++)
        remote |= aw_str_is(aw_str_of(name), remote_groups[i]);
    aw_buf notes = {};
    akis_schema *schema = compile(akis_get(group, "schema"), &notes);
    if (remote) {
        assert_null(schema);
        assert_contains(aw_buf_str(&notes).data, "remote references are not supported");
        t->remote_groups++;
        t->left_out += yyjson_arr_size(akis_get(group, "tests"));
    } else if (!schema) {
        fail_msg("%s: %s: %s", file, name, notes.data);
    }
    AKIS_JSON_EACH_ITEM(test, schema ? akis_get(group, "tests") : nullptr) {
        akis_doc *data = akis_doc_of_value(akis_get(test, "data"));
        akis_violations failures = {};
        bool fits = akis_schema_check(schema, data, &failures);
        bool right = fits == akis_get_bool(test, "valid") && fits == (failures.count == 0);
        if (!right)
            print_error("%s: %s: %s\n", file, name, akis_get_string(test, "description"));
        ++*(right ? &t->passed : &t->failed);
        akis_violations_free(&failures);
        akis_doc_unref(data);
    }
    akis_schema_free(schema);
    aw_buf_free(&notes);
}

static glob_t suite;

static void run_suite()
{
    tally t = {};
    for (size_t i = 0; i < suite.gl_pathc; i++) {
        aw_buf text = {};
        assert_ok(aw_file_read_blocking(suite.gl_pathv[i], 1 << 20, &text, nullptr));
        akis_doc *groups = parse(text.data);
        AKIS_JSON_EACH_ITEM(group, akis_doc_root(groups)) {
            run_group(suite.gl_pathv[i], group, &t);
        }
        akis_doc_unref(groups);
        aw_buf_free(&text);
    }
    print_message("%zu cases pass; %zu need a remote document\n", t.passed, t.left_out);
    assert_int_equal(t.failed, 0);
    assert_int_equal(t.remote_groups, AW_COUNT(remote_groups));
}

static void the_official_suite_passes(void **)
{
    if (glob(AKIS_ROOT "/../shared/json-schema-tests/{.,format}/*.json", GLOB_BRACE, nullptr,
             &suite))
        skip();
    run_on_loop(&(void *){&(struct test_body){.run = run_suite}});
    globfree(&suite);
}

static void numbers_are_exact()
{
    static const example examples[] = {
        {"{'maximum':9007199254740992}", "9007199254740993", "at most 9007199254740992"},
        {"{'exclusiveMinimum':0.1}", "0.10000000000000000000000001", nullptr},
        {"{'exclusiveMinimum':0.1}", "100e-3", "more than"},
        {"{'minimum':-1.5}", "-1.50001", "at least"},
        {"{'minimum':0}", "-0.0", nullptr},
        {"{'minimum':0}", "-1e-99999999999999999999999", "at least"},
        {"{'maximum':1e400}", "1e99999999999999999999999", "at most"},
        {"{'multipleOf':0.01}", "19.99", nullptr},
        {"{'multipleOf':0.01}", "19.991", "a multiple of 0.01"},
        {"{'multipleOf':1024}", "1e999999999999", nullptr},
        {"{'multipleOf':3}", "1e999999999999", "a multiple"},
        {"{'multipleOf':7}", "864197523086419752308641975230864197523", nullptr},
        {"{'type':'integer'}", "1.2345e4", nullptr},
        {"{'type':'integer'}", "1.00000000000000000001", "not a fraction"},
        {"{'enum':[100,{'a':[0.5],'b':0}]}", "{'b':-0,'a':[5E-1]}", nullptr},
        {"{'uniqueItems':true}", "[9007199254740992,9007199254740993]", nullptr},
        {"{'uniqueItems':true}", "[1e99999999999999999998,1e99999999999999999999]", nullptr},
        {"{'uniqueItems':true}", "[10,'10',[10],1.0e1]", "0 and 3 are equal"},
    };
    EXPECT_ALL(examples);
}

static void patterns_are_those_of_ecma_262()
{
    static const struct {
        const char *pattern, *matched, *unmatched;
    } cases[] = {
        {"^abc$", "abc", "abc\\n"},
        {"^\\\\d\\\\w$", "1a", "١é"},
        {"^.$", "😀", "\\u2028"},
        {"^\\\\s[\\\\s]$", "\\ufeff\\u00a0", "\\u0085 "},
        {"^\\\\S[\\\\S]$", "\\u0085😀", "a\\u3000"},
        {"^\\\\v$", "\\u000b", "\\n"},
        {"^\\\\u00e7\\\\u{1F600}\\\\uD83D\\\\uDE00$", "ç😀😀", "ç😀"},
        {"^[\\\\w-.]+$", "a-b.c", "a,b"},
        {"^[[:a]+$", "[:a", "b"},
        {"^[^]$|[]", "\\n", "ab"},
        {"^\\\\p{Uppercase_Letter}\\\\P{gc=Nd}\\\\p{Script=Greek}$", "İxλ", "İ1λ"},
        {"^(?:(a)|b)\\\\1(?<n>c)\\\\k<n>$", "bcc", "acc"},
        {"^a\\\\0b$", "a\\u0000b", "a"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        char *schema = aw_format("{'items':{'pattern':'%s'}}", cases[i].pattern);
        char *matched = aw_format("['%s']", cases[i].matched);
        char *unmatched = aw_format("['%s']", cases[i].unmatched);
        expect(schema, matched, nullptr);
        expect(schema, unmatched, "0 pattern: must match");
        free(schema);
        free(matched);
        free(unmatched);
    }
}

static void formats_beyond_the_suite_are_checked()
{
    static const example examples[] = {
        {"{'format':'hostname'}", "'a-1.example'", nullptr},
        {"{'format':'hostname'}", "'a-.example'", "a host name"},
        {"{'format':'uri-reference'}", "'../a?b#c'", nullptr},
        {"{'format':'uri-reference'}", "'/ç'", "a URI reference"},
        {"{'format':'iri'}", "'https://örnek.example/ç'", nullptr},
        {"{'format':'iri-reference'}", "'/ç ç'", "an IRI reference"},
        {"{'format':'json-pointer'}", "'/a~1b'", nullptr},
        {"{'format':'json-pointer'}", "'/a~'", "a JSON pointer"},
        {"{'format':'relative-json-pointer'}", "'10#'", nullptr},
        {"{'format':'relative-json-pointer'}", "'01/a'", "a relative JSON pointer"},
    };
    EXPECT_ALL(examples);
}

static void a_wrong_schema_is_refused_with_the_path()
{
    static const example examples[] = {
        {"{'properties':{'a':{'type':'text'},'b':7}}", "0",
         "properties.a.type: must be one or more of: null boolean object array string integer "
         "number\nproperties.b: must be a schema"},
        {"{'allOf':[{},{'minLength':-1}]}", "0", "allOf[1].minLength: must be a whole number"},
        {"{'required':true}", "0", "required: must be an array"},
        {"{'items':[{}]}", "0", "write prefixItems"},
        {"{'multipleOf':0}", "0", "multipleOf: must be above 0"},
        {"{'minimum':1e9999999999999999}", "0", "minimum: must have an exponent"},
        {"{'pattern':'('}", "0", "pattern: cannot be used as a regular expression"},
        {"{'pattern':'\\\\Aa'}", "0", "ECMA-262 has no \\A"},
        {"{'patternProperties':{'(*ANY)':{}}}", "0", "ECMA-262 has no group"},
        {"{'$ref':'#/$defs/a'}", "0", "$ref: \"#/$defs/a\" leads to nothing"},
        {"{'$ref':'other.json'}", "0", "remote references are not supported"},
        {"{'anyOf':[{'$ref':'#'}]}", "0", "refers to itself"},
        {"{'$defs':{'a':{'$id':'x'},'b':{'$id':'./y/../x'}}}", "0", "$defs.b.$id: another part"},
        {"{'dependencies':{'a':['b']}}", "0", "older draft"},
        {"{'format':'regex'}", "0", "\"regex\" is not supported"},
        {"{'items':{'x-secret':{}}}", "0", "items.x-secret: \"x-secret\" is not supported"},
        {"{'properties':{'x-secret':{}},'x-other':1,'minimum':null}", "0", nullptr},
        {"{'format':'phone'}", "'x'", "warning format: \"phone\" is not a standard format"},
        {"{'maxlength':1}", "0", "did you mean \"maxLength\"?"},
    };
    EXPECT_ALL(examples);
}

static void failures_name_the_place_and_the_rule()
{
    static const example examples[] = {
        {"{'required':['q'],'properties':{'a':{'items':{'minimum':1}}},'additionalProperties':"
         "false}",
         "{'a':[1,0],'z':1}",
         "root required: q is required\na.1 minimum: must be at least 1\n"
         "z additionalProperties: is not allowed\n"},
        {"{'anyOf':[{'type':'null'},{'maxLength':1}]}", "'ab'",
         "root anyOf: must fit one of the 2 alternatives\nroot type: must be null, not a string\n"
         "root maxLength: must have at most 1 character\n"},
        {"{'propertyNames':{'maxLength':1}}", "{'ab':1}", "ab maxLength: its name must have"},
        {"{'dependentRequired':{'a':['b']}}", "{'a':1}", "b is required along with a"},
        {"{'minimum':1,'x-errorMessages':{'minimum':{'en':'low','tr':'az'}}}", "0", ": az\n"},
        {"{'minimum':1,'x-errorMessages':{'minimum':{'fr':'bas','en-US':'low'}}}", "0", ": low\n"},
        {"{'required':['a'],'properties':{'a':{'x-errorMessages':{'required':'give a'}}}}", "{}",
         "root required: give a\n"},
    };
    EXPECT_ALL(examples);
}

static char *repeat(const char *first, const char *open, size_t count, const char *middle,
                    const char *close)
{
    aw_buf text = {};
    aw_buf_printf(&text, "%s", first);
    for (size_t i = 0; i < count; i++)
        aw_buf_printf(&text, open, i);
    aw_buf_printf(&text, "%s", middle);
    for (size_t i = 0; i < count; i++)
        aw_buf_printf(&text, "%s", close);
    return text.data;
}

static void long_lists_are_checked_within_the_budget()
{
    char *items = repeat("[", "{'n':%zu},", 20000, "{'n':1.9e4}]", "");
    char *schema = aw_format("{'items':{'enum':%s},'uniqueItems':true}", items);
    expect(schema, items, "root uniqueItems: must have no item twice, but 19000 and 20000 are");
    expect("{'items':false}", items, "99 items: is not allowed\nand more\n");
    free(items);
    free(schema);
}

static void the_deepest_data_fits_the_stack()
{
    char *data = repeat("", "{'a':", 255, "[1]", "}");
    char *deep = repeat("", "{'additionalProperties':", 255, "{'maxItems':0}", "}");
    expect(deep, data, "a.a maxItems");
    expect("{'$ref':'#/$defs/n','$defs':{'n':{'anyOf':[{'type':'array'},"
           "{'properties':{'a':{'$ref':'#'}},'unevaluatedProperties':false}]}}}",
           data, nullptr);

    /* Large data has more time, so even under a sanitizer the stack ends first. */
    char *large = repeat("'", "0123456789abcdef", 250'000, "'", "");
    expect("{'$dynamicAnchor':'a','$dynamicRef':'#a'}", large, "lead too deep");
    free(large);
    free(data);
    free(deep);
}

static int count_turns(void *turns)
{
    while (aw_sleep(1) == AW_OK)
        ++*(int *)turns;
    return AW_OK;
}

static void expect_given_up(const char *schema, const char *data)
{
    int turns = 0;
    aw_scope *scope = aw_scope_new();
    assert_ok(aw_spawn(scope, "bystander", count_turns, &turns));
    expect(schema, data, "it takes too long");
    assert_true(turns > 0);
    aw_scope_cancel(scope);
    aw_scope_close(scope);
}

static void endless_work_leaves_the_loop_and_is_given_up()
{
    char *text = repeat("'", "a", 60000, "!'", "");
    expect_given_up("{'not':{'pattern':'^(a+)+$'}}", "'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!'");
    expect_given_up("{'pattern':'a*a*[bc]'}", text);
    free(text);

    aw_buf schema = {};
    aw_buf_printf(&schema, "{'$ref':'#/$defs/0','$defs':{'60':false");
    for (int i = 0; i < 60; i++)
        aw_buf_printf(&schema, ",'%d':{'anyOf':[{'$ref':'#/$defs/%d'},{'$ref':'#/$defs/%d'}]}", i,
                      i + 1, i + 1);
    aw_buf_printf(&schema, "}}");
    expect_given_up(schema.data, "1");
    aw_buf_free(&schema);
}

RUN_TESTS(cmocka_unit_test(the_official_suite_passes), TEST(numbers_are_exact),
          TEST(patterns_are_those_of_ecma_262), TEST(formats_beyond_the_suite_are_checked),
          TEST(a_wrong_schema_is_refused_with_the_path), TEST(failures_name_the_place_and_the_rule),
          TEST(long_lists_are_checked_within_the_budget), TEST(the_deepest_data_fits_the_stack),
          TEST(endless_work_leaves_the_loop_and_is_given_up))
