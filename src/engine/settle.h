/* An operator says what became of a task whose outcome is unknown, and the instance goes on. */
#pragma once

#include "engine/admission.h"

/* The request's payload is {"outcome", "data", "task", "item"}; see akis_settled. The last two are
 * needed only where there is a choice. */
akis_submit_fn akis_engine_settle;

/* AKIS_OUTCOME_UNKNOWN if a faulted instance, or the subflow whose fault it relays, needs that. */
int akis_check_settled(akis_engine *engine, akis_instance *instance, aw_error *err);

/* Does what `settlement` says, if it is meant for the instance as it stands, and tells whether so.
 * The instance is faulted, and is about to go on. */
bool akis_take_settlement(akis_run *run, akis_doc *settlement, akis_doc *origin);

/* retry.c. Whether the hop is only the news of a relative's fault, and has nothing to do again. */
bool akis_only_relays(const akis_hop *hop);

/* As akis_mend. Either document may be null. */
int akis_go_on(akis_admission *a, akis_run *run, akis_doc *correction, akis_doc *settlement,
               aw_error *err);
