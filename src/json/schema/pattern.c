#include "json/schema/pattern.h"

#include "base/aside.h"
#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_BACKTRACKING_KIB = 128 * 1024 };

/* What \s and \S stand for, as the insides of a class. */
#define SPACES "\\t-\\r \\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000\\ufeff"
#define NOT_SPACES                                                                                 \
    "\\x00-\\x08\\x0e-\\x1f!-\\x9f\\xa1-\\u167f\\u1681-\\u1fff\\u200b-\\u2027\\u202a-\\u202e"      \
    "\\u2030-\\u205e\\u2060-\\u2fff\\u3001-\\ufefe\\uff00-\\u{10ffff}"

/* PCRE2 knows only the short name of each general category, which here follows the long one. */
static const char categories[] =
    "Letter L Cased_Letter L& LC L& Uppercase_Letter Lu Lowercase_Letter Ll Titlecase_Letter Lt "
    "Modifier_Letter Lm Other_Letter Lo Mark M Combining_Mark M Nonspacing_Mark Mn Spacing_Mark Mc "
    "Enclosing_Mark Me Number N Decimal_Number Nd digit Nd Letter_Number Nl Other_Number No "
    "Punctuation P punct P Connector_Punctuation Pc Dash_Punctuation Pd Open_Punctuation Ps "
    "Close_Punctuation Pe Initial_Punctuation Pi Final_Punctuation Pf Other_Punctuation Po "
    "Symbol S Math_Symbol Sm Currency_Symbol Sc Modifier_Symbol Sk Other_Symbol So Separator Z "
    "Space_Separator Zs Line_Separator Zl Paragraph_Separator Zp Other C Control Cc cntrl Cc "
    "Format Cf Surrogate Cs Private_Use Co Unassigned Cn";

/* Rewrites what PCRE2 would read otherwise than ECMA-262 does. */
typedef struct {
    const char *at, *end; /* A NUL follows the end. */
    bool in_class;
    aw_buf out;
} translator;

static bool is_class_escape(const char *at)
{
    return at[0] == '\\' && at[1] && strchr("dDwWsSpP", at[1]);
}

static bool skip(translator *t, const char *text)
{
    bool found = strncmp(t->at, text, strlen(text)) == 0;
    t->at += found ? strlen(text) : 0;
    return found;
}

static void translate_property(translator *t, char letter)
{
    if (!skip(t, "General_Category="))
        skip(t, "gc=");
    aw_str name = {t->at, strcspn(t->at, "}")};
    t->at += name.size;
    int index = akis_word_index(categories, name);
    if (index >= 0 && index % 2 == 0)
        name = akis_word_at(categories, (size_t)index + 1);
    aw_buf_printf(&t->out, "\\p{%s%.*s%s", letter == 'P' ? "^" : "", AW_STR_ARG(name),
                  skip(t, "}") ? "}" : "");
}

/* The value of a \uXXXX at `at`, or 0. */
static unsigned long code_unit(const char *at)
{
    char digits[5] = {};
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    return strtoul(memcpy(digits, at + 2, 4), nullptr, 16);
}

static bool translate_surrogate_pair(translator *t)
{
    unsigned long high = code_unit(t->at) - 0xd800;
    unsigned long low = high < 0x400 ? code_unit(t->at + 6) - 0xdc00 : 0x400;
    if (low >= 0x400)
        return false;
    aw_buf_printf(&t->out, "\\u{%lx}", 0x10000 + (high << 10 | low));
    t->at += 12;
    return true;
}

static int translate_escape(translator *t, aw_error *err)
{
    if (translate_surrogate_pair(t))
        return AW_OK;
    if (t->at + 1 == t->end)
        return aw_fail(err, AW_INVALID, "it ends in a backslash");
    bool is_class = is_class_escape(t->at);
    char letter = t->at[1], lower = aw_lower(letter);
    t->at += 2;
    if (lower == 's')
        aw_buf_printf(&t->out, t->in_class ? "%s" : "[%s]", letter == 's' ? SPACES : NOT_SPACES);
    else if (letter == 'v')
        aw_buf_add(&t->out, AW_STR("\\x0b"));
    else if (lower == 'p' && skip(t, "{"))
        translate_property(t, letter);
    else if (lower >= 'a' && lower <= 'z' && !strchr("bBcdDfknrtuwWx", letter))
        return aw_fail(err, AW_INVALID, "ECMA-262 has no \\%c", letter);
    else
        aw_buf_add(&t->out, (aw_str){t->at - 2, 2});

    /* As in [\w-.], where the hyphen makes no range. */
    if (is_class && t->in_class && skip(t, "-"))
        aw_buf_add(&t->out, AW_STR("\\-"));
    return AW_OK;
}

