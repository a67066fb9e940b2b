/* How far the tasks of a hop have got. */
#pragma once

#include "base/id.h"
#include "json/draft.h"

typedef enum { AKIS_NO_EFFECT, AKIS_MAYBE_EFFECT, AKIS_TOOK_EFFECT } akis_effect;
#define AKIS_EFFECTS "failed unknown succeeded"

/* What a task remembers from one try to the next. */
typedef struct akis_tries {
    int64_t round;   /* Counts its earlier tries. */
    int64_t retries; /* By a boundary, since the last one by hand. */
    int64_t rearms;  /* Retries by hand. */
    int64_t key_changes;
    int64_t due_ms; /* Set while it waits for its next try. */
    bool refused;   /* The last request that was sent got a 4xx. */

    /* Of a tracked task; see effect.h. */
    akis_effect effect;
    int64_t sendings; /* That `effect` does not yet account for. */
    bool once;        /* It goes at most once, or its items do. */
} akis_tries;

/* A task is open until its result has been taken. Only a retry by hand opens it again. */
typedef enum { AKIS_TASK_OPEN, AKIS_TASK_DONE, AKIS_TASK_GIVEN_UP } akis_task_standing;

/* One task of the group that is running, or one item of a fan-out, in its latest try. */
typedef struct akis_attempt {
    int64_t started_ms, ended_ms;
    akis_doc *request;  /* Set from when it may have been sent until it has ended. */
    akis_doc *response; /* Before it has ended, only while its handler takes its time. */
    akis_doc *output;   /* To be merged when the group ends. */
    akis_doc *kept_response, *kept_output; /* For a compensation. They outlast the try. */

    char *failure, *failure_code, *failure_type;
    int64_t failure_status;
    int64_t retry_after_ms; /* As the other side asked, from `ended_ms`. */
    bool cannot_wait;       /* For a retry that its boundary would allow. */

    akis_tries tries;
    akis_task_standing standing;

    /* Not stored. */
    bool has_fetched;  /* By a script. */
    bool has_sent;     /* The same, but only if one has left in this run of the try. */
    size_t held_bytes; /* Its part of its scene's count. */
} akis_attempt;

typedef struct akis_response {
    char *slot;       /* May be null. */
    akis_doc *doc;    /* null for a try that failed and was followed by another. */
    akis_doc *output; /* For `context.outputResponse`. May be null. */
} akis_response;

/* Ready when zeroed. */
typedef struct akis_progress {
    akis_attempt *attempts;
    akis_response *responses;
    size_t attempt_count, response_count;
    size_t response_bytes;
    size_t filed, filed_bytes; /* The first responses are in the journal; see filing.h. */
    bool lacks_filed;          /* They are empty, until they have been read from there. */
    akis_id called_by;  /* The partner in whose line its turn has come, until it has its berth. */
    int64_t written_in; /* As loaded: the revision that wrote it. Condemning one does not. */
} akis_progress;

/* These two are for an attempt that is not running. */
static inline akis_effect akis_effect_of(const akis_attempt *attempt)
{
    return attempt->tries.effect ?: attempt->tries.sendings ? AKIS_MAYBE_EFFECT : AKIS_NO_EFFECT;
}

static inline bool akis_is_unknown(const akis_attempt *attempt)
{
    return attempt->tries.once && akis_effect_of(attempt) == AKIS_MAYBE_EFFECT;
}

/* Whether its call has succeeded and may not be made again, so that another try has only the
 * response to go on. */
static inline bool akis_needs_response(const akis_attempt *attempt)
{
    return attempt->tries.once && attempt->tries.effect == AKIS_TOOK_EFFECT;
}

static inline bool akis_never_left(akis_value *response)
{
    return yyjson_is_false(akis_get(akis_get(response, "metadata"), "Sent"));
}

/* progress.c */

/* Of a standard response, which may be null. Does not parse it. May suspend. */
bool akis_is_success(akis_doc *response);

size_t akis_attempt_size(const akis_attempt *attempt);

/* Takes over `code`. If it has failed already, only the message is added, after `link`. */
void akis_attempt_fail(akis_attempt *attempt, char *code, const char *link, const char *message);

/* Forgets the try that has ended, for one more at `due_ms`. */
void akis_attempt_postpone(akis_attempt *attempt, int64_t due_ms);

/* Opens it again with all its retries. A call that succeeded but was never handled is not
 * repeated. */
void akis_attempt_renew(akis_attempt *attempt, bool by_hand);

void akis_attempt_free(akis_attempt *attempt);

/* Adds references to the documents. */
void akis_add_response(akis_progress *progress, const char *slot, akis_doc *doc, akis_doc *output);

/* Fills the list of attempts up to `count`, and gives the size of all that `progress` holds. */
size_t akis_open_attempts(akis_progress *progress, size_t count);
void akis_drop_attempts(akis_progress *progress);
void akis_progress_free(akis_progress *progress);

/* attempt_codec.c. As members of an object. None suspends. */
void akis_encode_attempt(akis_draft *draft, const akis_attempt *attempt);
akis_attempt akis_decode_attempt(akis_value *object);
void akis_encode_responses(akis_draft *draft, const akis_progress *progress); /* Unless filed. */
void akis_encode_progress(akis_draft *draft, const akis_progress *progress);
bool akis_decode_progress(akis_value *hop, akis_progress *progress); /* False if it is nonsense. */
