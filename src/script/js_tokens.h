/* Just enough of JavaScript's lexical grammar to find the statements at the top of a module. */
#pragma once

#include <aw/memory.h>

typedef struct js_token {
    enum { JS_TOKEN_END, JS_TOKEN_WORD, JS_TOKEN_STRING, JS_TOKEN_MARK, JS_TOKEN_OTHER } kind;
    aw_str text;
    size_t depth; /* Brackets around it. A bracket does not count itself. */
} js_token;

/* A heap array that ends in JS_TOKEN_END. `source` ends in a NUL, and QuickJS has accepted it. */
js_token *akis_js_tokenize(aw_str source);

static inline bool akis_js_token_is(const js_token *token, const char *text)
{
    return aw_str_equal(token->text, aw_str_of(text));
}

/* Whether it is one of the space-separated `words`. */
bool akis_js_token_among(const js_token *token, const char *words);
