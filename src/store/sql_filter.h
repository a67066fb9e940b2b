/* Builds statements from filters. Whatever came from a user is a bound parameter.
 *
 * The instance is called `i`. SQLite reaches into its data through sqlite_functions.c. PostgreSQL
 * cannot be given those, so some fields and conditions cannot be said to it. */
#pragma once

#include "store/filter.h"

/* Set `is_postgres` to begin with. The bytes of the parameters are borrowed. */
typedef struct akis_statement {
    bool is_postgres;
    aw_buf text;
    aw_value *params;
    size_t param_count;
} akis_statement;

/* Adds `text`, in which each ? stands for the next of `values`. */
void akis_say_with(akis_statement *s, const char *text, aw_params values);
#define AKIS_SAY(s, text, ...) akis_say_with(s, text, AW_PARAMS(__VA_ARGS__))
void akis_say(akis_statement *s, const char *text);

/* Each value as `form` has it, with commas in between. */
void akis_say_each(akis_statement *s, const char *form, aw_params values);

bool akis_can_say_field(const akis_statement *s, const akis_list_field *field);
bool akis_can_say(const akis_statement *s, const akis_condition *filter);

void akis_say_field(akis_statement *s, const akis_list_field *field);

/* A condition that is never null, and that gives the database no reason to choose an index. */
void akis_say_condition(akis_statement *s, const akis_condition *filter);

void akis_statement_free(akis_statement *s);
