/* The functions that prelude.js and the files in web/ call as `native.NAME(...)`. No script can
 * reach them, but their arguments may come from one. They run on whichever thread the script does,
 * and so none touches the loop. */
#pragma once

#include "script/js.h"

/* Name in C, name in JavaScript, and the least number of arguments: the rest are made undefined. */
#define JS_NATIVES(X)                                                                              \
    /* js_web.c */                                                                                 \
    X(load_file, "load", 1)                                                                        \
    X(call_state, "callState", 0)                                                                  \
    X(class_of, "classOf", 1)                                                                      \
    X(log, "log", 2)                                                                               \
    X(redact, "redact", 1)                                                                         \
    /* js_freeze.c */                                                                              \
    X(freeze, "freeze", 1)                                                                         \
    X(overridable, "overridable", 2)                                                               \
    /* js_pace.c */                                                                                \
    X(pace_search, "paceSearch", 2)                                                                \
    /* js_lazy.c */                                                                                \
    X(bypass_proxy, "bypassProxy", 2)                                                              \
    /* js_bytes.c */                                                                               \
    X(encode_utf8, "encodeUtf8", 1)                                                                \
    X(decode_utf8, "decodeUtf8", 2)                                                                \
    X(decode_latin1, "decodeLatin1", 1)                                                            \
    X(encode_form, "encodeForm", 1)                                                                \
    X(encode_multipart, "encodeMultipart", 1)                                                      \
    /* js_from_json.c */                                                                           \
    X(parse_json, "parseJson", 1)                                                                  \
    /* js_crypto.c */                                                                              \
    X(random_uuid, "randomUUID", 0)                                                                \
    X(randomize, "randomize", 1)                                                                   \
    X(digest, "digest", 2)                                                                         \
    X(hmac, "hmac", 3)                                                                             \
    X(equal_in_constant_time, "equalInConstantTime", 2)                                            \
    /* js_timers.c */                                                                              \
    X(start_timer, "startTimer", 4)                                                                \
    X(stop_timer, "stopTimer", 1)                                                                  \
    /* js_fetch.c */                                                                               \
    X(start_fetch, "startFetch", 6)                                                                \
    X(abort_fetch, "abortFetch", 1)                                                                \
    /* js_promises.c */                                                                            \
    X(note_inputs, "noteInputs", 2)

#define X(name, js_name, count) JSValue akis_js_##name(js_runtime *runtime, JSValueConst *args);
JS_NATIVES(X)
#undef X

/* js_web.c. For a native that takes (a built-in, its name): a function to stand in its place.
 * `wrapper` gets the built-in as its state. */
JSValue akis_js_wrap(js_runtime *runtime, JSValueConst *args, JSCFunctionData *wrapper);

/* js_bytes.c. The first two throw and give false, or absent, on failure. `*bytes` is borrowed from
 * the Uint8Array until JavaScript next runs. The text is released with JS_FreeCString. */
bool akis_js_bytes_of(js_runtime *runtime, JSValueConst array, aw_str *bytes);
aw_str akis_js_text_of(js_runtime *runtime, JSValueConst value);
JSValue akis_js_new_bytes(js_runtime *runtime, aw_str bytes);
JSValue akis_js_new_latin1(js_runtime *runtime, aw_str bytes);
JSValue akis_js_take_text(js_runtime *runtime, aw_buf *text); /* Frees the buffer. */
