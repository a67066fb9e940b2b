#include "json/draft.h"

#include "base/aside.h"
#include "json/write.h"

/* Where one character stands in for a document. */
struct akis_gap {
    size_t at;
    akis_doc *doc;
};

void akis_draft_put(akis_draft *draft, const char *name, akis_doc *doc)
{
    if (!doc || draft->text.size + akis_doc_size(doc) < AKIS_LARGE_BYTES) {
        akis_put_doc(&draft->text, name, doc);
        return;
    }
    akis_put_int(&draft->text, name, 0);
    *AW_PUSH(draft->gaps, draft->gap_count) =
        (struct akis_gap){draft->text.size - 1, akis_doc_ref(doc)};
}

aw_buf akis_draft_finish(akis_draft *draft)
{
    if (!draft->gap_count)
        return draft->text;
    size_t size = draft->text.size, copied = 0;
    for (size_t i = 0; i < draft->gap_count; i++)
        size += akis_doc_size(draft->gaps[i].doc);

    aw_scope *aside = akis_step_aside(size);
    aw_buf whole = {};
    aw_buf_reserve(&whole, size);
    for (const struct akis_gap *gap = draft->gaps; gap < draft->gaps + draft->gap_count; gap++) {
        aw_buf_add(&whole, (aw_str){draft->text.data + copied, gap->at - copied});
        aw_buf_add(&whole, akis_doc_text(gap->doc));
        akis_doc_unref(gap->doc);
        copied = gap->at + 1;
    }
    aw_buf_add(&whole, (aw_str){draft->text.data + copied, draft->text.size - copied});
    akis_step_back(aside);
    aw_buf_free(&draft->text);
    free(draft->gaps);
    return whole;
}
