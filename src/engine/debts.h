/* What an instance would have to undo: a debt for each task with a compensation that has had its
 * effect, or may have.
 *
 * Debts are a stack in the instance's history, where each is written once and names the one below
 * it. The instance's row holds only where the top is, and the one that is being paid. */
#pragma once

#include "engine/tasks/attempt.h"
#include "model/workflow.h"

enum { AKIS_MAX_DEBTS = 1000 };

typedef struct akis_debt {
    int64_t number; /* Counts the instance's debts. */
    const akis_entry *entry;
    akis_doc *place;   /* Of the entry in the workflow. */
    akis_attempt task; /* Its effect and what was kept of it. Not ended if it was never handled. */

    /* The try of its compensation, from when one hop is dropped until the next takes it up. */
    akis_attempt *undoing;
} akis_debt;

typedef struct akis_debt_mark {
    int64_t number, revision; /* The second is that of the commit which wrote it. */
} akis_debt_mark;

/* Ready when zeroed. */
typedef struct akis_debts {
    akis_debt_mark top;
    int64_t count, issued; /* The first leaves out `current`. */
    bool called;           /* They must be paid before any transition goes on. */
    bool awaits_subflow;   /* Which has been ended, and pays its own first. */
    akis_debt *current;
} akis_debts;

struct akis_hop;
struct akis_run;

/* debts.c. Adds those of the hop's group, whose attempts are about to be dropped. The run is
 * sealed. */
void akis_owe(struct akis_run *run, struct akis_hop *hop);

/* Takes the top one off the stack, and makes it `current`. May commit. */
int akis_take_debt(struct akis_run *run, aw_error *err);

/* As members of an object. Neither suspends. The second gives null for nonsense. */
void akis_encode_debt(akis_draft *draft, const akis_debt *debt);
akis_debt *akis_decode_debt(akis_value *object, const akis_workflow *workflow);
void akis_debt_free(akis_debt *debt);

/* undo.c. The step that pays them. It returns after each, and as other steps do. */
int akis_step_undo(struct akis_run *run, struct akis_hop *hop);

/* For a hop that is dropped, once its group has ended: keeps what its successor must know. */
void akis_bequeath(struct akis_run *run, struct akis_hop *hop);