static int translate_plain(translator *t, aw_error *err)
{
    char c = *t->at++;
    if (t->in_class) {
        /* PCRE2 has [:alpha:], [.a.] and [=a=]. */
        if (c == '[' || c == ':' || c == '.' || c == '=' || (c == '-' && is_class_escape(t->at)))
            aw_buf_add_char(&t->out, '\\');
        t->in_class = c != ']';
    } else if (c == '.') {
        aw_buf_add(&t->out, AW_STR("[^\\n\\r\\u2028\\u2029]"));
        return AW_OK;
    } else if (c == '(' && (*t->at == '*' || (*t->at == '?' && !strchr(":=!<", t->at[1])))) {
        return aw_fail(err, AW_INVALID, "ECMA-262 has no group that begins with (%.2s", t->at);
    } else {
        t->in_class = c == '[';
    }
    aw_buf_add_char(&t->out, c);
    return AW_OK;
}

static int compile(aw_str translated, akis_pattern **pattern, aw_error *err)
{
    pcre2_compile_context *context = pcre2_compile_context_create(nullptr);
    if (!context)
        aw_panic("out of memory while compiling a pattern");
    pcre2_set_compile_extra_options(context,
                                    PCRE2_EXTRA_ALT_BSUX | PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    int fault;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)translated.data, translated.size,
                                     PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                                         PCRE2_MATCH_UNSET_BACKREF | PCRE2_AUTO_CALLOUT,
                                     &fault, &(PCRE2_SIZE){}, context);
    pcre2_compile_context_free(context);
    if (!code) {
        PCRE2_UCHAR cause[160];
        pcre2_get_error_message(fault, cause, sizeof cause);
        return aw_fail(err, AW_INVALID, "%s", (const char *)cause);
    }
    *pattern = (akis_pattern *)code;
    return AW_OK;
}

int akis_pattern_compile(aw_str source, akis_pattern **pattern, aw_error *err)
{
    char *copy = aw_str_dup(source);
    translator t = {.at = copy, .end = copy + source.size};
    int rc = AW_OK;
    while (rc == AW_OK && t.at < t.end)
        rc = *t.at == '\\' ? translate_escape(&t, err) : translate_plain(&t, err);
    rc = rc ?: compile(aw_buf_str(&t.out), pattern, err);
    aw_buf_free(&t.out);
    free(copy);
    return rc;
}

void akis_pattern_free(akis_pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

struct akis_matcher {
    akis_budget *budget;
    pcre2_match_context *context;
    pcre2_match_data *data;
};

/* Called before each item of the pattern. PCRE2's own limit would not do: it starts anew at each
 * place in the text, and counts a run over the whole text as one step. Any item may be such a run.
 */
static int charge(pcre2_callout_block *block, void *budget)
{
    /* A longer text is off the loop, where a higher price would only buy looks at the clock. */
    size_t bytes =
        block->subject_length < AKIS_LARGE_BYTES ? block->subject_length : AKIS_LARGE_BYTES;
    return akis_budget_spend(budget, 1 + bytes / 64) ? 0 : PCRE2_ERROR_CALLOUT;
}

akis_matcher *akis_matcher_new(akis_budget *budget)
{
    akis_matcher *matcher = aw_alloc(sizeof *matcher);
    *matcher = (akis_matcher){budget, pcre2_match_context_create(nullptr),
                              pcre2_match_data_create(1, nullptr)};
    if (!matcher->context || !matcher->data)
        aw_panic("out of memory while matching a pattern");
    pcre2_set_callout(matcher->context, charge, budget);
    pcre2_set_match_limit(matcher->context, UINT32_MAX);
    pcre2_set_heap_limit(matcher->context, MAX_BACKTRACKING_KIB);
    return matcher;
}

void akis_matcher_free(akis_matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_match_context_free(matcher->context);
    pcre2_match_data_free(matcher->data);
    free(matcher);
}

bool akis_matcher_finds(akis_matcher *matcher, const akis_pattern *pattern, aw_str text)
{
    if (!akis_budget_spend(matcher->budget, akis_steps_over(text.size)))
        return false;
    int rc = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.data, text.size, 0,
                         PCRE2_NO_UTF_CHECK, matcher->data, matcher->context);
    if (rc < 0 && rc != PCRE2_ERROR_NOMATCH)
        akis_budget_exhaust(matcher->budget, "the pattern needs too much memory");
    return rc >= 0;
}
