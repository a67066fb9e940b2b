/* A run is an instance while somebody is working on it: admitting a request, or writing.
 *
 * There is at most one run for an instance, and at most one writer in a run. The gate is held to
 * admit a request and to come to rest, so nothing is accepted just as the writer leaves. */
#pragma once

#include "engine/core.h"

/* Why a hop stopped short, beside the statuses that make a writer give up. */
enum { AKIS_HOP_FAILED = 1000, AKIS_HOP_OVERTAKEN, AKIS_HOP_REROUTED, AKIS_HOP_SLEEPS };

typedef struct akis_arrival {
    aw_link link;
    int64_t number;
    akis_command command;
    akis_id receipt;
    bool has_receipt;
} akis_arrival;

/* What has happened since the last commit, besides the changes in the instance itself. */
typedef struct akis_pending {
    aw_buf history;
    aw_buf journal; /* One more entry of the instance's journal, which lasts as long as a hop. */
    bool clears_journal;
    size_t *amended; /* Attempts of the hop, by index; see tasks/amendments.h. */
    size_t amended_count;
    akis_doc **incidents;
    struct akis_draft_letter *letters;
    akis_lease *leases;
    akis_lock **locks; /* Released once the commit has been made, or given up. */
    size_t incident_count, letter_count, lease_count, lock_count;
    int64_t delivered; /* The letter that this work answers. */
    bool resolves, frees_leases;
    bool disowns; /* In a cluster: no writer here will go on with the work. */
    bool data_changed, claims_key;
    bool progressed, has_result; /* The second: the result of a call. */
    int64_t inbox_taken;
    akis_event_records events; /* That have ended. */
    aw_arena event_texts;
    akis_receipt receipt;
    bool has_receipt;
} akis_pending;

void akis_pending_free(akis_engine *engine, akis_pending *pending);

typedef struct akis_run {
    akis_engine *engine;
    akis_id id;
    size_t holders;
    aw_semaphore gate;
    bool keeps_nodes_out;    /* Whoever has the gate has the cluster's too; see cluster/gate.c. */
    akis_instance *instance; /* Loaded under the gate. null again once it rests. */

    aw_list inbox;                                 /* As in the store. */
    size_t inbox_count, inbox_enders, inbox_bytes; /* Enders are cancels and exits. */
    int64_t last_arrival;
    int64_t arrival_floor; /* The next has a number above this too. */
    bool is_fetching;      /* A task is about to read what other nodes have posted. */

    akis_lane *lane;    /* null until it is first needed. */
    akis_burden burden; /* From its turn until its next commit. */
    bool writing, in_background;
    bool is_expected; /* A writer is on its way, and has yet to look at the instance. */
    enum { AKIS_CLEAR, AKIS_UNCOUNTED, AKIS_COUNTING, AKIS_COUNTED } suspicion; /* suspects.c */
    bool has_turn;
    size_t scripts_running;
    aw_cond stirred; /* By an arrival, or by the end of a task. */

    /* Work is provisional until its first commit. Meanwhile the gate is held for it, and if that
     * commit fails it is as if it had never begun. `acceptance`, if any, is told which it was. */
    bool provisional;
    aw_promise *acceptance;

    akis_doc **failures; /* Those of the request, while it may still be refused. */
    akis_doc *ended_by;  /* The origin of the hop that has completed the instance. */
    akis_pending pending;
    aw_semaphore committing;
    bool sealed;
    uint64_t commits_wanted, commits_made, journal_made;
    int64_t amendable_from; /* The first revision with the wide group that is running, or zero. */
    aw_error *lost;         /* Why no commit of this writer's will be made any more. */
} akis_run;

/* run.c. `enter` takes the gate and loads the instance; after a failure too, call `leave`. */
akis_run *akis_run_hold(akis_engine *engine, const akis_id *id);
void akis_run_release(akis_run *run);
int akis_run_enter(akis_run *run, aw_error *err);
void akis_run_leave(akis_run *run);

/* As `enter`, but AKIS_BUSY if another node has the gate for that long. */
int akis_run_enter_within(akis_run *run, int64_t patience_ms, aw_error *err);

/* Its two halves. The second does nothing if the instance is there. */
int akis_run_take_gate(akis_run *run, aw_error *err);
int akis_run_load(akis_run *run, aw_error *err);

