#include "script/js_module.h"

#include "script/js_tokens.h"
#include "json/write.h"

#include <aw/map.h>

typedef struct {
    js_module *module;
    const js_token *at;
    const char *copied; /* The source before this has been dealt with. */
    aw_buf body;
    aw_buf imported, binders;
    aw_map variables; /* Declared at the top with `let` or `var`. */
} rewriter;

static bool accept(rewriter *r, const char *text)
{
    bool found = akis_js_token_is(r->at, text);
    r->at += found;
    return found;
}

/* Takes an identifier, or a string without its quotes. */
static const char *take_name(rewriter *r)
{
    aw_str text = r->at->text;
    if (r->at->kind == JS_TOKEN_STRING && text.size >= 2)
        text = (aw_str){text.data + 1, text.size - 2};
    r->at += r->at->kind != JS_TOKEN_END;
    return aw_arena_dup(&r->module->arena, text);
}

/* Puts `text` in the place of the tokens from `first` up to the current one. */
static void replace(rewriter *r, const js_token *first, const char *text)
{
    const char *end = r->at[-1].text.data + r->at[-1].text.size;
    aw_buf_add(&r->body, (aw_str){r->copied, (size_t)(first->text.data - r->copied)});
    aw_buf_add(&r->body, aw_str_of(text));
    for (const char *c = first->text.data; c < end; c++) {
        if (*c == '\n')
            aw_buf_add_char(&r->body, '\n');
    }
    r->copied = end;
}

static void add_import(rewriter *r, const char *name, const char *expression)
{
    aw_buf_printf(&r->imported, "let %s;", name);
    aw_buf_printf(&r->binders, "()=>%s=%s,", name, expression);
}

static void add_export(rewriter *r, const char *name, const char *expression)
{
    *AW_PUSH(r->module->exports, r->module->export_count) = (js_export){name, expression, false};
}

/* An expression for `name` (or, if null, everything) of the module that is about to be named. */
static const char *imported(rewriter *r, const char *name)
{
    js_module *module = r->module;
    if (!name)
        return aw_arena_printf(&module->arena, "$akis_imported[%zu]", module->import_count);
    *AW_PUSH(module->bindings, module->binding_count) = (js_binding){name, module->import_count};
    aw_buf quoted = {};
    akis_put_string(&quoted, nullptr, name);
    const char *expression =
        aw_arena_printf(&module->arena, "%s[%s]", imported(r, nullptr), quoted.data);
    aw_buf_free(&quoted);
    return expression;
}

static void take_specifier(rewriter *r, bool exports_all)
{
    accept(r, "from");
    const char *specifier = take_name(r);
    *AW_PUSH(r->module->imports, r->module->import_count) =
        (js_import){.specifier = specifier, .exports_all = exports_all};
}

/* Takes the next `name` or `name as alias` of a list in braces. */
static bool take_pair(rewriter *r, const char **name, const char **alias)
{
    accept(r, ",");
    if (accept(r, "}") || r->at->kind == JS_TOKEN_END)
        return false;
    *name = take_name(r);
    *alias = accept(r, "as") ? take_name(r) : *name;
    return true;
}

static void rewrite_import(rewriter *r)
{
    const js_token *first = r->at++;
    if (r->at->kind == JS_TOKEN_WORD) {
        add_import(r, take_name(r), imported(r, "default"));
        accept(r, ",");
    }
    if (accept(r, "*") && accept(r, "as")) {
        add_import(r, take_name(r), imported(r, nullptr));
    } else if (accept(r, "{")) {
        for (const char *name, *alias; take_pair(r, &name, &alias);)
            add_import(r, alias, imported(r, name));
    }
    take_specifier(r, false);
    replace(r, first, ";");
}

static void export_list(rewriter *r)
{
    const js_token *close = r->at;
    while (close->depth > 0)
        close++;
    bool from_module = close->kind != JS_TOKEN_END && akis_js_token_is(close + 1, "from") &&
                       close[2].kind == JS_TOKEN_STRING;
    for (const char *name, *alias; take_pair(r, &name, &alias);)
        add_export(r, alias, from_module ? imported(r, name) : name);
    if (from_module)
        take_specifier(r, false);
}

static const char *name_of(rewriter *r, const js_token *token)
{
    return aw_arena_dup(&r->module->arena, token->text);
}

typedef void declared_fn(rewriter *r, const js_token *name);

static void export_declared(rewriter *r, const js_token *name)
{
    add_export(r, name_of(r, name), name_of(r, name));
}

static void note_variable(rewriter *r, const js_token *name)
{
    aw_map_put(&r->variables, name->text, r);
}

/* Visits the names that a destructuring pattern binds, and returns its closing bracket. */
static const js_token *each_in_pattern(rewriter *r, const js_token *open, declared_fn *visit)
{
    const js_token *at = open + 1;
    for (; at->depth > 0; at++) {
        if (at->kind == JS_TOKEN_WORD && akis_js_token_among(at - 1, "{ [ , : ...") &&
            akis_js_token_among(at + 1, "} ] , ="))
            visit(r, at);
    }
    return at;
}

