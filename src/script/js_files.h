/* Our own JavaScript, as it is built into the program. Each file is the body of a function. */
#pragma once

typedef struct akis_js_file {
    const char *name, *parameters, *text;
} akis_js_file;

enum { AKIS_JS_FILE_COUNT = 24 };

extern const akis_js_file akis_js_files[AKIS_JS_FILE_COUNT];
