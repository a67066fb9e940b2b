/* The statements of a walk's step. CROSS JOIN keeps SQLite to the order of the tables. */
#include "store/sql_walk.h"

#include "store/sql.h"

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
    akis_say(s, " FROM firsts f CROSS JOIN instances i WHERE i.id = f.id), parts AS MATERIALIZED");
    akis_say(s,
             " (SELECT " STANDING("i") " FROM firsts f CROSS JOIN instances i WHERE i.id = f.id");
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        if (akis_is_about_standing(part)) {
            akis_say(s, " AND ");
            akis_say_condition(s, part);
        }
    }
    akis_say(s, ") ");
}

/* A walk by time goes through several parts of its index side by side. */
static void say_parts(akis_statement *s, const akis_walk *walk)
{
    if (walk->kind == AKIS_WALK_STANDINGS) {
        say_standings(s, walk->search);
    } else if (walk->kind == AKIS_WALK_VALUES) {
        akis_say(s, "WITH listed (value) AS (VALUES ");
        akis_say_each(s, "(?)", (aw_params){walk->among->values, walk->among->value_count});
        akis_say(s, "), parts AS MATERIALIZED (SELECT DISTINCT value FROM listed) ");
    }
}

static const char *direction(const akis_search *search)
{
    return search->oldest_first ? "" : " DESC";
}

/* What the walk calls an entry of its index. */
static const char *entry(const akis_walk *walk)
{
    return walk->index ? "v" : "i";
}

static void say_table(akis_statement *s, const akis_walk *walk, bool with_parts)
{
    akis_say(s, with_parts && walk->kind != AKIS_WALK_RANGE ? " FROM parts p CROSS JOIN" : " FROM");
    akis_say(s, walk->index ? " field_values v" : " instances i");
}

/* The entries that are left of the part `p`, or with `to_edges` those up to the nearest edge. */
static void say_entries(akis_statement *s, const akis_walk *walk, bool to_edges)
{
    aw_value low_ms = aw_int(walk->low.time_ms), high_ms = aw_int(walk->high.time_ms);
    if (walk->kind == AKIS_WALK_RANGE) {
        AKIS_SAY(s,
                 " WHERE v.field = ? AND (v.value, v.created_at) >= (?, ?)"
                 " AND (v.value, v.created_at) < (?, ?)",
                 aw_int(walk->index), walk->low.value, low_ms, walk->high.value, high_ms);
        return;
    }
    if (walk->kind == AKIS_WALK_VALUES)
        AKIS_SAY(s, " WHERE v.field = ? AND v.value = p.value", aw_int(walk->index));
    else
        say_workflow(
            s, " WHERE i.domain = ? AND i.flow = ? AND (" STANDING("i") ") = (" STANDING("p") ")",
            walk->search);
    bool rises = walk->search->oldest_first;
    aw_buf_printf(&s->text, " AND %s.created_at >= ", entry(walk));
    AKIS_SAY(s, to_edges && !rises ? "coalesce((SELECT max(edge) FROM edges), ?)" : "?", low_ms);
    aw_buf_printf(&s->text, " AND %s.created_at < ", entry(walk));
    AKIS_SAY(s, to_edges && rises ? "coalesce((SELECT min(edge) + 1 FROM edges), ?)" : "?",
             high_ms);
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
        akis_say(s, ", edges AS MATERIALIZED (SELECT (SELECT created_at");
        say_table(s, walk, false);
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
    say_table(s, walk, true);
    say_entries(s, walk, has_parts);
    say_nth(s, walk, span);
}

static void say_named(akis_statement *s, const akis_walk *walk)
{
    /* For ids, the expression keeps SQLite from going through the whole workflow instead. */
    say_workflow(s,
                 walk->among->field.column == AKIS_COLUMN_ID
                     ? " FROM instances i WHERE i.domain || '' = ? AND i.flow = ? AND i.id IN ("
                     : " FROM instances i WHERE i.domain = ? AND i.flow = ? AND i.key IN (",
                 walk->search);
    akis_say_each(s, "?", (aw_params){walk->among->values, walk->among->value_count});
    akis_say(s, ")");
}

static void say_source(akis_statement *s, const akis_walk *walk, const akis_row *last)
{
    if (walk->kind == AKIS_WALK_NAMES) {
        say_named(s, walk);
        return;
    }
    say_table(s, walk, true);
    if (walk->index)
        akis_say(s, " CROSS JOIN instances i");
    say_entries(s, walk, false);
    if (walk->index)
        akis_say(s, " AND i.id = v.instance");
    if (walk->kind == AKIS_WALK_RANGE && last && !walk->search->order_count)
        AKIS_SAY(s,
                 walk->search->oldest_first ? " AND v.created_at <= ?" : " AND v.created_at >= ?",
                 aw_int(last->hit.created_ms));
}

/* Once a page is full, most rows of a scan need be neither sorted nor handed over. */
static void say_not_behind(akis_statement *s, const akis_sort *sort, aw_value last)
{
    if (last.type == AW_VALUE_NULL)
        return;
    akis_say(s, " AND (");
    akis_say_field(s, &sort->field);
    AKIS_SAY(s, sort->descending ? " >= ?) IS TRUE" : " > ?) IS NOT TRUE", last);
}

void akis_say_rows(akis_statement *s, const akis_walk *walk, const akis_row *last)
{
    const akis_search *search = walk->search;
    say_parts(s, walk);
    akis_say(s, "SELECT i.id, i.revision, i.definition, i.state, i.created_at, ");
    akis_say_condition(s, search->probe ?: &(akis_condition){.test = AKIS_ALL});
    for (size_t i = 0; i < search->field_count; i++) {
        akis_say(s, ", ");
        akis_say_field(s, &search->fields[i].field);
    }
    say_source(s, walk, last);
    akis_say(s, " AND ");
    akis_say_condition(s, search->filter);
    if (search->sieve) {
        akis_say(s, " AND ");
        akis_say_condition(s, search->sieve);
    }
    if (last && search->order_count)
        say_not_behind(s, search->fields, last->values[0]);

    akis_say(s, " ORDER BY ");
    for (size_t i = 0; i < search->order_count; i++)
        aw_buf_printf(&s->text, "%zu %s, ", 1 + AKIS_ROW_FIELDS + i,
                      search->fields[i].descending ? "DESC NULLS LAST" : "NULLS FIRST");
    aw_buf_printf(&s->text, "i.created_at%s, i.id%s", direction(search), direction(search));
}
