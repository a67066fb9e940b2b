/* The statements of a walk's step. */
#include "store/sql_walk.h"

#include "store/sql.h"

enum { DATA_BYTES_AT_ONCE = 4 << 20 };

/* As in the index `standings`, between the workflow and the time of creation. */
#define STANDING(of)                                                                               \
    of ".status, " of ".state, " of ".type, " of ".effective_status, " of ".effective_state, " of  \
       ".effective_type, " of ".effective_subtype"

/* The same as expressions. Against bare columns, SQLite would seek by the first one only. */
#define STANDING_VALUES                                                                            \
    "i.status || '', i.state || '', i.type || '', i.effective_status || '',"                       \
    " i.effective_state || '', i.effective_type + 0, i.effective_subtype + 0"

static void say_workflow(akis_statement *s, const char *text, const akis_search *search)
{
    AKIS_SAY(s, text, akis_sql_string(search->domain), akis_sql_string(search->flow));
}

/* A join that looks rows up for each one before it, whatever the planner would prefer. Its
 * condition goes between the two calls. */
static void open_join(akis_statement *s, const char *table)
{
    aw_buf_printf(&s->text,
                  s->is_postgres ? " CROSS JOIN LATERAL (SELECT * FROM %s WHERE "
                                 : " CROSS JOIN %s ON ",
                  table);
}

static void close_join(akis_statement *s, const char *alias)
{
    if (s->is_postgres)
        aw_buf_printf(&s->text, " OFFSET 0) %s", alias);
}

static void join_instances(akis_statement *s, const char *condition)
{
    open_join(s, "instances i");
    akis_say(s, condition);
    close_join(s, "i");
}

/* Finds the standings that are in use by leaping from each to the next, and keeps those that the
 * filter allows. So one index serves every test of a standing, and the list that has none. */
static void say_standings(akis_statement *s, const akis_search *search)
{
    say_workflow(s,
                 "WITH RECURSIVE firsts (id) AS (SELECT (SELECT id FROM instances n"
                 " WHERE domain = ? AND flow = ? ORDER BY " STANDING("n") " LIMIT 1)",
                 search);
    akis_say(s, " UNION ALL SELECT (SELECT id FROM instances n"
                " WHERE n.domain = i.domain AND n.flow = i.flow");
    AKIS_SAY(s, " AND (" STANDING("n") ", n.created_at) > (" STANDING_VALUES ", ?)",
             aw_int(INT64_MAX));
    akis_say(s, " ORDER BY " STANDING("n") " LIMIT 1)");
    akis_say(s, " FROM firsts f");
    join_instances(s, "i.id = f.id");
    akis_say(s, "), parts AS MATERIALIZED (SELECT " STANDING("i") " FROM firsts f");
    join_instances(s, "i.id = f.id");
    akis_say(s, " WHERE TRUE");
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        if (akis_is_about_standing(part) && akis_can_say(s, part)) {
            akis_say(s, " AND ");
            akis_say_condition(s, part);
        }
    }
    akis_say(s, ") ");
}

/* To look each value up is a plan that no statistics can spoil, as they can that of an IN. */
static void say_listed(akis_statement *s, const akis_walk *walk)
{
    const akis_condition *among = walk->among;
    bool needs_type = s->is_postgres && among->field.column != AKIS_COLUMN_KEY;
    akis_say(s, "WITH listed (value) AS (VALUES ");
    for (size_t i = 0; i < among->value_count; i++) {
        akis_say(s, i ? ", " : "");
        AKIS_SAY(s, needs_type ? "(?::bytea)" : "(?)",
                 walk->index.number ? akis_as_indexed(among->values[i]) : among->values[i]);
    }
    akis_say(s, "), parts AS MATERIALIZED (SELECT DISTINCT value FROM listed) ");
}

/* All but a range go through several parts of their index side by side. */
static void say_parts(akis_statement *s, const akis_walk *walk)
{
    if (walk->kind == AKIS_WALK_STANDINGS)
        say_standings(s, walk->search);
    else if (walk->kind != AKIS_WALK_RANGE)
        say_listed(s, walk);
}

static const char *direction(const akis_search *search)
{
    return search->oldest_first ? "" : " DESC";
}

/* What the walk calls an entry of its index. */
static const char *entry(const akis_walk *walk)
{
    return walk->index.number ? "v" : "i";
}

