/* How far the tasks of a hop have got. */
#pragma once

#include "json/draft.h"

/* One task of the group that is running. */
typedef struct akis_attempt {
    int64_t started_ms, ended_ms;
    akis_doc *request;  /* Set from when it may have been sent until it has ended. */
    akis_doc *response; /* Before it has ended, only while its handler takes its time. */
    akis_doc *output;   /* To be merged when the group ends. */
    char *failure, *failure_code;
    bool has_fetched; /* By a script. Not stored. */
} akis_attempt;

typedef struct akis_response {
    char *slot; /* May be NULL. */
    akis_doc *doc;
    akis_doc *output; /* For `context.outputResponse`. May be NULL. */
} akis_response;

/* Ready when zeroed. */
typedef struct akis_progress {
    akis_attempt *attempts;
    akis_response *responses;
    size_t attempt_count, response_count;
} akis_progress;

void akis_attempt_free(akis_attempt *attempt);
void akis_drop_attempts(akis_progress *progress);
void akis_progress_free(akis_progress *progress);

/* As members of the hop's object. Neither suspends. The second is false if they make no sense. */
void akis_encode_progress(akis_draft *draft, const akis_progress *progress);
bool akis_decode_progress(akis_value *hop, akis_progress *progress);
