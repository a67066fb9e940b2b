#include "json/schema/uri.h"

/* Cuts off and gives what follows the first `mark`. */
static aw_str cut_after(aw_str *text, char mark)
{
    const char *at = memchr(text->data, mark, text->size);
    if (!at)
        return (aw_str){};
    aw_str tail = {at + 1, text->size - (size_t)(at + 1 - text->data)};
    text->size -= tail.size + 1;
    return tail;
}

akis_uri akis_uri_split(aw_str text)
{
    akis_uri uri = {.fragment = cut_after(&text, '#')};
    uri.query = cut_after(&text, '?');
    aw_str scheme = text, rest = cut_after(&scheme, ':');
    if (rest.data && !memchr(scheme.data, '/', scheme.size)) {
        uri.scheme = scheme;
        text = rest;
    }
    if (text.size >= 2 && memcmp(text.data, "//", 2) == 0) {
        uri.authority = (aw_str){text.data + 2, text.size - 2};
        cut_after(&uri.authority, '/');
        size_t taken = 2 + uri.authority.size;
        text = (aw_str){text.data + taken, text.size - taken};
    }
    uri.path = text;
    return uri;
}

/* Up to and including the last slash. */
static size_t folder_size(aw_str path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    return slash ? (size_t)(slash + 1 - path.data) : 0;
}

/* Adds `path` to the one that begins at `start` of `out`, and follows "." and "..". */
static void add_segments(aw_buf *out, size_t start, aw_str path)
{
    for (aw_str segment; aw_str_next(&path, '/', &segment);) {
        if (aw_str_is(segment, "..") && out->size > start + 1) {
            aw_str so_far = {out->data + start, out->size - start - 1};
            aw_buf_truncate(out, start + folder_size(so_far));
        } else if (!aw_str_is(segment, ".") && !aw_str_is(segment, "..")) {
            aw_buf_add(out, segment);
            aw_buf_add(out, path.data ? AW_STR("/") : AW_STR(""));
        }
    }
}

void akis_uri_resolve(aw_buf *out, aw_str base, aw_str reference)
{
    akis_uri from = akis_uri_split(base), to = akis_uri_split(reference);
    aw_str folder = {};
    if (!to.scheme.data && !to.authority.data) {
        to.authority = from.authority;
        if (!to.path.size) {
            to.path = from.path;
            to.query = to.query.data ? to.query : from.query;
        } else if (*to.path.data != '/') {
            folder = from.authority.data && !from.path.size
                         ? AW_STR("/")
                         : (aw_str){from.path.data, folder_size(from.path)};
        }
    }
    to.scheme = to.scheme.data ? to.scheme : from.scheme;

    if (to.scheme.data)
        aw_buf_printf(out, "%.*s:", AW_STR_ARG(to.scheme));
    if (to.authority.data)
        aw_buf_printf(out, "//%.*s", AW_STR_ARG(to.authority));
    size_t start = out->size;
    aw_buf_add(out, folder);
    add_segments(out, start, to.path);
    if (to.query.data)
        aw_buf_printf(out, "?%.*s", AW_STR_ARG(to.query));
}
