#include "api/shapes.h"

#include "base/text.h"
#include "json/write.h"

#include <inttypes.h>
#include <stdio.h>

akis_tag akis_tag_of(aw_str content, int64_t salt)
{
    enum { DIGITS = 16 };
    akis_tag tag = {{[0] = '"', [DIGITS + 1] = '"'}};
    uint64_t hash = aw_hash(content, (uint64_t)salt);
    for (size_t i = DIGITS; i > 0; i--, hash >>= 4)
        tag.chars[i] = "0123456789abcdef"[hash & 0xf];
    return tag;
}

akis_tag akis_instance_tag(const akis_instance *instance)
{
    uint64_t revisions = 0;
    for (const akis_instance *member = instance; member; member = member->child)
        revisions = aw_hash(akis_id_bytes(&member->id), revisions - (uint64_t)member->revision);
    return akis_tag_of(akis_id_bytes(&instance->id), (int64_t)revisions);
}

akis_tag akis_entity_tag(const akis_instance *instance, int64_t writes)
{
    return akis_tag_of(akis_id_bytes(&instance->id), writes);
}

static aw_str bare(aw_str tag)
{
    tag = aw_str_trim(tag);
    if (tag.size >= 2 && aw_lower(tag.data[0]) == 'w' && tag.data[1] == '/')
        tag = (aw_str){tag.data + 2, tag.size - 2};
    return akis_unquote(tag);
}

bool akis_tag_matches(const akis_exchange *x, const akis_tag *tag)
{
    aw_str rest = aw_str_of(akis_header(x, "if-none-match")), given;
    while (aw_str_next(&rest, ',', &given)) {
        if (aw_str_equal(bare(given), bare(aw_str_of(tag->chars))))
            return true;
    }
    return false;
}

void akis_send_tagged(akis_exchange *x, aw_buf *body, const akis_tag *tag, const akis_tag *entity)
{
    akis_put_string(body, "eTag", tag->chars);
    akis_put_string(body, "entityEtag", entity->chars);
    akis_end_object(body);
    akis_set_header(x, "ETag", tag->chars);
    akis_set_header(x, "X-Entity-ETag", entity->chars);
    if (akis_tag_matches(x, tag))
        aw_buf_truncate(body, 0);
    akis_send_json(x, body->size ? 200 : 304, body);
}

static const char *make_path(akis_exchange *x, const char *domain, const char *flow,
                             const akis_id *id)
{
    akis_id_chars text = akis_id_text(id);
    const char *parts[] = {"/api/v1/", domain, "/workflows/", flow, "/instances/", text.chars};
    size_t size = 1;
    for (size_t i = 0; i < AW_COUNT(parts); i++)
        size += strlen(parts[i]);
    char *path = aw_arena_alloc(&x->arena, size), *end = path;
    for (size_t i = 0; i < AW_COUNT(parts); i++)
        end = stpcpy(end, parts[i]);
    return path;
}

const char *akis_instance_path(akis_exchange *x, const akis_id *id)
{
    if (!x->instance_path)
        x->instance_path = make_path(x, x->address.domain, x->address.flow, id);
    return x->instance_path;
}

const char *akis_path_of(akis_exchange *x, const akis_instance *instance)
{
    return make_path(x, instance->workflow->domain, instance->workflow->key, &instance->id);
}

void akis_put_link(aw_buf *out, const char *name, const char *path, const char *tail)
{
    if (name)
        akis_begin_object(out, name);
    akis_put_string(out, "href", path);
    akis_extend_link(out, tail);
    if (name)
        akis_end_object(out);
}

void akis_extend_link(aw_buf *out, const char *more)
{
    aw_buf_truncate(out, out->size - 1); /* The closing quote. */
    aw_buf_add(out, aw_str_of(more));
    aw_buf_add_char(out, '"');
}

void akis_put_status(aw_buf *out, const char *name, akis_status status)
{
    const char *description = status == AKIS_ACTIVE      ? "Active"
                              : status == AKIS_COMPLETED ? "Completed"
                              : status == AKIS_FAULTED   ? "Faulted"
                                                         : "Busy";
    akis_begin_object(out, name);
    akis_put_str(out, "code", (aw_str){description, 1});
    akis_put_string(out, "description", description);
    akis_end_object(out);
}

void akis_put_state_types(aw_buf *out, const char *type, const char *subtype,
                          const akis_state *state)
{
    akis_put_str(out, type, akis_word_at(AKIS_STATE_TYPES, state->type));
    akis_put_str(out, subtype, akis_word_at(AKIS_SUBTYPES, (size_t)state->subtype));
}

void akis_put_incident_links(aw_buf *out, const char *path, const akis_instance *instance)
{
    akis_begin_object(out, "incident");
    akis_put_bool(out, "hasActiveIncident", akis_has_incident(instance));
    if (akis_has_incident(instance))
        akis_put_link(out, "active", path, "/incidents/active");
    akis_put_link(out, "history", path, "/incidents");
    akis_end_object(out);
}

void akis_put_seconds(aw_buf *out, const char *name, int64_t duration_ms)
{
    duration_ms = duration_ms > 0 ? duration_ms : 0;
    akis_put_int(out, name, duration_ms / 1000);
    aw_buf_printf(out, ".%03d", (int)(duration_ms % 1000));
}

akis_id akis_record_id(const akis_id *instance, const char *kind, int64_t number)
{
    char place[64];
    snprintf(place, sizeof place, "%s %" PRId64, kind, number);
    return AKIS_DIGEST(akis_id_bytes(instance), aw_str_of(place));
}

void akis_put_record_id(aw_buf *out, const char *name, const akis_id *instance, const char *kind,
                        int64_t number)
{
    akis_id id = akis_record_id(instance, kind, number);
    akis_put_id(out, name, &id);
}

void akis_put_correlation(aw_buf *out, const akis_instance *parent, const akis_instance *child)
{
    const char *outcome = akis_link_outcome(parent, child);
    akis_id link = akis_link_id(&child->id);
    akis_put_id(out, "correlationId", &link);
    akis_put_string(out, "parentState", child->kin.parent_state);
    akis_put_str(out, "subFlowType", (aw_str){&child->kin.type, 1});
    akis_put_bool(out, "isCompleted", outcome != nullptr);
    akis_put_time(out, "createdAt", child->created_ms);
    akis_put_time(out, "stateChangedAt", child->modified_ms);
    akis_put_time(out, "completedAt", child->completed_ms);
    akis_put_string(out, "terminalOutcome", outcome);
}
