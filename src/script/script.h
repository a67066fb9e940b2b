/* How the rest of Akis runs a script, whatever its language. Values cross as JSON. */
#pragma once

#include "script/context.h"
#include "json/doc.h"

#include <aw/fetch.h>

typedef struct akis_scripts akis_scripts;

/* How long scripts may hold the loop before they give way. */
enum { AKIS_SLICE_NS = 2000000 };

typedef enum {
    AKIS_HANDLER,
    AKIS_INPUT_HANDLER,
    AKIS_OUTPUT_HANDLER,
    AKIS_ERROR_HANDLER,
    AKIS_ITEM_SELECTOR,
    AKIS_ITEM_INPUT_HANDLER,
    AKIS_ITEM_OUTPUT_HANDLER,
    AKIS_VERIFY,
    AKIS_CHANNEL_HANDLER,
    AKIS_ENRICH,
    AKIS_HANDLER_COUNT
} akis_handler;
#define AKIS_HANDLERS                                                                              \
    "handler inputHandler outputHandler errorHandler itemSelector itemInputHandler "               \
    "itemOutputHandler verify channelHandler enrichAsync"

typedef struct akis_source {
    const char *path; /* Its name in messages, and where its imports start from. */
    aw_str text;
    bool is_expression; /* A condition over `data` and `context`, which becomes `handler`. */

    /* Gives the text of an imported file, valid until compiling is over. */
    int (*read)(void *arg, const char *path, aw_str *text, aw_error *err);
    void *arg;
} akis_source;

/* A compiled script, with all that it imports. */
typedef struct akis_program {
    akis_scripts *host;
    bool exports[AKIS_HANDLER_COUNT];
    bool waits;           /* It may wait for a timer or a fetch. */
    const char *misspelt; /* An export whose name is nearly that of a missing handler, or null. */
} akis_program;

/* The `name` of an error, cut to size. */
typedef struct akis_error_name {
    char chars[96];
} akis_error_name;

/* A member of `context`. It holds a reference to each document. */
typedef struct akis_sight {
    akis_doc *doc;  /* null for null. */
    akis_doc *data; /* Optional: takes the place of the member "data", and so needs no copying. */
} akis_sight;

typedef struct akis_call {
    akis_program *program;
    akis_handler handler;
    akis_doc *task;          /* The first argument of an input handler, or of a channel's. */
    aw_str argument;         /* Optional JSON: passed after `context`. */
    aw_str raw_body;         /* `verify` gets it as `context.rawBytes`. */
    akis_error_name *thrown; /* Optional: set if the script throws something with a name. */

    /* All that follow are called on the loop, and may suspend. A result other than AW_OK from
     * `on_slow` or `on_wake` ends the call with that status. */

    /* Gives a member of `context`. Asked only for those that are used. For `instance`, it takes
     * next to no time and never suspends. */
    akis_sight (*show)(void *arg, akis_context_member member);
    akis_method_fn *method; /* Of `related` and `mutations`. */

    /* The script is about to leave the loop, or to wait for the first time. */
    int (*on_slow)(void *arg);

    /* In pairs, around each wait for a timer, a fetch or a turn, however that wait ends. */
    void (*on_wait)(void *arg);
    int (*on_wake)(void *arg);

    /* As aw_fetch, from a task of its own for each, begun in the order that the script asked. null
     * where scripts may not fetch. */
    int (*fetch)(void *arg, const aw_fetch_request *request, aw_response **response, aw_error *err);
    void *arg;
} akis_call;

struct akis_scripts {
    /* Never suspends. Any failure's message names the file and the line. */
    int (*compile)(akis_scripts *host, const akis_source *source, akis_program **program,
                   aw_error *err);

    /* May suspend, and is cancellable. `*result` is what the handler returned (null for nothing),
     * or for an input handler the task as it left it. AKIS_SCRIPT_FAILED when it throws, exceeds a
     * limit or returns what JSON cannot hold; the message is free of secrets. */
    int (*call)(const akis_call *call, akis_doc **result, aw_error *err);

    void (*free_program)(akis_program *program);
    void (*free)(akis_scripts *host);
};

static inline bool akis_exports(const akis_program *program, akis_handler handler)
{
    return program && program->exports[handler];
}
