/* Text as people save and type it. */
#pragma once

#include <aw/memory.h>

/* Drops a UTF-8 byte order mark. UTF-16 and UTF-32 are refused by name (AW_INVALID). */
int akis_text_of_bytes(aw_str bytes, aw_str *text, aw_error *err);

/* Blanks and line ends in `text` are ignored. */
bool akis_base64_decode(aw_str text, aw_buf *bytes);

/* Reads a whole file, blocking: for start-up. AW_NOT_FOUND if there is none. */
int akis_read_file(const char *path, size_t max_bytes, aw_buf *bytes, aw_error *err);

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

/* `relative` as seen from the file `from`, both below one root, on the heap. NULL if it is absolute
 * or climbs out of the root. */
char *akis_path_beside(const char *from, const char *relative);
