#include "engine/first_delta.h"

static bool begins_with(const akis_doc *doc, akis_first_delta first)
{
    aw_str text = akis_doc_text(doc);
    return first.data && text.size > first.bytes &&
           (doc == first.data ||
            memcmp(text.data, akis_doc_text(first.data).data, first.bytes) == 0);
}

bool akis_is_first_delta(const akis_doc *doc, akis_first_delta first)
{
    return akis_doc_size(doc) == first.bytes + 1 && begins_with(doc, first);
}

akis_doc *akis_first_delta_doc(akis_first_delta first)
{
    if (!first.data)
        return nullptr;
    aw_buf text = {};
    aw_buf_reserve(&text, first.bytes + 1);
    aw_buf_add(&text, (aw_str){akis_doc_text(first.data).data, first.bytes});
    aw_buf_add_char(&text, '}');
    return akis_doc_take(&text);
}

akis_first_delta akis_review_first_delta(akis_first_delta *first, akis_doc *data)
{
    akis_first_delta before = *first;
    if (!before.data)
        return (akis_first_delta){};
    bool held = begins_with(data, before);
    *first = held ? (akis_first_delta){akis_doc_ref(data), before.bytes} : (akis_first_delta){};
    return (akis_first_delta){before.data, held ? 0 : before.bytes};
}
