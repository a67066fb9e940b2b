/* Bounds one check of data against a schema. Work is counted in steps of some tens of nanoseconds.
 * A check begins on the loop, moves off it unless it ends soon, and is timed from then on. */
#pragma once

#include <aw/task.h>

typedef struct akis_budget {
    size_t steps_left; /* Until the next look at the clock. */
    int64_t allowed_ns, deadline_ns;
    aw_scope *aside;
    const char *exhausted; /* Why the check must be given up, once it must. */
} akis_budget;

/* May suspend, as may all the others. */
akis_budget akis_budget_open(size_t data_bytes);
void akis_budget_close(akis_budget *budget);

bool akis_budget_renew(akis_budget *budget);

/* False once the budget is exhausted. */
static inline bool akis_budget_spend(akis_budget *budget, size_t steps)
{
    if (steps >= budget->steps_left)
        return akis_budget_renew(budget);
    budget->steps_left -= steps;
    return true;
}

/* A step for a function that recurses: it also needs room on the stack. */
bool akis_budget_descend(akis_budget *budget);

void akis_budget_exhaust(akis_budget *budget, const char *reason);

/* The steps that it takes to go over a text. */
static inline size_t akis_steps_over(size_t bytes)
{
    return 1 + bytes / 16;
}
