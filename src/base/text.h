/* Text as people save and type it. */
#pragma once

#include <aw/memory.h>

/* Drops a UTF-8 byte order mark. UTF-16 and UTF-32 are refused by name (AW_INVALID). */
int akis_text_of_bytes(aw_str bytes, aw_str *text, aw_error *err);

/* Whether `text`, whose first byte is above 0x7f, begins with a well-formed UTF-8 sequence. `*size`
 * is its size, or else that of the part which could have begun one, and at least 1. */
static inline bool akis_utf8_sequence(aw_str text, size_t *size)
{
    const unsigned char *at = (const unsigned char *)text.data;
    size_t wanted = at[0] < 0xc2 || at[0] > 0xf4 ? 0 : at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    size_t found = 1;
    for (; found < wanted && found < text.size && at[found] >= low && at[found] <= high; found++)
        low = 0x80, high = 0xbf;
    *size = found;
    return found == wanted;
}

/* Blanks and line ends in `text` are ignored. */
bool akis_base64_decode(aw_str text, aw_buf *bytes);

void akis_base64_encode(aw_str bytes, aw_buf *text);

/* Without the blanks around it, nor the double quotes, if it has them. */
aw_str akis_unquote(aw_str text);

bool akis_ends_with(const char *text, const char *suffix); /* Ignoring case. */

static inline bool akis_is_javascript(const char *path)
{
    return path && (akis_ends_with(path, ".js") || akis_ends_with(path, ".mjs"));
}

/* Where `word` stands among the space-separated `words`, ignoring case, or -1. */
int akis_word_index(const char *words, aw_str word);

/* The word at that place, or absent. */
aw_str akis_word_at(const char *words, size_t index);

/* The one of `words` that `word` is most likely a slip for. Absent if none is close. */
aw_str akis_nearest_word(const char *words, aw_str word);

/* Adds `lead` as it is, and `text` percent-encoded, for any part of a URL. */
void akis_add_escaped(aw_buf *url, const char *lead, aw_str text);

/* Whether `pattern` is the three digits of `status`, with an x for any digit: "404", "5xx". */
bool akis_status_fits(const char *pattern, int status);

/* "get-IBAN" gives "getIban". */
const char *akis_camel_case(aw_arena *arena, const char *key);

/* `relative` as seen from the file `from`, both below one root, on the heap. null if it is absolute
 * or climbs out of the root. */
char *akis_path_beside(const char *from, const char *relative);
