/* Letters between parents and children. One is stored in the commit that causes it, and removed in
 * the commit that accepts it, so it takes effect once. Those to one instance keep their order.
 *
 * A letter is {"do": ..., "from": id, "origin", "payload"}, and then for
 *   start:  "definition", "kin", "key", "tags"
 *   fault:  "incident"
 *   retry:  "heard" (see akis_branch)
 *   notice: "revision" (of the child), "outcome", "incident"; "data" if final and small
 *   turn:   "partner", "berths". It waits in the partner's line, and then goes back to its sender
 * A retry mends a suspension, or a fault that the parent knew of. Any other fault is news for it.
 */
#pragma once

#include "engine/run.h"

typedef enum {
    AKIS_DO_START,
    AKIS_DO_END,
    AKIS_DO_FAULT,
    AKIS_DO_RETRY,
    AKIS_DO_NOTICE,
    AKIS_DO_TURN,
} akis_errand_kind;
#define AKIS_ERRANDS "start end fault retry notice turn"

/* Suspended: it faulted because its parent did. Refused: it could not be retried. */
typedef enum {
    AKIS_CHILD_COMPLETED,
    AKIS_CHILD_CANCELED,
    AKIS_CHILD_FAULTED,
    AKIS_CHILD_SUSPENDED,
    AKIS_CHILD_REFUSED,
    AKIS_CHILD_UNBORN,
} akis_outcome;
#define AKIS_OUTCOMES "completed canceled faulted suspended refused unborn"

typedef struct akis_draft_letter {
    akis_id target;
    akis_doc *doc;

    /* A start, or the end of a child that never faulted. It is the first from its sender to the
     * target, a repeat of it does no harm, and the family is at work until it has been taken. */
    bool passes_turn;
} akis_draft_letter;

/* letters.c. The first leaves the object open. `origin` and `incident` may be null. */
void akis_begin_letter(aw_buf *out, akis_errand_kind kind, const akis_id *from, akis_doc *origin);
akis_doc *akis_write_notice(const akis_id *child, int64_t revision, akis_outcome outcome,
                            akis_doc *incident);
akis_doc *akis_write_end_notice(const akis_instance *child, int64_t revision, akis_doc *origin);
akis_outcome akis_outcome_of(akis_doc *notice);

/* Makes it part of the run's next commit, and takes it over. */
akis_draft_letter *akis_post_letter(akis_run *run, const akis_id *target, akis_doc *letter);

/* Of a commit. The first says that it cannot bring the family to rest. The second says that it is
 * no news to the instance's own watches either. */
bool akis_family_moves_on(const akis_pending *pending);
bool akis_hands_down(const akis_run *run, const akis_pending *pending);

/* Whether the commit can leave the effective state of the ancestors to the one that follows it.
 * They stay busy meanwhile, as they were. */
bool akis_leaves_ancestors(const akis_instance *instance, const akis_pending *pending);

/* Posts one that says no more than that. May suspend if there is a payload, before it posts. */
void akis_post_errand(akis_run *run, const akis_id *target, akis_errand_kind kind, akis_doc *origin,
                      akis_doc *payload);

/* An origin without the headers that may be credentials, for where they were not meant to go. */
akis_doc *akis_without_credentials(akis_doc *origin);

/* couriers.c. The first two are for when a letter has been committed. */
void akis_send_letter(akis_engine *engine, const akis_draft_letter *letter, int64_t number);
void akis_send_courier(akis_engine *engine, const akis_id *target);
int akis_postmaster(void *engine);

/* Keeps the couriers of other nodes from the addressee's letters. On a single node it leaves
 * `*lock` alone. */
int akis_lock_letters(akis_engine *engine, const akis_id *target, akis_lock **lock, aw_error *err);

/* lines.c. One round of the courier of a partner. Suspends until that has berths, and is
 * cancellable meanwhile. Sets `*has_more`, or leaves it alone. */
int akis_serve_line(akis_engine *engine, const akis_id *partner, bool is_suspect, bool *has_more);

/* delivery.c. Unless it fails, the letter has left the outbox. A suspect is one that a crash
 * left there: it is committed before any script runs for it, so that a crash counts. */
int akis_deliver(akis_engine *engine, const akis_id *target, int64_t number, akis_doc *doc,
                 bool is_suspect, aw_error *err);

/* subflow.c. The first is a step of the hop, and returns as those do. */
int akis_start_subflow(akis_run *run, akis_hop *hop);

/* Calls one of the handlers of the state's subflow mapping, if it has it. */
int akis_map_subflow(const struct akis_scene *scene, akis_handler handler, akis_doc **result,
                     aw_error *err);

/* Ends the subflow, or with `all` every child that has not completed. If the hop `undoes`, it is
 * to wait for the subflow's compensations. */
int akis_end_children(akis_run *run, const akis_hop *hop, bool all, bool undoes, aw_error *err);

/* For an instance that has just become terminal. */
void akis_tell_relatives(akis_run *run);

/* What a child is tagged with: its place in the family, and the array `more`, which may be null. */
akis_doc *akis_child_tags(const akis_instance *parent, akis_value *more);

/* notice.c. Whether the parent has yet to hear what the notice says; and the step that takes it. */
bool akis_is_news(const akis_instance *parent, akis_doc *notice);
int akis_take_notice(akis_run *run, akis_hop *hop);

/* Fills `ours` from the subflow's incident. The caller frees the result, which is its message. */
char *akis_relay_fault(const akis_instance *parent, akis_value *theirs, const char *what,
                       akis_incident *ours);

/* Has the instance end faulted, because the letter says that its parent has. */
int akis_follow_fault(akis_run *run, const akis_hop *hop, akis_doc *notice);

/* undoing.c. For a subflow that is about to be ended: if it may have debts, which this returns,
 * the parent will wait for them before it pays its own. May suspend, before it changes anything. */
bool akis_call_subflow_debts(akis_run *run);

/* That wait, as a step of the hop. */
int akis_await_subflow(akis_run *run, akis_hop *hop);
