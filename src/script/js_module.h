/* Rewrites an ES module as a function.
 *
 * A script's top-level variables must start afresh on every call, or one customer's data could
 * reach the next. QuickJS evaluates a module once and keeps it for the life of its context, and a
 * new context costs many times what a call does. A function can simply be called again. */
#pragma once

#include <aw/memory.h>

typedef struct js_import {
    const char *specifier;
    bool exports_all; /* `export * from` */
    size_t module;    /* For the caller to fill in. */
} js_import;

typedef struct js_binding {
    const char *name; /* As the imported module exports it. */
    size_t import;
} js_binding;

typedef struct js_export {
    const char *name, *expression;
    bool variable; /* Declared with `let` or `var`. */
} js_export;

typedef struct js_module {
    const char *path;

    /* A function `(link, imported)` that runs the module and returns its exports. First it passes
     * `link` the exports, and a function for each imported name. `link` fills the array `imported`
     * and calls those, which copy the values. Lines keep their numbers. A module without imports
     * may be given the index of an export as a third argument, and then returns that alone. */
    aw_buf code;
    bool has_this; /* A handler may use it for the exports. */

    js_import *imports;
    js_binding *bindings;
    js_export *exports;
    size_t import_count, binding_count, export_count;
    aw_arena arena;
} js_module;

/* `source` ends in a NUL, and is a valid module. `module` starts zeroed. */
void akis_js_module_rewrite(js_module *module, const char *path, aw_str source);
void akis_js_module_free(js_module *module);
