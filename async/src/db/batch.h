/* A batch as the database drivers see it. */
#pragma once

#include <aw/db.h>

typedef struct aw_statement {
    const char *sql;
    aw_params params;
    bool guard, passed;
} aw_statement;

struct aw_batch {
    aw_statement *statements;
    size_t count;
    bool guard_next;
    aw_arena arena;
};
