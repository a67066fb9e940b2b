#include "store/sql_step.h"

#include "base/aside.h"
#include "store/examine.h"

enum { MOST_READ_AGAIN = 1024 };

static akis_statement statement_for(const akis_sql_store *sql)
{
    return (akis_statement){.is_postgres = sql->dialect->is_postgres};
}

/* Frees the statement. */
static int run(akis_sql_store *sql, akis_statement *s, aw_rows *rows, aw_error *err)
{
    int rc = akis_sql_query(&sql->store, s->text.data, (aw_params){s->params, s->param_count}, rows,
                            err);
    akis_statement_free(s);
    return rc;
}

int akis_read_edge(akis_sql_store *sql, const akis_walk *walk, int64_t span, bool exactly,
                   aw_rows *edge, aw_error *err)
{
    akis_statement s = statement_for(sql);
    akis_say_edge(&s, walk, span, exactly);
    return run(sql, &s, edge, err);
}

static akis_row row_of(const akis_search *search, const aw_value *values)
{
    return (akis_row){
        .hit = {akis_sql_id_of(&values[AKIS_ROW_ID]), values[AKIS_ROW_REVISION].integer,
                values[AKIS_ROW_CREATED].integer},
        .definition = akis_sql_id_of(&values[AKIS_ROW_DEFINITION]),
        .state = values[AKIS_ROW_STATE].bytes.data,
        .values = values + AKIS_ROW_FIELDS,
        .fails = values[AKIS_ROW_PASSES_PROBE].integer ? nullptr : search->probe,
    };
}

typedef struct {
    akis_sql_store *sql;
    const akis_search *search;
    const akis_ranking *ranking;
    akis_matches *matches;
    akis_columns columns;
    akis_specimen specimen;
    aw_value *put_off; /* The ids of the rows that came without their data. */
    size_t put_off_count;
} sifting;

static int read_rows(const sifting *s, const akis_walk *walk, aw_rows *rows, aw_error *err)
{
    akis_statement statement = statement_for(s->sql);
    akis_say_rows(&statement, walk, akis_ranking_last(s->ranking));
    return run(s->sql, &statement, rows, err);
}

static aw_value keep(sifting *s, aw_value value)
{
    value.bytes = akis_sql_keep(&s->matches->arena, &value);
    return value;
}

static bool passes_the_rest(sifting *s)
{
    akis_statement said = statement_for(s->sql);
    for (const akis_condition *part = s->search->filter->first; part; part = part->next) {
        if (!akis_can_say(&said, part) && !akis_passes(&s->specimen, part))
            return false;
    }
    return true;
}

static void add_match(sifting *s, const aw_value *values)
{
    const akis_search *search = s->search;
    aw_value *fields = aw_arena_alloc(&s->matches->arena, search->field_count * sizeof *fields);
    for (size_t i = 0; i < search->field_count; i++)
        fields[i] = keep(s, akis_field_of(&s->specimen, &search->fields[i].field));
    akis_row row = row_of(search, values);
    row.values = fields;
    if (akis_ranking_has_room_for(s->ranking, &row)) {
        row.state = keep(s, values[AKIS_ROW_STATE]).bytes.data;
        *AW_PUSH(s->matches->items, s->matches->count) = row;
    }
}

static void sift_row(sifting *s, const aw_value *values)
{
    akis_specimen *specimen = &s->specimen;
    const aw_value *next = values + AKIS_ROW_FIELDS;
    for (size_t column = 0; column < AKIS_COLUMN_COUNT; column++) {
        if (s->columns & 1U << column)
            specimen->columns[column] = *next++;
    }
    aw_str data = specimen->columns[AKIS_COLUMN_DATA].bytes;
    if (s->columns & 1U << AKIS_COLUMN_DATA && !data.data) {
        *AW_PUSH(s->put_off, s->put_off_count) = keep(s, values[AKIS_ROW_ID]);
        return;
    }
    specimen->data = akis_doc_of(data);
    if (passes_the_rest(s))
        add_match(s, values);
    akis_doc_unref(specimen->data);
}

static size_t count_tests(const akis_condition *filter)
{
    size_t count = 1;
    for (const akis_condition *part = filter->first; part; part = part->next)
        count += count_tests(part);
    return count;
}

static int sift_walk(sifting *s, const akis_walk *walk, aw_error *err)
{
    aw_rows rows;
    int rc = read_rows(s, walk, &rows, err);
    if (rc != AW_OK)
        return rc;
    size_t bytes = 0;
    for (size_t i = 0; i < rows.count * rows.columns; i++)
        bytes += rows.values[i].bytes.size;
    aw_scope *aside = akis_step_aside(bytes * count_tests(s->search->filter));
    for (size_t i = 0; i < rows.count; i++)
        sift_row(s, aw_row(&rows, i));
    aw_rows_free(&rows);
    akis_step_back(aside);
    return AW_OK;
}

/* Reads some of the rows that were put off, at least one of which now comes with its data. */
static int sift_put_off(sifting *s, aw_error *err)
{
    size_t count = s->put_off_count < MOST_READ_AGAIN ? s->put_off_count : MOST_READ_AGAIN;
    s->put_off_count -= count;
    akis_condition ids = {AKIS_AMONG, .field.column = AKIS_COLUMN_ID,
                          .values = s->put_off + s->put_off_count, .value_count = count};
    return sift_walk(s, &(akis_walk){AKIS_WALK_NAMES, .search = s->search, .among = &ids}, err);
}

static int in_order(const void *a, const void *b, void *search)
{
    return akis_compare_rows(search, a, b);
}

static int sift(sifting *s, const akis_walk *walk, aw_error *err)
{
    int rc = sift_walk(s, walk, err);
    while (rc == AW_OK && s->put_off_count)
        rc = sift_put_off(s, err);
    free(s->put_off);
    aw_buf_free(&s->specimen.scratch);

    akis_matches *found = s->matches;
    aw_scope *aside = akis_step_aside(found->count * sizeof *found->items);
    if (found->count)
        qsort_r(found->items, found->count, sizeof *found->items, in_order, (void *)s->search);
    akis_step_back(aside);
    return rc;
}

int akis_read_matches(akis_sql_store *sql, const akis_walk *walk, const akis_ranking *ranking,
                      akis_matches *matches, aw_error *err)
{
    akis_statement said = statement_for(sql);
    sifting s = {sql, walk->search, ranking, matches,
                 .columns = akis_columns_to_sift(&said, walk->search)};
    if (s.columns)
        return sift(&s, walk, err);

    aw_rows rows;
    int rc = read_rows(&s, walk, &rows, err);
    if (rc != AW_OK)
        return rc;
    for (size_t i = 0; i < rows.count; i++)
        *AW_PUSH(matches->items, matches->count) = row_of(walk->search, aw_row(&rows, i));
    matches->arena = rows.arena;
    return AW_OK;
}

void akis_matches_free(akis_matches *matches)
{
    free(matches->items);
    aw_arena_free(&matches->arena);
}
