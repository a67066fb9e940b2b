/* JSON that must be written without suspending, although it may hold large documents. Those are
 * only noted at first, and are copied in at the end. */
#pragma once

#include "json/doc.h"

/* Ready when zeroed. Write into `text` as usual. */
typedef struct akis_draft {
    aw_buf text;
    struct akis_gap *gaps;
    size_t gap_count;
} akis_draft;

/* As akis_put_doc. */
void akis_draft_put(akis_draft *draft, const char *name, akis_doc *doc);

/* Frees the draft, and gives the whole text. May suspend. */
aw_buf akis_draft_finish(akis_draft *draft);