void akis_run_forget(akis_run *run);

/* Makes `command` the instance's work, provisionally. The gate is held, and there is no writer. */
void akis_run_begin(akis_run *run, akis_command *command);

/* The same for the work that it has: after a sleep or a fault. */
void akis_run_resume(akis_run *run);

/* As akis_await_turn, for work on its instance. That is loaded, but may be forgotten meanwhile. */
int akis_run_await_turn(akis_run *run, akis_work_kind kind, int64_t patience_ms);

/* Counts a script that begins (1) or ceases (-1) to compute for the run's writer. */
void akis_count_script(akis_run *run, int change);

/* inbox.c. The first adds what the store has beyond the last arrival. */
int akis_inbox_load(akis_run *run, aw_error *err);
int akis_inbox_post(akis_run *run, akis_command *command, const akis_receipt *receipt,
                    bool keeps_outcome, int64_t letter, aw_error *err);
const akis_command *akis_inbox_peek(const akis_run *run);
akis_command akis_inbox_take(akis_run *run);
void akis_inbox_clear(akis_run *run);

/* commit.c. Suspends until all that has happened so far is on disk, trying again for as long as it
 * takes unless the work is provisional. Any of the run's tasks may call it. Not cancellable. */
int akis_commit(akis_run *run);

/* The same when only the journal has news, which is then all that is written. */
int akis_commit_journal(akis_run *run);

/* No commit is made between these, so a step may suspend half done, to work on a large document.
 * The first may suspend. */
void akis_seal(akis_run *run);
void akis_unseal(akis_run *run);

/* writer.c. False, having done nothing, if there is no stack. The writer takes over the gate if the
 * work is provisional, and otherwise begins by waiting for its turn. */
bool akis_writer_start(akis_run *run, bool in_background);

/* Starts a task that writes for an instance found waiting in the store, past any limit. False if it
 * cannot. The first counts it as queued work. */
bool akis_writer_wake(akis_engine *engine, const akis_id *id);
bool akis_writer_wake_in(akis_engine *engine, akis_section section, const akis_id *id);

/* For commit.c: work has been committed, and goes on. */
void akis_accept(akis_run *run);

/* suspects.c. All but `resume` do nothing for a run that is clear. */
int akis_suspect_resume(akis_run *run);
int akis_suspect_count(akis_run *run); /* Before it acts. */
int akis_suspect_waits(akis_run *run); /* Once it has waited for AKIS_PROBATION_MS. */
void akis_suspect_clear(akis_run *run);
bool akis_suspect_runs_alone(const akis_run *run);
enum { AKIS_PROBATION_MS = 500 };

/* arrivals.c */

/* Runs the updates that have arrived beside `hop`. AKIS_HOP_OVERTAKEN if it must give way. */
int akis_attend(akis_run *run, const akis_hop *hop);
bool akis_needs_attention(akis_run *run, const akis_hop *hop);

/* How long the hop may wait before the timeout overtakes it. */
int64_t akis_patience_ms(const akis_run *run);

/* Puts what has overtaken the hop, or what a boundary has chosen, in its place. */
void akis_overtake(akis_run *run);

/* If a cancel or an exit came too late to prevent the fault that is pending, it still ends it. */
bool akis_overtake_fault(akis_run *run);

/* Drops the hop, which may be null, and makes one of `command` in its place. */
akis_hop *akis_replace_hop(akis_run *run, akis_command *command);

/* For a hop that falls asleep: the fault of a parent does not wait for the retries that are to
 * come. Returns AKIS_HOP_FAILED if there is news of one, and AKIS_HOP_SLEEPS if not. */
int akis_fall_asleep(akis_run *run);

/* When a chain has ended: begins the next one, if anything waits in the inbox. */
void akis_take_next(akis_run *run);

/* Turns the first of the instance's timers into a command, if it is due. */
bool akis_take_due(akis_instance *instance, akis_command *command);

/* Both leave a trace in history. The second drops the first of the inbox. */
void akis_drop_hop(akis_run *run, akis_hop **slot, const char *overtaken_by);
void akis_drop_arrival(akis_run *run, const char *overtaken_by);

/* pipeline.c */

