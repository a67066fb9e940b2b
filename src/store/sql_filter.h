/* Builds statements from filters. Whatever came from a user is a bound parameter.
 *
 * The instance is called `i`. Its data is reached through four functions, which each database
 * supplies; sqlite_functions.c describes them. */
#pragma once

#include "store/filter.h"

/* Ready when zeroed. The bytes of the parameters are borrowed. */
typedef struct akis_statement {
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

void akis_say_field(akis_statement *s, const akis_list_field *field);

/* A condition that is never null, and that gives the database no reason to choose an index. */
void akis_say_condition(akis_statement *s, const akis_condition *filter);

void akis_statement_free(akis_statement *s);
