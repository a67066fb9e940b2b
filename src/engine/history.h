/* An instance's history. Each commit appends one JSON array of events: a hop begins, a task ends,
 * other data is written, a hop ends or is overtaken. They carry deltas, and only now and then
 * all of the data. */
#pragma once

#include "engine/engine.h"

typedef struct akis_run akis_run;

/* `written` says that `delta`, or the task's output, has just made a new version of the data. */
void akis_record_hop(akis_run *run, const akis_hop *hop, akis_doc *delta, bool written);
void akis_record_task(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                      const akis_attempt *attempt, bool written);
void akis_record_write(akis_run *run, const akis_hop *hop, akis_doc *delta, bool written);
void akis_record_end(akis_run *run, const akis_hop *hop);
void akis_record_overtaken(akis_run *run, const akis_hop *hop, const char *by);
void akis_record_settlement(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                            akis_value *settlement, akis_doc *origin);

/* One that is the engine's own, and is shown to nobody. The run is sealed. */
void akis_record_own(akis_run *run, aw_str event);

/* The text of a commit's events, absent if there are none. Takes over `outgrown`. May suspend. */
aw_str akis_finish_events(aw_buf *events, akis_first_delta outgrown);

/* What is not known, or has not happened, is null or zero. */
typedef struct akis_past_hop {
    int64_t number, started_ms, ended_ms;
    const char *transition, *trigger, *from, *to, *stage, *actor, *subject, *overtaken_by;
    akis_value *body, *headers;
} akis_past_hop;

typedef struct akis_past_task {
    size_t hop; /* An index into the history's hops. */
    int64_t order, started_ms, ended_ms;
    const char *key, *list, *error;
    const char *outcome;                        /* "success", "failed" or "unknown". */
    const char *settled_as, *settled_by, *item; /* If it is an operator's word, and not a try. */
} akis_past_task;

/* Ready when zeroed. All lists are oldest first. */
typedef struct akis_history {
    akis_past_hop *hops;
    akis_past_task *tasks;
    akis_doc **pages;
    size_t hop_count, task_count, page_count;
    size_t bytes; /* As it is stored. */
    int64_t created_ms;
    akis_value *first;
} akis_history;

/* Up to the commit that `instance` shows. If that was read without its data, the first delta may be
 * missing. Free the history after a failure too. Both suspend. */
int akis_history_read(akis_engine *engine, const akis_instance *instance, akis_history *history,
                      aw_error *err);
void akis_history_free(akis_history *history);

/* For those who read it. The first delta is null unless the data holds it, and may suspend. */
akis_doc *akis_held_first_delta(const akis_instance *instance);
size_t akis_page_bytes(const akis_messages *page);
int akis_report_damaged_history(aw_error *err);