/* Takes the hop in `*slot` to its end, and leaves the next of its chain, or null, in its place. */
int akis_run_hop(akis_run *run, akis_hop **slot);

/* Makes a hop of `command`, which it takes over. */
akis_hop *akis_begin_hop(akis_run *run, akis_command *command);

static inline void akis_go_to(akis_run *run, akis_hop *hop, akis_step step)
{
    hop->step = step;
    hop->group = step == AKIS_STEP_EXIT ? hop->exits_done : 0;
    run->pending.progressed = true;
}

/* opening.c */
int akis_step_record(akis_run *run, akis_hop *hop);
int akis_step_prepare(akis_run *run, akis_hop *hop);

/* Takes the first step of provisional work ahead of its acceptance, so that it may refuse the
 * request: for a start, and for a transition whose lock rejects. */
int akis_take_first_step(akis_run *run, aw_error *err);

/* data.c. The data with `delta` merged in; or AKIS_TOO_LARGE; or AKIS_INVALID_DATA, with the
 * reasons in `failures` unless that is null. May suspend. */
int akis_merge_data(const akis_engine *engine, const akis_instance *instance, akis_doc *delta,
                    akis_doc **merged, akis_doc **failures, aw_error *err);

/* The same, only to refuse now what would otherwise fault the instance later. */
int akis_check_delta(const akis_engine *engine, const akis_instance *instance, akis_doc *delta,
                     akis_doc **failures, aw_error *err);

/* Merges `delta`, which may be null, into the data. `*written` tells whether that made a new
 * version. The run is sealed. */
int akis_write_data(akis_run *run, akis_doc *delta, akis_bump bump, bool *written, aw_error *err);

/* group.c. Runs the next group of the step's tasks, and merges their results. */
int akis_run_group(akis_run *run, akis_hop *hop);

/* Merges and records what there is of a group that will not go on. */
void akis_abandon_group(akis_run *run, akis_hop *hop);

/* Lets the group of a faulted hop go on: what failed is tried anew, and what finished is not. */
void akis_rearm_group(akis_run *run, akis_hop *hop);

/* incident.c */
typedef struct akis_incident {
    const char *message, *code, *layer;
    const char *task;
    int64_t status_code, retries;
    akis_ruling ruling;
    bool is_parents; /* The instance only follows its parent. */
} akis_incident;

/* Has the instance end faulted. `hop` may be null. Returns AKIS_HOP_FAILED. */
int akis_fault_with(akis_run *run, const akis_hop *hop, const akis_incident *incident);

/* Opens an incident, and has the transition that its ruling names take the hop's place. Never
 * suspends. Returns AKIS_HOP_REROUTED, or faults if the ruling names none. */
int akis_reroute(akis_run *run, akis_hop *hop, const akis_incident *incident);

/* What the boundaries of the state and the workflow say about a failure outside any task. */
akis_ruling akis_rule_on(const akis_instance *instance, const akis_incident *incident);

/* Opens one that stops nothing. */
void akis_open_incident(akis_run *run, const akis_hop *hop, const akis_incident *incident);
void akis_resolve_incidents(akis_run *run);

/* The same for a hop that has ended. A cancel, an exit or the timeout does not make an outcome
 * known, so that incident stays open. */
void akis_resolve_at_end(akis_run *run, const akis_hop *hop);

/* Whether a status is no fault of the instance's, but makes its writer give up for now. */
static inline bool akis_is_interruption(const akis_run *run, int status)
{
    return status < 0 || status == AKIS_STORE_FAILED || run->lost;
}

/* Faults for a failure outside any task. An interruption is passed on instead. */
int akis_fail_hop(akis_run *run, const akis_hop *hop, int status, const aw_error *cause);

/* Faults an instance whose record cannot be read, and leaves the rest of the record as it is. */
int akis_condemn(akis_run *run, const aw_error *cause);

/* leases.c. Does what the hop's transition asks of its resource lock. AKIS_LEASE_LOST or
 * AKIS_LEASE_REFUSED if another instance has it. Commits, unless the scene has no run. */
struct akis_scene;
int akis_work_lock(akis_run *run, const struct akis_scene *scene, aw_error *err);

/* Takes again those that a fault has freed, unless they would have expired by now. */
int akis_retake_leases(akis_run *run, aw_error *err);
