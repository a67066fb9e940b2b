/* The members of an event in the history, which are part of the store's format. There are several
 * events for each transition that was ever taken, so the names are short, and a member that has its
 * usual value is left out. */
#pragma once

/* An event has one of these, with the number of its hop. */
#define EVENT_BEGIN "B"
#define EVENT_TASK "T"
#define EVENT_WRITE "W"
#define EVENT_END "E"
#define EVENT_OVERTAKEN "O"

/* Or it has only this: the first delta, once the data has stopped holding it. */
#define EVENT_FIRST "first"

#define EVENT_AT "t"       /* Milliseconds since the instance was created. */
#define EVENT_DURATION "m" /* Milliseconds. */
#define EVENT_KEY "k"
#define EVENT_TRIGGER "g" /* Usually "manual". */
#define EVENT_LIST "l"    /* Usually "onEntry". */
#define EVENT_ORDER "o"
#define EVENT_STATE "s" /* That the hop leaves, or has reached. */
#define EVENT_HEADERS "h"
#define EVENT_DELTA "d"   /* `true` stands for the first delta. */
#define EVENT_VERSION "v" /* If the delta has made one. */
#define EVENT_WHOLE "all" /* Now and then: that version of the data, for a replay to begin at. */
#define EVENT_BY "by"
#define EVENT_FOR "for"
#define EVENT_STAGE "stage"
#define EVENT_ERROR "error"
#define EVENT_UNKNOWN "unknown"
#define EVENT_SETTLED "settled"
#define EVENT_ITEM "item"
