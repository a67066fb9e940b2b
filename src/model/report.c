#include "model/report.h"

#include "base/error.h"
#include "base/log.h"

/* So that a large file of nothing but mistakes cannot cost more than it is worth. */
enum { MAX_FINDINGS_OF_A_KIND = 1000 };

void akis_report_add(akis_report *report, akis_severity severity, const char *file,
                     const char *path, const char *message)
{
    if (report->count >= MAX_FINDINGS_OF_A_KIND * ((size_t)severity + 1))
        return;
    aw_arena *arena = &report->arena;
    *AW_PUSH(report->findings, report->count) =
        (akis_finding){severity, aw_arena_dup(arena, aw_str_of(file)),
                       aw_arena_dup(arena, aw_str_of(*path ? path : "$")),
                       aw_arena_dup(arena, aw_str_of(message))};
}

size_t akis_report_count(const akis_report *report, akis_severity least)
{
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->findings[i].severity >= least;
    return count;
}

int akis_report_verdict(const akis_report *report, akis_severity least, aw_error *err)
{
    aw_buf text = {};
    for (size_t i = 0; i < report->count && text.size < sizeof err->message; i++) {
        const akis_finding *finding = &report->findings[i];
        if (finding->severity >= least)
            aw_buf_printf(&text, "%s%s: %s", text.size ? "; " : "", finding->path,
                          finding->message);
    }
    int rc = text.size ? aw_fail(err, AKIS_BAD_DEFINITION, "%s", text.data) : AW_OK;
    aw_buf_free(&text);
    return rc;
}

void akis_report_log(const akis_report *report, akis_severity most)
{
    for (size_t i = 0; i < report->count; i++) {
        const akis_finding *finding = &report->findings[i];
        if (finding->severity <= most)
            akis_log(finding->severity == AKIS_WARNING ? "warning" : "error", "%s: %s: %s",
                     finding->file, finding->path, finding->message);
    }
}

void akis_report_free(akis_report *report)
{
    free(report->findings);
    aw_arena_free(&report->arena);
    *report = (akis_report){};
}
