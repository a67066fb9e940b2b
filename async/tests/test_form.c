#include "harness.h"

static void urlencoding_spares_only_letters_digits_and_four_marks()
{
    const aw_form_field fields[] = {
        {AW_STR("a b"), AW_STR("*-._~!+&=%")},
        {AW_STR("ı"), AW_STR("\n\0")},
        {AW_STR("empty")},
        {AW_STR("file"), AW_STR("bytes"), AW_STR("a.txt")},
    };
    aw_buf out = {};
    aw_form_urlencode(&out, (aw_form){fields, AW_COUNT(fields)});
    assert_string_equal(out.data, "a+b=*-._%7E%21%2B%26%3D%25&%C4%B1=%0A%00&empty=&file=a.txt");
    aw_buf_free(&out);
}

static void a_multipart_field_cannot_break_out_of_its_part()
{
    const struct {
        aw_form_field field;
        const char *part;
    } cases[] = {
        {{AW_STR("a")}, "name=\"a\"\r\n\r\n"},
        {{AW_STR("q\"\n"), AW_STR("1\r2\n3\r\n")}, "name=\"q%22%0D%0A\"\r\n\r\n1\r\n2\r\n3\r\n"},
        {{AW_STR("f"), AW_STR("1\n"), AW_STR("\"\n"), AW_STR("text/csv")},
         "name=\"f\"; filename=\"%22%0A\"\r\nContent-Type: text/csv\r\n\r\n1\n"},
        {{AW_STR("f"), AW_STR("x"), AW_STR(""), AW_STR("a\r\nB: c")},
         "name=\"f\"; filename=\"\"\r\nContent-Type: application/octet-stream\r\n\r\nx"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_buf out = {};
        aw_form_type type = aw_form_multipart(&out, (aw_form){&cases[i].field, 1});
        assert_contains(type.text, "multipart/form-data; boundary=");
        const char *boundary = strchr(type.text, '=') + 1;
        char *whole = aw_format("--%s\r\nContent-Disposition: form-data; %s\r\n--%s--\r\n",
                                boundary, cases[i].part, boundary);
        assert_string_equal(out.data, whole);
        assert_string_not_equal(aw_form_multipart(&out, (aw_form){}).text, type.text);
        free(whole);
        aw_buf_free(&out);
    }
}

RUN_TESTS(TEST(urlencoding_spares_only_letters_digits_and_four_marks),
          TEST(a_multipart_field_cannot_break_out_of_its_part))