static const char *table(const akis_walk *walk)
{
    return walk->index.number ? "field_values v" : "instances i";
}

/* The entries that are left of the part `p`, or with `to_edges` those up to the nearest edge. */
static void say_entries(akis_statement *s, const akis_walk *walk, bool to_edges)
{
    aw_value low_ms = aw_int(walk->low.time_ms), high_ms = aw_int(walk->high.time_ms);
    if (walk->kind == AKIS_WALK_RANGE) {
        AKIS_SAY(s,
                 "v.field = ? AND (v.value, v.created_at) >= (?, ?)"
                 " AND (v.value, v.created_at) < (?, ?)",
                 aw_int(walk->index.number), walk->low.value, low_ms, walk->high.value, high_ms);
        return;
    }
    if (walk->kind == AKIS_WALK_VALUES)
        AKIS_SAY(s, "v.field = ? AND v.value = p.value", aw_int(walk->index.number));
    else
        say_workflow(s, "i.domain = ? AND i.flow = ? AND (" STANDING("i") ") = (" STANDING("p") ")",
                     walk->search);
    bool rises = walk->search->oldest_first;
    aw_buf_printf(&s->text, " AND %s.created_at >= ", entry(walk));
    AKIS_SAY(s, to_edges && !rises ? "coalesce((SELECT max(edge) FROM edges), ?)" : "?", low_ms);
    aw_buf_printf(&s->text, " AND %s.created_at < ", entry(walk));
    AKIS_SAY(s, to_edges && rises ? "coalesce((SELECT min(edge) + 1 FROM edges), ?)" : "?",
             high_ms);
}

/* The entries of all the parts, up to the end of a condition. */
static void say_all_entries(akis_statement *s, const akis_walk *walk, bool to_edges,
                            bool with_instances)
{
    if (walk->kind == AKIS_WALK_RANGE) {
        akis_say(s, " FROM field_values v");
    } else {
        akis_say(s, " FROM parts p");
        open_join(s, table(walk));
        say_entries(s, walk, to_edges);
        close_join(s, entry(walk));
    }
    if (with_instances && walk->index.number)
        join_instances(s, "i.id = v.instance");
    akis_say(s, " WHERE ");
    if (walk->kind == AKIS_WALK_RANGE)
        say_entries(s, walk, false);
    else
        akis_say(s, "TRUE");
}

static void say_nth(akis_statement *s, const akis_walk *walk, int64_t n)
{
    const char *way = direction(walk->search);
    akis_say(s, " ORDER BY ");
    if (walk->kind == AKIS_WALK_RANGE)
        aw_buf_printf(&s->text, "v.value%s, ", way);
    aw_buf_printf(&s->text, "%s.created_at%s", entry(walk), way);
    AKIS_SAY(s, " LIMIT 1 OFFSET ?", aw_int(n - 1));
}

void akis_say_edge(akis_statement *s, const akis_walk *walk, int64_t span, bool exactly)
{
    bool has_parts = walk->kind != AKIS_WALK_RANGE;
    if (has_parts) {
        say_parts(s, walk);
        aw_buf_printf(&s->text, ", edges AS MATERIALIZED (SELECT (SELECT created_at FROM %s WHERE ",
                      table(walk));
        say_entries(s, walk, false);
        say_nth(s, walk, span);
        akis_say(s, ") AS edge FROM parts p) ");
    }
    if (has_parts && !exactly) {
        aw_buf_printf(&s->text,
                      "SELECT edge, NULL FROM edges WHERE edge IS NOT NULL ORDER BY edge%s LIMIT 1",
                      direction(walk->search));
        return;
    }
    aw_buf_printf(&s->text, "SELECT %s.created_at, %s", entry(walk),
                  has_parts ? "NULL" : "v.value");
    say_all_entries(s, walk, true, false);
    say_nth(s, walk, span);
}

static void say_named(akis_statement *s, const akis_walk *walk)
{
    akis_say(s, " FROM parts p");
    open_join(s, "instances i");
    if (walk->among->field.column == AKIS_COLUMN_ID)
        akis_say(s, "i.id = p.value");
    else
        say_workflow(s, "i.domain = ? AND i.flow = ? AND i.key = p.value", walk->search);
    close_join(s, "i");

    /* The expression keeps SQLite from going through the whole workflow instead. */
    say_workflow(s, " WHERE i.domain || '' = ? AND i.flow = ?", walk->search);
}

