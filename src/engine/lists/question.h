/* The language of lists: a filter, an order and a grouping, read into what the store is asked. */
#pragma once

#include "model/report.h"
#include "store/query.h"
#include "json/doc.h"

enum { AKIS_MAX_GROUP_FIELDS = 8 };

/* A field of the data that the question touches, and how. */
typedef struct akis_use {
    struct akis_use *next;
    akis_list_field field;
    const char *where;     /* In the question. */
    const char *listed_as; /* The operator's name in x-filterOperators. null outside the filter. */
    const char *compares;  /* For a range, the type that the field must have. */
    bool sorts;
} akis_use;

typedef enum { AKIS_SUM, AKIS_MEAN, AKIS_LEAST, AKIS_MOST, AKIS_FIGURE_COUNT } akis_figure;
#define AKIS_FIGURES "sum avg min max"

typedef struct akis_grouping {
    /* The fields that make a group, and after them those that the figures are of. */
    akis_sort fields[AKIS_MAX_GROUP_FIELDS + AKIS_FIGURE_COUNT];
    const char *names[AKIS_MAX_GROUP_FIELDS];
    size_t key_count, field_count;

    bool counts;
    const akis_sort *figures[AKIS_FIGURE_COUNT]; /* Among `fields`. null if not asked for. */
} akis_grouping;

/* Zero it and set `reasons`, which gets the first 20 things that are wrong. */
typedef struct akis_question {
    akis_condition filter;
    akis_sort *order;
    size_t order_count;
    akis_grouping *grouping; /* null for a list of instances. */
    akis_use *uses;

    akis_report *reasons;
    int status; /* That of the first reason. */
    size_t test_count;
    aw_arena arena; /* The caller frees it. */
} akis_question;

/* Reads the parameters `filter` and `orderBy`. Either may be null. */
void akis_question_read(akis_question *q, const char *filter, const char *order);

/* AW_OK if there is no reason against it. */
int akis_question_verdict(const akis_question *q, aw_error *err);

void akis_question_refuse(akis_question *q, int status, const char *where, const char *format, ...)
    AW_PRINTF(4, 5);

/* The rest is for the files that do the reading. */

typedef enum {
    AKIS_HOLDS_ANYTHING,
    AKIS_HOLDS_ID,
    AKIS_HOLDS_TEXT,
    AKIS_HOLDS_LETTER,
    AKIS_HOLDS_NUMBER,
    AKIS_HOLDS_TIME,
} akis_holding;

/* What a question may call a field. */
typedef struct akis_subject {
    akis_list_field field;
    akis_holding holds;
    const char *words; /* Names for its values: in the order of `letters`, or of their numbers. */
    const char *letters;
} akis_subject;

/* A column, or "attributes.a.b". Refuses anything else with `status`. */
bool akis_subject_named(akis_question *q, aw_str name, int status, const char *where,
                        akis_subject *subject);
akis_holding akis_holding_of(akis_column column);

/* The path of a member, for reasons. */
const char *akis_question_path(akis_question *q, const char *where, aw_str name);

/* Notes the use if the field is in the data. */
void akis_question_use(akis_question *q, akis_use use);

/* question_filter.c */
void akis_read_filter(akis_question *q, akis_value *filter);

/* question_operators.c. The first tells whether a member of a field is meant as an operator. */
bool akis_is_operator(aw_str name, akis_value *operand);
void akis_read_test(akis_question *q, akis_condition *whole, const akis_subject *subject,
                    aw_str name, akis_value *operand, const char *where);

/* Counts the characters of UTF-8. */
size_t akis_length_of(aw_str text);
