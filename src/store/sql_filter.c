#include "store/sql_filter.h"

#include "store/sql.h"

/* PostgreSQL refuses text with a NUL. No column has such text, and none equals null. */
static aw_value as_parameter(const akis_statement *s, aw_value value)
{
    bool is_refused = s->is_postgres && value.type == AW_VALUE_TEXT &&
                      memchr(value.bytes.data, 0, value.bytes.size);
    return is_refused ? aw_null() : value;
}

void akis_say_with(akis_statement *s, const char *text, aw_params values)
{
    aw_str rest = aw_str_of(text), part;
    for (size_t i = 0; aw_str_next(&rest, '?', &part); i++) {
        aw_buf_add(&s->text, part);
        if (i < values.count) {
            *AW_PUSH(s->params, s->param_count) = as_parameter(s, values.items[i]);
            aw_buf_add_char(&s->text, '$');
            aw_buf_add_int(&s->text, (int64_t)s->param_count);
        }
    }
}

void akis_say(akis_statement *s, const char *text)
{
    aw_buf_add(&s->text, aw_str_of(text));
}

void akis_say_each(akis_statement *s, const char *form, aw_params values)
{
    for (size_t i = 0; i < values.count; i++) {
        akis_say(s, i ? ", " : "");
        AKIS_SAY(s, form, values.items[i]);
    }
}

bool akis_can_say_field(const akis_statement *s, const akis_list_field *field)
{
    return !s->is_postgres || field->column != AKIS_COLUMN_DATA;
}

bool akis_can_say(const akis_statement *s, const akis_condition *filter)
{
    for (const akis_condition *part = filter->first; part; part = part->next) {
        if (!akis_can_say(s, part))
            return false;
    }
    bool is_plain =
        filter->test == AKIS_AMONG || filter->test == AKIS_WITHIN || filter->test == AKIS_MENTIONS;
    return !s->is_postgres || akis_has_parts(filter) ||
           (is_plain && akis_can_say_field(s, &filter->field));
}

static aw_value path_of(const akis_list_field *field)
{
    return aw_blob(field->path.data, field->path.size);
}

void akis_say_field(akis_statement *s, const akis_list_field *field)
{
    static const char *const columns[] = {
        [AKIS_COLUMN_DATA_TEXT] = AKIS_SQL_DATA,
        [AKIS_COLUMN_DETAILS] = "i.details",
        [AKIS_COLUMN_DEFINITION] = "i.definition",
        [AKIS_COLUMN_ID] = "i.id",
        [AKIS_COLUMN_KEY] = "i.key",
        [AKIS_COLUMN_STAGE] = "i.stage",
        [AKIS_COLUMN_CREATED] = "i.created_at",
        [AKIS_COLUMN_MODIFIED] = "i.modified_at",
        [AKIS_COLUMN_COMPLETED] = "i.completed_at",
        [AKIS_COLUMN_FLOW] = "i.flow",
        [AKIS_COLUMN_STATUS] = "i.status",
        [AKIS_COLUMN_STATE] = "i.state",
        [AKIS_COLUMN_TYPE] = "i.type",
        [AKIS_COLUMN_EFFECTIVE_STATUS] = "i.effective_status",
        [AKIS_COLUMN_EFFECTIVE_STATE] = "i.effective_state",
        [AKIS_COLUMN_EFFECTIVE_TYPE] = "i.effective_type",
        [AKIS_COLUMN_EFFECTIVE_SUBTYPE] = "i.effective_subtype",
    };
    if (field->column == AKIS_COLUMN_DATA)
        AKIS_SAY(s, "akis_key(" AKIS_SQL_DATA ", ?)", path_of(field));
    else
        akis_say(s, columns[field->column]);
}

static void say_text_test(akis_statement *s, const akis_condition *filter)
{
    akis_say(s, "akis_holds(");
    if (filter->field.column == AKIS_COLUMN_DATA)
        AKIS_SAY(s, "akis_string(" AKIS_SQL_DATA ", ?)", path_of(&filter->field));
    else
        akis_say_field(s, &filter->field);
    AKIS_SAY(s, ", ?, ?)", aw_int(filter->test), filter->values[0]);
}

static void say_test(akis_statement *s, const akis_condition *filter)
{
    if (filter->test == AKIS_AMONG && !filter->value_count) {
        akis_say(s, "FALSE");
    } else if (filter->test == AKIS_AMONG) {
        akis_say_field(s, &filter->field);
        akis_say(s, " IN (");
        akis_say_each(s, "?", (aw_params){filter->values, filter->value_count});
        akis_say(s, ")");
    } else if (filter->test == AKIS_WITHIN) {
        akis_say_field(s, &filter->field);
        AKIS_SAY(s, " >= ? AND ", filter->values[0]);
        akis_say_field(s, &filter->field);
        AKIS_SAY(s, " < ?", filter->values[1]);
    } else if (filter->test == AKIS_MENTIONS) {
        akis_say(s, s->is_postgres ? "strpos(" : "instr(");
        akis_say_field(s, &filter->field);
        AKIS_SAY(s, ", ?) > 0", filter->values[0]);
    } else if (filter->test == AKIS_INCLUDES) {
        AKIS_SAY(s, "akis_includes(" AKIS_SQL_DATA ", ?, ?)", path_of(&filter->field),
                 filter->values[0]);
    } else {
        say_text_test(s, filter);
    }
}

void akis_say_condition(akis_statement *s, const akis_condition *filter)
{
    akis_say(s, "(");
    if (!akis_has_parts(filter))
        say_test(s, filter);
    else if (!filter->first)
        akis_say(s, filter->test == AKIS_ALL ? "TRUE" : "FALSE");
    for (const akis_condition *part = filter->first; part; part = part->next) {
        akis_say_condition(s, part);
        if (part->next)
            akis_say(s, filter->test == AKIS_ALL ? " AND " : " OR ");
    }
    akis_say(s, filter->test == AKIS_NONE ? ") IS NOT TRUE" : ") IS TRUE");
}

void akis_statement_free(akis_statement *s)
{
    aw_buf_free(&s->text);
    free(s->params);
}
