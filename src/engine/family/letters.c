#include "engine/family/letters.h"

#include "base/text.h"
#include "json/merge.h"
#include "json/write.h"

/* Up to here, writing a child's data once more costs less than reading it from the store. */
enum { MAX_ENCLOSED_BYTES = 1024 };

void akis_begin_letter(aw_buf *out, akis_errand_kind kind, const akis_id *from, akis_doc *origin)
{
    akis_begin_object(out, nullptr);
    akis_put_str(out, "do", akis_word_at(AKIS_ERRANDS, kind));
    akis_put_id(out, "from", from);
    akis_put_doc(out, "origin", origin);
}

static akis_doc *write_notice(const akis_id *child, int64_t revision, akis_outcome outcome,
                              akis_doc *incident, akis_doc *origin, akis_doc *data)
{
    aw_buf out = {};
    akis_begin_letter(&out, AKIS_DO_NOTICE, child, origin);
    akis_put_int(&out, "revision", revision);
    akis_put_str(&out, "outcome", akis_word_at(AKIS_OUTCOMES, outcome));
    akis_put_doc(&out, "incident", incident);
    akis_put_doc(&out, "data", data);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

akis_doc *akis_write_notice(const akis_id *child, int64_t revision, akis_outcome outcome,
                            akis_doc *incident)
{
    return write_notice(child, revision, outcome, incident, nullptr, nullptr);
}

/* Its message may quote a field that some of those who read the parent may not see. */
static akis_doc *mark_confidential(akis_doc *incident)
{
    akis_doc *mark = akis_doc_of(AW_STR("{\"isConfidential\":true}"));
    akis_doc *marked = akis_merge_docs(incident, mark, AKIS_NULL_IS_STORED);
    akis_doc_unref(mark);
    return marked;
}

akis_doc *akis_write_end_notice(const akis_instance *child, int64_t revision, akis_doc *origin)
{
    akis_outcome outcome = child->canceled ? AKIS_CHILD_CANCELED : AKIS_CHILD_COMPLETED;
    if (child->status == AKIS_FAULTED)
        outcome = child->suspended ? AKIS_CHILD_SUSPENDED : AKIS_CHILD_FAULTED;
    akis_doc *incident = child->incident && child->workflow->field_rules
                             ? mark_confidential(child->incident)
                             : akis_doc_ref(child->incident);
    bool encloses =
        outcome == AKIS_CHILD_COMPLETED && akis_doc_size(child->data) <= MAX_ENCLOSED_BYTES;
    akis_doc *notice = write_notice(&child->id, revision, outcome, incident, origin,
                                    encloses ? child->data : nullptr);
    akis_doc_unref(incident);
    return notice;
}

akis_outcome akis_outcome_of(akis_doc *notice)
{
    return (akis_outcome)akis_word_index(
        AKIS_OUTCOMES, akis_value_str(akis_get(akis_doc_root(notice), "outcome")));
}

akis_draft_letter *akis_post_letter(akis_run *run, const akis_id *target, akis_doc *letter)
{
    akis_draft_letter *draft = AW_PUSH(run->pending.letters, run->pending.letter_count);
    *draft = (akis_draft_letter){*target, .doc = letter};
    return draft;
}

bool akis_family_moves_on(const akis_pending *pending)
{
    return pending->letter_count == 1 && pending->letters[0].passes_turn;
}

bool akis_leaves_ancestors(const akis_instance *instance, const akis_pending *pending)
{
    return akis_family_moves_on(pending) && (instance->revision == 1 || akis_is_terminal(instance));
}

/* Of a later commit, a task may be waiting for the instance's own rest. */
bool akis_hands_down(const akis_run *run, const akis_pending *pending)
{
    return akis_family_moves_on(pending) && akis_awaits_child(run->instance) &&
           run->instance->revision == 1 && !akis_is_watched_at_work(run->engine, &run->id);
}

void akis_post_errand(akis_run *run, const akis_id *target, akis_errand_kind kind, akis_doc *origin,
                      akis_doc *payload)
{
    aw_buf out = {};
    akis_begin_letter(&out, kind, &run->id, origin);
    if (payload)
        akis_put_doc_aside(&out, "payload", payload);
    if (kind == AKIS_DO_FAULT)
        akis_put_doc(&out, "incident", run->instance->incident);
    if (kind == AKIS_DO_RETRY)
        akis_put_int(&out, "heard", run->instance->branch.heard);
    akis_end_object(&out);
    akis_post_letter(run, target, akis_doc_take(&out));
}

static bool may_be_credential(const char *header)
{
    static const char *const signs[] = {"authorization", "cookie", "token", "secret", "session"};
    for (size_t i = 0; i < AW_COUNT(signs); i++) {
        if (strstr(header, signs[i]))
            return true;
    }
    return false;
}

akis_doc *akis_without_credentials(akis_doc *origin)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    AKIS_JSON_EACH_MEMBER(part, value, akis_doc_root(origin)) {
        if (!yyjson_equals_str(part, "headers"))
            akis_put_value(&out, yyjson_get_str(part), value);
    }
    akis_begin_object(&out, "headers");
    AKIS_JSON_EACH_MEMBER(name, value, akis_get(akis_doc_root(origin), "headers")) {
        if (may_be_credential(yyjson_get_str(name)))
            continue;
        akis_put_name(&out, akis_value_str(name));
        akis_put_value(&out, nullptr, value);
    }
    akis_end_object(&out);
    akis_end_object(&out);
    return akis_doc_take(&out);
}
