/* A request or a letter on its way into an instance. */
#pragma once

#include "engine/permit.h"
#include "engine/run.h"

typedef struct akis_admission akis_admission;

/* Called under the gate. It may refuse; or set `command`; or resume the run; or pass the request on
 * to the subflow; or do none of these, if there is nothing to do. */
typedef int akis_decide_fn(akis_admission *a, akis_run *run, aw_error *err);

struct akis_admission {
    akis_engine *engine;
    const akis_request *request;
    akis_decide_fn *decide;

    /* Optional. Whether the instance as it stands refuses the request as busy. Never suspends. */
    int (*check_busy)(akis_admission *a, const akis_instance *instance, aw_error *err);

    int64_t letter; /* Its number in the outbox, until it is sure to have left. */
    akis_doc *contents;
    bool
        is_suspect; /* The letter may be what crashed the server, so it runs no script uncounted. */
    bool is_urgent; /* Its writer begins past the limit and the backlog. */

    const akis_event_record *event; /* Of the request, to be stored with its acceptance. */

    akis_command command;
    bool passes_on;
    bool missed_turn;     /* It is accepted on disk, and its work waits there. */
    bool is_relayed;      /* The same, until a message calls for it; see relay.h. */
    akis_verdict reading; /* Of the members of the family so far. */
    akis_execution execution;
    akis_lock *key_lock; /* Held until the key's new holder can be read from the store. */
    akis_id key_holder;

    akis_accepted accepted; /* Its id is that of the instance which was addressed. */
};

/* admit.c. The first sees to an Idempotency-Key, and calls `admit` unless this is a repeat. */
int akis_submit(akis_admission *a, int (*admit)(akis_admission *a, aw_error *err),
                akis_accepted *accepted, aw_error *err);

/* To the instance that the request names, or to that one. */
int akis_admit_addressed(akis_admission *a, aw_error *err);
int akis_admit_to(void *admission, const akis_id *id, aw_error *err);

/* Makes an instance under the accepted id, and takes over `kin`. */
int akis_admit_new(akis_admission *a, const akis_workflow *workflow, akis_kin *kin, aw_error *err);

/* For a request that gets the outcome of work which is there already. */
int akis_join(akis_admission *a, aw_error *err);

/* Sets `key_holder`. AW_NOT_FOUND if the key is free, which it stays until the admission ends. */
int akis_find_key_holder(akis_admission *a, const akis_workflow *workflow, aw_error *err);

/* Refuses the request with `status`, because its key has a holder. */
int akis_refuse_key(const akis_admission *a, const akis_workflow *workflow, int status,
                    aw_error *err);

/* pressure.c. Unless the first refuses the request, the second must follow. */
int akis_count_in(const akis_admission *a, aw_error *err);
void akis_count_out(const akis_admission *a);

bool akis_caller_waits(const akis_admission *a);

/* Suspends until the provisional work has its turn, or has missed it, which may be a refusal. */
int akis_await_admission(akis_admission *a, akis_run *run, aw_error *err);

/* Whether its work is to be handed out through the broker. */
bool akis_suits_relay(const akis_admission *a);

/* Whether its writer begins ahead of the acceptance, which then shares the work's first commit. */
bool akis_begins_at_once(const akis_admission *a);

/* Whether work that is about to be committed with no writer should get no owner either. */
bool akis_leaves_to_any_node(const akis_admission *a);

/* For work that has been committed: starts its writer, or leaves it to the relay or the sweep. */
void akis_find_writer(const akis_admission *a, akis_run *run);

/* requests.c */
int akis_admit_start(akis_admission *a, aw_error *err);

/* Starts a child, which unlike other starts does not join the holder of its key. */
int akis_admit_child(akis_admission *a, const akis_workflow *workflow, akis_kin *kin,
                     aw_error *err);

/* retry.c. For an instance that has faulted. */
akis_decide_fn akis_mend;
