#include "json/schema/budget.h"

#include "base/aside.h"

#include <time.h>

enum {
    QUICK_STEPS = 20000, /* About a millisecond. */
    BASE_NS = 500 * 1000 * 1000,
    NS_PER_BYTE = 500,
    STACK_RESERVE_BYTES = 64 * 1024,
};

/* The thread's own time, so that a busy machine does not fail a check. */
static int64_t computing_ns()
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

akis_budget akis_budget_open(size_t data_bytes)
{
    return (akis_budget){.steps_left = QUICK_STEPS,
                         .allowed_ns = BASE_NS + (int64_t)data_bytes * NS_PER_BYTE,
                         .aside = akis_step_aside(data_bytes)};
}

void akis_budget_close(akis_budget *budget)
{
    akis_step_back(budget->aside);
}

bool akis_budget_renew(akis_budget *budget)
{
    if (budget->exhausted)
        return false;
    budget->steps_left = QUICK_STEPS;
    if (!budget->deadline_ns) {
        budget->aside = budget->aside ?: akis_step_aside(AKIS_LARGE_BYTES);
        budget->deadline_ns = computing_ns() + budget->allowed_ns;
    } else if (computing_ns() > budget->deadline_ns) {
        akis_budget_exhaust(budget, "it takes too long");
    }
    return !budget->exhausted;
}

bool akis_budget_descend(akis_budget *budget)
{
    if (aw_stack_left() < STACK_RESERVE_BYTES)
        akis_budget_exhaust(budget, "the schema's references lead too deep");
    return akis_budget_spend(budget, 1);
}

void akis_budget_exhaust(akis_budget *budget, const char *reason)
{
    budget->exhausted = budget->exhausted ?: reason;
    budget->steps_left = 0;
}
