#include "script/js_files.h"

static const char web[] = "native, require, share, allowOverrides, ExactNumber";

// clang-format off
const akis_js_file akis_js_files[] = {
    {"prelude", "native", (const char *)(const unsigned char[]){
        #embed "prelude.js" suffix(, 0)
    }},
    {"abort", web, (const char *)(const unsigned char[]){
        #embed "web/abort.js" suffix(, 0)
    }},
    {"blob", web, (const char *)(const unsigned char[]){
        #embed "web/blob.js" suffix(, 0)
    }},
    {"body", web, (const char *)(const unsigned char[]){
        #embed "web/body.js" suffix(, 0)
    }},
    {"clone", web, (const char *)(const unsigned char[]){
        #embed "web/clone.js" suffix(, 0)
    }},
    {"console", web, (const char *)(const unsigned char[]){
        #embed "web/console.js" suffix(, 0)
    }},
    {"crypto", web, (const char *)(const unsigned char[]){
        #embed "web/crypto.js" suffix(, 0)
    }},
    {"encoding", web, (const char *)(const unsigned char[]){
        #embed "web/encoding.js" suffix(, 0)
    }},
    {"events", web, (const char *)(const unsigned char[]){
        #embed "web/events.js" suffix(, 0)
    }},
    {"fetch", web, (const char *)(const unsigned char[]){
        #embed "web/fetch.js" suffix(, 0)
    }},
    {"form_data", web, (const char *)(const unsigned char[]){
        #embed "web/form_data.js" suffix(, 0)
    }},
    {"headers", web, (const char *)(const unsigned char[]){
        #embed "web/headers.js" suffix(, 0)
    }},
    {"host", web, (const char *)(const unsigned char[]){
        #embed "web/host.js" suffix(, 0)
    }},
    {"idl", web, (const char *)(const unsigned char[]){
        #embed "web/idl.js" suffix(, 0)
    }},
    {"idna", web, (const char *)(const unsigned char[]){
        #embed "web/idna.js" suffix(, 0)
    }},
    {"pairs", web, (const char *)(const unsigned char[]){
        #embed "web/pairs.js" suffix(, 0)
    }},
    {"percent", web, (const char *)(const unsigned char[]){
        #embed "web/percent.js" suffix(, 0)
    }},
    {"request", web, (const char *)(const unsigned char[]){
        #embed "web/request.js" suffix(, 0)
    }},
    {"response", web, (const char *)(const unsigned char[]){
        #embed "web/response.js" suffix(, 0)
    }},
    {"search_params", web, (const char *)(const unsigned char[]){
        #embed "web/search_params.js" suffix(, 0)
    }},
    {"subtle", web, (const char *)(const unsigned char[]){
        #embed "web/subtle.js" suffix(, 0)
    }},
    {"timers", web, (const char *)(const unsigned char[]){
        #embed "web/timers.js" suffix(, 0)
    }},
    {"url", web, (const char *)(const unsigned char[]){
        #embed "web/url.js" suffix(, 0)
    }},
    {"url_parser", web, (const char *)(const unsigned char[]){
        #embed "web/url_parser.js" suffix(, 0)
    }},
};
// clang-format on
