/* What is wrong with a definition: every fault, each with its file and JSON path. */
#pragma once

#include <aw/memory.h>

typedef enum {
    AKIS_WARNING,
    AKIS_UNRESOLVED, /* A reference that a later publication may satisfy. */
    AKIS_FAULT,
} akis_severity;

typedef struct akis_finding {
    akis_severity severity;
    const char *file, *path, *message;
} akis_finding;

/* Ready when zeroed. */
typedef struct akis_report {
    akis_finding *findings;
    size_t count;
    aw_arena arena;
} akis_report;

void akis_report_add(akis_report *report, akis_severity severity, const char *file,
                     const char *path, const char *message);

/* How many findings are at least that severe. */
size_t akis_report_count(const akis_report *report, akis_severity least);

/* Fails with AKIS_BAD_DEFINITION, and as many of those findings as the message holds, if any. */
int akis_report_verdict(const akis_report *report, akis_severity least, aw_error *err);

/* Logs the findings that are at most that severe. */
void akis_report_log(const akis_report *report, akis_severity most);

void akis_report_free(akis_report *report);
