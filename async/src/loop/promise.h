/* A promise from the inside, for the files that make special kinds of them. Such a kind has the
 * promise as its first member, and so is freed with it. */
#pragma once

#include "internal.h"

typedef enum : uint8_t { AW__PENDING, AW__FULFILLED, AW__REJECTED, AW__FOLLOWING } aw_promise_state;

struct aw_promise {
    uint32_t references;
    aw_promise_state state;
    bool handled;
    bool plain; /* Of no special kind. */
    bool timed; /* While its timer runs, which has a reference. */
    const char *place;
    aw_list observers; /* Jobs that become microtasks when it is settled. */

    union {
        /* Pending: how to cancel it. Fulfilled: the value. Rejected: an aw_error. Following: the
         * fulfilled promise that owns the value. In the last three, `fn` releases `data`. */
        struct {
            void (*fn)(void *data);
            void *data;
        };
        aw_timer timer;
    };
};

#define AW__PROMISE(made_at) ((aw_promise){.references = 1, .place = (made_at)})

/* Has `job` run as a microtask once the promise is settled, with a reference for it to give up. */
void aw__observe(aw_promise *promise, aw_job *job);

/* Takes back a job that has not run. */
void aw__unobserve(aw_promise *promise, aw_job *job);

/* Settles `promise` as `source` was. */
void aw__promise_follow(aw_promise *promise, aw_promise *source);

/* combinators.c. The last one to want `promise` has stopped waiting. Does nothing unless it is a
 * pending combination. */
void aw__give_up(aw_promise *promise);

/* reaction.c. Drops the reactions of a promise that nobody can settle any more. */
void aw__abandon_reactions(aw_list *reactions);
