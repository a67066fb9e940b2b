/* Writes a task's standard response: `begin`, then one of the three outcomes, then `end`. The
 * outcome leaves `out` inside "metadata", for the type to add its own facts. */
#pragma once

#include "base/secrets.h"
#include "tasks/task.h"

typedef struct akis_reply {
    const akis_task_type *type;
    const akis_task_call *call;
    int64_t began_ns;
    aw_buf out;
    bool from_us; /* An answer is this server's own, so its `detail` is fit for a message. */
    const akis_secrecy *secrecy; /* What to hide in an answer or a failure. null hides nothing. */
    const char *cause;           /* Optional: why an answer is a refusal, for its message. */
    bool is_json;                /* Set by an answer whose body is. */
} akis_reply;

akis_reply akis_reply_begin(const akis_task_type *type, const akis_task_call *call);

/* Success. `data` is JSON, or absent for null. */
void akis_reply_data(akis_reply *reply, aw_str data);

/* An answer over HTTP, which succeeds if the call accepts its status. */
void akis_reply_answer(akis_reply *reply, const aw_response *answer);

/* No answer. One of Akis's own statuses is a refusal with its HTTP status, which the call may
 * accept. AW_INVALID is a request that could not be made, and any other is a failure on the way. */
void akis_reply_failure(akis_reply *reply, const aw_error *cause);

/* Adds a member whose text came from outside. */
void akis_reply_text(akis_reply *reply, const char *name, aw_str text);

/* Gives the response, and AW_OK. But if `rc` says that the task's work failed, and it has been
 * cancelled, that is given instead. */
int akis_reply_end(akis_reply *reply, int rc, akis_doc **response);
