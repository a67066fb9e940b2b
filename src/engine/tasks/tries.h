/* Trying a task, and trying it again: the same in a hop, in a function and for an item of a
 * fan-out. Each function is given a scene with an entry and its attempt. */
#pragma once

#include "engine/scene.h"

/* attempt.c. Takes the try to its end, which may be a failure. Any other result than AW_OK means
 * that it was stopped, and can go on from what the attempt holds. */
int akis_try_task(const akis_scene *scene);

/* Ends the try with `result`, which it takes over. */
void akis_end_try(const akis_scene *scene, akis_attempt *result);

/* sending.c. Makes the call that `request` describes, and concludes it. */
int akis_send_request(akis_scene *scene, akis_doc *request, akis_attempt *result);

/* conclusion.c. Fills `result`, by the handler that the response calls for. A script task has no
 * response. Takes over the reference to it. */
int akis_conclude(akis_scene *scene, akis_doc *response, akis_attempt *result);

/* Fails `result` because one of its scripts did. */
void akis_blame_script(const akis_scene *scene, const aw_error *cause, akis_attempt *result);

/* batch.c. Runs the items of a fan-out, as akis_task_type.perform makes a call. With a run it
 * may give AKIS_HOP_SLEEPS: then the attempt says when the same try is to go on. */
int akis_run_batch(const akis_scene *scene, akis_value *request, bool resumes, akis_doc **response);

/* batch_result.c. What a fan-out writes unless a handler says otherwise. */
akis_doc *akis_default_batch_output(akis_doc *response);

/* tries.c. What the boundaries say about the attempt's failure. It is AKIS_RETRY only if one is
 * left, and its delay is within `longest_ms`; AW_FOREVER leaves that to the policy. */
akis_ruling akis_judge(const akis_scene *scene, int64_t longest_ms);

/* Logs the failure if the ruling asks for it. */
void akis_log_ruling(const akis_scene *scene, const akis_ruling *ruling);

/* Follows a ruling of AKIS_RETRY. */
void akis_schedule_retry(const akis_scene *scene, const akis_ruling *ruling);

/* Suspends until the next try is due. Cancellable. */
int akis_await_retry(const akis_attempt *attempt);