static void say_source(akis_statement *s, const akis_walk *walk, const akis_row *last)
{
    if (walk->kind == AKIS_WALK_NAMES)
        say_named(s, walk);
    else
        say_all_entries(s, walk, false, true);
    if (walk->kind == AKIS_WALK_RANGE && last && !walk->search->order_count)
        AKIS_SAY(s,
                 walk->search->oldest_first ? " AND v.created_at <= ?" : " AND v.created_at >= ?",
                 aw_int(last->hit.created_ms));
}

/* Once a page is full, most rows of a scan need be neither sorted nor handed over. */
static void say_not_behind(akis_statement *s, const akis_sort *sort, aw_value last)
{
    if (last.type == AW_VALUE_NULL || !akis_can_say_field(s, &sort->field))
        return;
    akis_say(s, " AND (");
    akis_say_field(s, &sort->field);
    AKIS_SAY(s, sort->descending ? " >= ?) IS TRUE" : " > ?) IS NOT TRUE", last);
}

static akis_columns columns_of(const akis_condition *filter)
{
    akis_columns columns = akis_has_parts(filter) ? 0 : 1U << filter->field.column;
    for (const akis_condition *part = filter->first; part; part = part->next)
        columns |= columns_of(part);
    return columns;
}

akis_columns akis_columns_to_sift(const akis_statement *s, const akis_search *search)
{
    akis_columns tested = 0, shown = 0;
    bool can_show = true;
    for (const akis_condition *part = search->filter->first; part; part = part->next)
        tested |= akis_can_say(s, part) ? 0 : columns_of(part);
    for (size_t i = 0; i < search->field_count; i++) {
        shown |= 1U << search->fields[i].field.column;
        can_show &= akis_can_say_field(s, &search->fields[i].field);
    }
    return !tested && can_show ? 0 : tested | shown;
}

/* PostgreSQL knows the size of a large text without reading it. */
static void say_columns(akis_statement *s, akis_columns columns)
{
    if (columns & 1U << AKIS_COLUMN_DATA)
        aw_buf_printf(&s->text,
                      ", CASE WHEN sum(octet_length(" AKIS_SQL_DATA ")) OVER"
                      " (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) >= %d THEN NULL"
                      " ELSE coalesce(" AKIS_SQL_DATA ", '') END",
                      DATA_BYTES_AT_ONCE);
    for (akis_column column = AKIS_COLUMN_DATA + 1; column < AKIS_COLUMN_COUNT; column++) {
        if (columns & 1U << column) {
            akis_say(s, ", ");
            akis_say_field(s, &(akis_list_field){.column = column});
        }
    }
}

static void say_order(akis_statement *s, const akis_search *search)
{
    akis_say(s, " ORDER BY ");
    for (size_t i = 0; i < search->order_count; i++)
        aw_buf_printf(&s->text, "%zu %s, ", 1 + AKIS_ROW_FIELDS + i,
                      search->fields[i].descending ? "DESC NULLS LAST" : "NULLS FIRST");
    aw_buf_printf(&s->text, "i.created_at%s, i.id%s", direction(search), direction(search));
}

void akis_say_rows(akis_statement *s, const akis_walk *walk, const akis_row *last)
{
    const akis_search *search = walk->search;
    akis_columns to_sift = akis_columns_to_sift(s, search);
    say_parts(s, walk);
    akis_say(s, "SELECT i.id, i.revision, i.definition, i.state, i.created_at, ");
    akis_say_condition(s, search->probe ?: &(akis_condition){.test = AKIS_ALL});
    say_columns(s, to_sift);
    for (size_t i = 0; !to_sift && i < search->field_count; i++) {
        akis_say(s, ", ");
        akis_say_field(s, &search->fields[i].field);
    }

    say_source(s, walk, last);
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        if (akis_can_say(s, part)) {
            akis_say(s, " AND ");
            akis_say_condition(s, part);
        }
    }
    if (search->sieve) {
        akis_say(s, " AND ");
        akis_say_condition(s, search->sieve);
    }
    if (last && search->order_count)
        say_not_behind(s, search->fields, last->values[0]);
    if (!to_sift)
        say_order(s, search);
}
