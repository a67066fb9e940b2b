#include "script/js_tokens.h"

/* What stands in `open` for the "${" of a template, and for the "(" after `if` and its like. */
enum { TEMPLATE = '`', CONDITION = '?' };

typedef struct {
    const char *at, *end;
    aw_buf open;       /* The brackets that are open, innermost last. */
    bool value_before; /* So a slash divides, and does not begin a regular expression. */
    js_token *tokens;
    size_t count;
} lexer;

bool akis_js_token_among(const js_token *token, const char *words)
{
    aw_str rest = aw_str_of(words), word;
    while (aw_str_next(&rest, ' ', &word)) {
        if (aw_str_equal(word, token->text))
            return true;
    }
    return false;
}

static bool in_word(char c)
{
    char lower = aw_lower(c);
    return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
           (unsigned char)c > 0x7f;
}

static void skip_blanks(lexer *l)
{
    while (l->at < l->end) {
        if (strchr(" \t\r\n\v\f", *l->at)) {
            l->at++;
        } else if (strncmp(l->at, "\xc2\xa0", 2) == 0) { /* A no-break space, as pasted. */
            l->at += 2;
        } else if (strncmp(l->at, "//", 2) == 0) {
            l->at += strcspn(l->at, "\r\n");
        } else if (strncmp(l->at, "/*", 2) == 0) {
            const char *close = strstr(l->at + 2, "*/");
            l->at = close ? close + 2 : l->end;
        } else {
            return;
        }
    }
}

/* Moves past the next of `stops` that is not escaped, and returns it. */
static char skip_to(lexer *l, const char *stops)
{
    while (l->at < l->end) {
        char c = *l->at++;
        if (c == '\\' && l->at < l->end)
            l->at++;
        else if (c && strchr(stops, c))
            return c;
    }
    return '\0';
}

static void skip_template_text(lexer *l)
{
    char stop;
    while ((stop = skip_to(l, "`$")) == '$' && *l->at != '{')
        continue;
    l->value_before = stop != '$';
    if (stop == '$') {
        l->at++;
        aw_buf_add_char(&l->open, TEMPLATE);
    }
}

static void skip_regular_expression(lexer *l)
{
    while (skip_to(l, "/[\n") == '[')
        skip_to(l, "]\n");
    l->value_before = true;
}

/* Whether the token `back` places from the end is a keyword of `words`, and not a property. */
static bool keyword_before(const lexer *l, size_t back, const char *words)
{
    return l->count >= back && akis_js_token_among(&l->tokens[l->count - back], words) &&
           !(l->count > back && akis_js_token_is(&l->tokens[l->count - back - 1], "."));
}

static void scan_mark(lexer *l, js_token *token, char c)
{
    token->kind = JS_TOKEN_MARK;
    bool value_before = l->value_before;
    l->value_before = false;
    if (strchr("([{", c)) {
        bool condition = c == '(' && keyword_before(l, 2, "if while for");
        aw_buf_add_char(&l->open, (char)(condition ? CONDITION : c));
    } else if (strchr(")]}", c) && l->open.size) {
        char opener = l->open.data[l->open.size - 1];
        aw_buf_truncate(&l->open, l->open.size - 1);
        token->depth = l->open.size;
        l->value_before = opener == '(' || opener == '[';
        if (opener == TEMPLATE)
            skip_template_text(l);
    } else if ((c == '+' || c == '-') && *l->at == c) {
        l->at++;
        l->value_before = value_before;
    } else if (c == '.' && strncmp(l->at, "..", 2) == 0) {
        l->at += 2;
    }
}

static void scan(lexer *l, js_token *token)
{
    char c = *l->at++;
    token->kind = JS_TOKEN_OTHER;
    if (in_word(c)) {
        while (in_word(*l->at))
            l->at++;
        token->text.size = (size_t)(l->at - token->text.data);
        if (c < '0' || c > '9')
            token->kind = JS_TOKEN_WORD;
        l->value_before = !keyword_before(l, 1,
                                          "return typeof instanceof in of new delete void throw "
                                          "case default do else yield await");
    } else if (c == '"' || c == '\'') {
        token->kind = JS_TOKEN_STRING;
        skip_to(l, (char[]){c, '\0'});
        l->value_before = true;
    } else if (c == '`') {
        skip_template_text(l);
    } else if (c == '/' && !l->value_before) {
        skip_regular_expression(l);
    } else {
        scan_mark(l, token, c);
    }
    token->text.size = (size_t)(l->at - token->text.data);
}

js_token *akis_js_tokenize(aw_str source)
{
    lexer l = {.at = source.data, .end = source.data + source.size};
    for (skip_blanks(&l); l.at < l.end; skip_blanks(&l)) {
        js_token *token = AW_PUSH(l.tokens, l.count);
        *token = (js_token){.text.data = l.at, .depth = l.open.size};
        scan(&l, token);
    }
    *AW_PUSH(l.tokens, l.count) = (js_token){.kind = JS_TOKEN_END, .text.data = l.end};
    aw_buf_free(&l.open);
    return l.tokens;
}
