#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>

int akis_text_of_bytes(aw_str bytes, aw_str *text, aw_error *err)
{
    const unsigned char *at = (const unsigned char *)bytes.data;
    if (bytes.size >= 2 && (!at[0] || !at[1] || (at[0] >= 0xfe && at[1] >= 0xfe)))
        return aw_fail(err, AW_INVALID, "the text is UTF-16 or UTF-32; save it as UTF-8");
    size_t mark = bytes.size >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *text = mark ? (aw_str){bytes.data + mark, bytes.size - mark} : bytes;
    return AW_OK;
}

bool akis_base64_decode(aw_str text, aw_buf *bytes)
{
    /* OpenSSL takes a dash for the end of the data. */
    if (text.size > INT_MAX || memchr(text.data, '-', text.size))
        return false;
    aw_buf_reserve(bytes, text.size);
    unsigned char *out = (unsigned char *)bytes->data + bytes->size;
    int size = 0, last = 0;
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(context);
    bool ok = EVP_DecodeUpdate(context, out, &size, (const void *)text.data, (int)text.size) >= 0 &&
              EVP_DecodeFinal(context, out + size, &last) >= 0;
    EVP_ENCODE_CTX_free(context);
    aw_buf_truncate(bytes, bytes->size + (size_t)(ok ? size + last : 0));
    return ok;
}

void akis_base64_encode(aw_str bytes, aw_buf *text)
{
    aw_buf_reserve(text, (bytes.size + 2) / 3 * 4);
    text->size += (size_t)EVP_EncodeBlock((unsigned char *)text->data + text->size,
                                          (const unsigned char *)bytes.data, (int)bytes.size);
}

aw_str akis_unquote(aw_str text)
{
    text = aw_str_trim(text);
    bool quoted = text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"';
    return quoted ? (aw_str){text.data + 1, text.size - 2} : text;
}

bool akis_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && aw_str_is((aw_str){text + size - tail, tail}, suffix);
}

static bool same_folded(aw_str a, aw_str b)
{
    size_t same = 0;
    while (a.size == b.size && same < a.size && aw_lower(a.data[same]) == aw_lower(b.data[same]))
        same++;
    return same == a.size && same == b.size;
}

int akis_word_index(const char *words, aw_str word)
{
    aw_str rest = aw_str_of(words), candidate;
    for (int index = 0; word.size && aw_str_next(&rest, ' ', &candidate); index++) {
        if (same_folded(candidate, word))
            return index;
    }
    return -1;
}

aw_str akis_word_at(const char *words, size_t index)
{
    aw_str rest = aw_str_of(words), word;
    while (aw_str_next(&rest, ' ', &word)) {
        if (index-- == 0)
            return word;
    }
    return (aw_str){};
}

enum { LONGEST_WORD = 40 };

/* Levenshtein's, ignoring case. */
static size_t distance(aw_str a, aw_str b)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            size_t replaced = diagonal + (aw_lower(a.data[i - 1]) != aw_lower(b.data[j - 1]));
            size_t moved = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replaced < moved ? replaced : moved;
        }
    }
    return row[b.size];
}

aw_str akis_nearest_word(const char *words, aw_str word)
{
    aw_str rest = aw_str_of(words), candidate, nearest = {};
    size_t limit = word.size < 4 ? 2 : word.size < 7 ? 3 : 4;
    while (word.size <= LONGEST_WORD && aw_str_next(&rest, ' ', &candidate)) {
        size_t apart = candidate.size ? distance(candidate, word) : limit;
        if (apart < limit) {
            limit = apart;
            nearest = candidate;
        }
    }
    return nearest;
}

void akis_add_escaped(aw_buf *url, const char *lead, aw_str text)
{
    aw_buf_add(url, aw_str_of(lead));
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c && c < 0x80 && (isalnum(c) || strchr("-._~", c)))
            aw_buf_add_char(url, (char)c);
        else
            aw_buf_printf(url, "%%%02X", c);
    }
}

bool akis_status_fits(const char *pattern, int status)
{
    const int digits[] = {status / 100, status / 10 % 10, status % 10};
    size_t same = 0;
    while (same < 3 && (aw_lower(pattern[same]) == 'x' || pattern[same] - '0' == digits[same]))
        same++;
    return status && same == 3 && !pattern[same];
}

char *akis_path_beside(const char *from, const char *relative)
{
    char *joined = aw_format("%s/../%s", from, relative);
    for (char *at = joined; (at = strchr(at, '\\'));)
        *at = '/';

    aw_buf path = {};
    aw_str rest = aw_str_of(joined), part;
    bool inside = *relative != '/';
    while (inside && aw_str_next(&rest, '/', &part)) {
        if (aw_str_equal(part, AW_STR(".."))) {
            inside = path.size > 0;
            const char *slash = inside ? strrchr(path.data, '/') : nullptr;
            aw_buf_truncate(&path, slash ? (size_t)(slash - path.data) : 0);
        } else if (part.size && !aw_str_equal(part, AW_STR("."))) {
            aw_buf_printf(&path, "%s%.*s", path.size ? "/" : "", AW_STR_ARG(part));
        }
    }
    free(joined);
    if (!inside || !path.size)
        aw_buf_free(&path);
    return path.data;
}

const char *akis_camel_case(aw_arena *arena, const char *key)
{
    char *slot = aw_arena_alloc(arena, strlen(key) + 1), *out = slot;
    bool word_start = false;
    for (; *key; key++) {
        char c = aw_lower(*key);
        if (!strchr("-_ \t", c))
            *out++ = (char)(word_start ? aw_upper(c) : c);
        word_start = strchr("-_ \t", c) && out != slot;
    }
    return slot;
}
