/* What several task types read from their config in the same way. */
#pragma once

#include "tasks/task.h"

/* The options of every task that calls something, as members and as defaults. */
#define AKIS_CALL_MEMBERS "headers timeoutSeconds acceptedStatusCodes validateSsl"
#define AKIS_CALL_DEFAULTS                                                                         \
    "\"headers\":{},\"timeoutSeconds\":30,\"acceptedStatusCodes\":[],\"validateSsl\":true"

static constexpr int AKIS_MAX_TIMEOUT_SECONDS = 86400;

/* Whether the text is there, has no control character, and is no longer than that. */
bool akis_is_line(aw_str text, size_t most_characters);

/* Whether it is one of the space-separated `words`, in the same case. */
bool akis_is_among(const char *words, aw_str name);

/* Every check gives AW_INVALID, and names the member. */

/* Refuses a member that the type lacks, such as one that an input handler has misspelt. */
int akis_check_task_members(const akis_task_type *type, akis_value *config, aw_error *err);

/* The same, and then the call options. */
int akis_check_call_options(const akis_task_type *type, akis_value *config, aw_error *err);

/* The call options alone, of a type that always has a connection and so no `validateSsl`. */
int akis_check_connected_options(akis_value *config, aw_error *err);

/* These accept a member that is absent or null. `names` and `words` are separated by spaces. */
int akis_check_lines(akis_value *config, const char *names, aw_error *err);
int akis_check_list_of_lines(akis_value *config, const char *name, aw_error *err);
int akis_check_word(akis_value *config, const char *name, const char *words, aw_error *err);
int akis_check_count(akis_value *config, const char *name, int64_t least, aw_error *err);

/* null if the member is absent, or blank. */
const char *akis_option(akis_value *config, const char *name);

/* The same for one that must be there by the time that the task runs. */
int akis_need_option(akis_value *config, const char *name, aw_error *err);

/* Zero if it is left to the connection. */
int64_t akis_call_timeout_ms(akis_value *config);

/* Whether the status is 2xx, or among `acceptedStatusCodes`. */
bool akis_call_accepts(akis_value *config, int status);

/* The headers of a call. Ready when zeroed. */
typedef struct akis_call_headers {
    aw_headers all;
    aw_header *items;
    aw_arena arena;
} akis_call_headers;

/* Copies the value, unless it is empty. The first to name a header wins. */
void akis_offer_header(akis_call_headers *headers, const char *name, aw_str value);

/* Offers the calling instance's id, the config's headers, and what is passed on from the caller. */
void akis_offer_call_headers(akis_call_headers *headers, const akis_task_call *call);

void akis_call_headers_free(akis_call_headers *headers);
