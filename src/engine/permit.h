/* Who may read and change an instance. `origin` is as in akis_request, and may be null. */
#pragma once

#include "engine/engine.h"

typedef enum { AKIS_UNDECIDED, AKIS_ADMITTED, AKIS_REFUSED } akis_verdict;

/* What one member of a family says about reading; `above` if it declares no queryRoles. */
akis_verdict akis_reading_verdict(const akis_instance *instance, akis_doc *origin,
                                  akis_verdict above);

/* Both are for an instance that was read with its family, and may suspend. The second: whether a
 * start that finds its business key on `instance` may be answered with that one. */
bool akis_may_read(const akis_instance *instance, akis_doc *origin);
bool akis_may_join(const akis_instance *instance, akis_doc *origin);

/* Whether a caller who may read its parent may be shown the state of a child. May suspend. */
bool akis_may_see_child(const akis_instance *child, akis_doc *origin);

/* AKIS_FORBIDDEN unless the caller may take `transition`, or for null do anything else to the
 * instance. `reading` is the verdict down to this instance. For a start the instance is blank.
 * Never suspends. */
int akis_permit(const akis_instance *instance, const akis_transition *transition, akis_doc *origin,
                akis_verdict reading, aw_error *err);

/* Gives `rc`, a refusal that may tell of the instance's state, or for a caller who may not read it
 * one that does not. */
int akis_conceal(int rc, akis_verdict reading, aw_error *err);

/* Whether `grants` admit the caller. `instance` may be null. */
bool akis_admits(akis_grants grants, const akis_instance *instance, akis_doc *origin);

/* Whether they do so whatever the instance. */
bool akis_always_admits(akis_grants grants, akis_doc *origin);

/* Whether the caller passes the roles or the rule of the state's long poll. A rule that fails
 * admits nobody. Suspends. */
bool akis_passes_gate(akis_engine *engine, const akis_instance *instance, akis_doc *origin);

/* The state's key, or the alias that the caller is shown in its place. */
const char *akis_state_name(const akis_instance *instance, akis_doc *origin);

/* A new reference to `data`, a version of the instance's or a delta, without the fields that are
 * hidden from the caller. May suspend. */
akis_doc *akis_visible_data(const akis_instance *instance, akis_doc *data, akis_doc *origin);

/* Whether no field is hidden from the caller, who may then be shown text that could quote any, such
 * as an incident's message. May suspend. */
bool akis_sees_all(const akis_instance *instance, akis_doc *origin);

/* Whether the field at `path`, or any part of it, may be hidden from the caller in some instance.
 */
bool akis_may_be_hidden(const akis_workflow *workflow, const char *const *path, size_t length,
                        akis_doc *origin);