/* Visits the names in the declaration that begins at the current token. */
static void each_declared(rewriter *r, declared_fn *visit)
{
    for (const js_token *at = r->at; at->kind != JS_TOKEN_END; at++) {
        if (at != r->at && at->depth == 0 &&
            akis_js_token_among(at, "; export import const let var"))
            return;
        if (at != r->at && (at->depth > 0 || !akis_js_token_is(at, ",")))
            continue;
        if (at[1].kind == JS_TOKEN_WORD)
            visit(r, at + 1);
        else if (akis_js_token_among(at + 1, "{ ["))
            at = each_in_pattern(r, at + 1, visit) - 1;
    }
}

/* If a function or a class is declared at `at`: the place for its name. */
static const js_token *after_declaring(const js_token *at)
{
    at += akis_js_token_is(at, "async");
    if (!akis_js_token_among(at, "function class"))
        return nullptr;
    return at + (akis_js_token_is(at + 1, "*") ? 2 : 1);
}

/* Returns what is to stand in the place of the tokens that it takes. */
static const char *export_declaration(rewriter *r)
{
    const char *alias = accept(r, "default") ? "default" : nullptr;
    const js_token *name = after_declaring(r->at);
    if (name && name->kind == JS_TOKEN_WORD && !akis_js_token_is(name, "extends")) {
        add_export(r, alias ?: name_of(r, name), name_of(r, name));
        return ";";
    }
    if (!alias) {
        each_declared(r, export_declared);
        return ";";
    }
    add_export(r, alias, "$akis_default");
    if (!name)
        return ";const $akis_default=";
    const char *keywords = ";";
    for (; r->at < name; r->at++)
        keywords = aw_arena_printf(&r->module->arena, "%s%.*s ", keywords, AW_STR_ARG(r->at->text));
    return aw_arena_printf(&r->module->arena, "%s$akis_default", keywords);
}

static void rewrite_export(rewriter *r)
{
    const js_token *first = r->at++;
    const char *replacement = ";";
    if (accept(r, "{")) {
        export_list(r);
    } else if (accept(r, "*")) {
        bool named = accept(r, "as");
        if (named)
            add_export(r, take_name(r), imported(r, nullptr));
        take_specifier(r, !named);
    } else {
        replacement = export_declaration(r);
    }
    replace(r, first, replacement);
}

/* Exports are getters, because they are handed out before the module has run. Making them costs
 * more than most handlers do, so it is left out when one export is asked for. */
static void assemble(rewriter *r)
{
    aw_buf *code = &r->module->code;
    aw_buf_printf(code, "(function($akis_link,$akis_imported,$akis_wanted){'use strict';%s",
                  aw_buf_str(&r->imported).data);
    aw_buf_printf(code, "const $akis_exports=$akis_wanted>=0?null:{__proto__:null");
    for (size_t i = 0; i < r->module->export_count; i++) {
        js_export *export = &r->module->exports[i];
        aw_buf name = {};
        akis_put_string(&name, nullptr, export->name);
        aw_buf_printf(code, ",get%s(){return %s}", name.data, export->expression);
        aw_buf_free(&name);
        export->variable = aw_map_get(&r->variables, aw_str_of(export->expression)) != nullptr;
    }
    aw_buf_printf(code, "};$akis_link?.($akis_exports,[%s]);", aw_buf_str(&r->binders).data);
    aw_buf_add(code, aw_buf_str(&r->body));
    aw_buf_printf(code, "\n;switch($akis_wanted){");
    for (size_t i = 0; i < r->module->export_count; i++)
        aw_buf_printf(code, "case %zu:return %s;", i, r->module->exports[i].expression);
    aw_buf_printf(code, "}return $akis_exports})");
}

void akis_js_module_rewrite(js_module *module, const char *path, aw_str source)
{
    if (strncmp(source.data, "#!", 2) == 0) {
        size_t line = strcspn(source.data, "\r\n");
        source = (aw_str){source.data + line, source.size - line};
    }
    js_token *tokens = akis_js_tokenize(source);
    rewriter r = {.module = module, .at = tokens, .copied = source.data};
    while (r.at->kind != JS_TOKEN_END) {
        bool keyword = r.at->depth == 0 && (r.at == tokens || !akis_js_token_is(r.at - 1, "."));
        module->has_this |= akis_js_token_is(r.at, "this");
        if (keyword && akis_js_token_among(r.at, "let var"))
            each_declared(&r, note_variable);
        if (keyword && akis_js_token_is(r.at, "export"))
            rewrite_export(&r);
        else if (keyword && akis_js_token_is(r.at, "import") &&
                 !akis_js_token_among(r.at + 1, "( ."))
            rewrite_import(&r);
        else
            r.at++;
    }
    aw_buf_add(&r.body, (aw_str){r.copied, (size_t)(source.data + source.size - r.copied)});

    module->path = aw_arena_dup(&module->arena, aw_str_of(path));
    assemble(&r);

    aw_buf_free(&r.body);
    aw_buf_free(&r.imported);
    aw_buf_free(&r.binders);
    aw_map_free(&r.variables);
    free(tokens);
}

void akis_js_module_free(js_module *module)
{
    aw_buf_free(&module->code);
    free(module->imports);
    free(module->bindings);
    free(module->exports);
    aw_arena_free(&module->arena);
}
