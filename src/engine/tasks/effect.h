/* What a tracked task has done to the world: one that goes at most once, or can be compensated.
 *
 * A sending is counted on disk before it leaves, and the count is cleared only by what is known of
 * it. So whatever cuts a try short, and however often it is opened again, the doubt stays. */
#pragma once

#include "engine/scene.h"

#include <aw/http.h>

/* What an operator has found out about a task: {"outcome", "data"}. */
typedef enum { AKIS_SUCCEEDED, AKIS_FAILED, AKIS_NOT_SENT } akis_settled;
#define AKIS_SETTLED "succeeded failed notSent"
akis_settled akis_settled_as(akis_value *settlement);

/* effect.c. Whether a cancel, or a sibling's failure, must wait for the task's calls. */
bool akis_is_careful(const akis_scene *scene);

/* For a try that begins or ends: what was sent and never answered may have had its effect. */
void akis_doubt_sendings(akis_attempt *attempt);

/* Notes what the response says of the effect. Takes over the reference, and gives one: to a failure
 * of the type OutcomeUnknown, if that is what it comes to. May suspend, before it notes. */
akis_doc *akis_weigh(const akis_scene *scene, akis_doc *response);

/* The same for one fetch of a script. `answer` is null if no answer came. */
void akis_weigh_fetch(akis_attempt *attempt, bool sent, const aw_response *answer);

/* The response of a task whose outcome is unknown. `cause` may be null. */
akis_doc *akis_unknown_response(const akis_entry *entry, const char *cause);

/* If the attempt's outcome is unknown, ends it with that failure in place of any other. */
void akis_fail_if_unknown(const akis_entry *entry, akis_attempt *attempt);

/* Keeps of `response` and `output` what a compensation will be shown. Either may be null, and
 * then changes nothing. May suspend. */
void akis_keep(akis_attempt *attempt, akis_doc *response, akis_doc *output);

/* The same with the attempt's own, if the entry can be compensated and they tell of an effect. */
void akis_keep_result(const akis_entry *entry, akis_attempt *attempt);

/* Opens the attempt again, as if its call had just ended as the settlement says. Any thread. */
void akis_settle_attempt(const akis_entry *entry, akis_attempt *attempt, akis_value *settlement);

/* escort.c. Calls `work`. If the scene is careful, only a deadline or the server's halt cancels it.
 */
int akis_escort(const akis_scene *scene, aw_task_fn work, void *arg);
