/* Allocation, slices, growing buffers and arenas. Any thread. Running out of memory aborts. */
#pragma once

#include <aw/error.h>

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define AW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AW_CONTAINER(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - (offsetof(type, member))))

/* All are released with free(). aw_alloc zeroes, and aw_strdup passes null through. */
[[gnu::returns_nonnull]] void *aw_alloc(size_t size);
[[gnu::returns_nonnull]] void *aw_realloc(void *memory, size_t size);
char *aw_strdup(const char *text);
char *aw_format(const char *format, ...) AW_PRINTF(1, 2);

/* Makes room for one more item in a heap array of `count`, and gives the zeroed item. The array
 * needs no capacity field, because it doubles whenever the count is a power of two. */
#define AW_PUSH(array, count)                                                                      \
    ((array) = aw_array_grow(array, count, sizeof(typeof (*(array))[1])), &(array)[(count)++])
[[gnu::returns_nonnull]] void *aw_array_grow(void *array, size_t count, size_t item_size);

/* Borrowed bytes, which need not end in a NUL. A null `data` stands for "absent". */
typedef struct aw_str {
    const char *data;
    size_t size;
} aw_str;

#define AW_STR(literal) ((aw_str){"" literal, sizeof(literal) - 1})
#define AW_STR_ARG(str) (int)(str).size, (str).data /* For "%.*s". */

static inline aw_str aw_str_of(const char *text)
{
    return (aw_str){text, text ? strlen(text) : 0};
}

static inline bool aw_str_equal(aw_str a, aw_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* These fold ASCII alone, whatever the locale: protocol words must not follow Turkish casing. */
static inline char aw_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline char aw_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c);
}

/* Whether `str` is `word`, ignoring ASCII case. */
bool aw_str_is(aw_str str, const char *word);

/* Drops spaces, tabs and line ends from both sides. */
aw_str aw_str_trim(aw_str str);

/* Takes from `rest` the part before the next `separator`. False once all is taken. */
bool aw_str_next(aw_str *rest, char separator, aw_str *part);

/* Reads decimal digits, and nothing else. A value past INT64_MAX saturates. */
bool aw_str_to_int(aw_str str, int64_t *value);

/* Writes it in decimal, with no NUL, and gives the length. Several times faster than snprintf. */
enum { AW_INT_CHARS = 20 };
size_t aw_print_int(char out[AW_INT_CHARS], int64_t value);

/* A heap copy that ends in a NUL. */
char *aw_str_dup(aw_str str);

/* A growing buffer, ready when zeroed. Once it holds anything, a NUL follows its bytes. Growing
 * moves them, so what is added must not lie in the buffer itself. */
typedef struct aw_buf {
    char *data;
    size_t size, capacity;
} aw_buf;

void aw_buf_reserve(aw_buf *buf, size_t extra);
void aw_buf_add_int(aw_buf *buf, int64_t value);
void aw_buf_printf(aw_buf *buf, const char *format, ...) AW_PRINTF(2, 3);
void aw_buf_vprintf(aw_buf *buf, const char *format, va_list args) AW_PRINTF(2, 0);
void aw_buf_free(aw_buf *buf);

static inline void aw_buf_add(aw_buf *buf, aw_str bytes)
{
    if (!buf->data || buf->capacity - buf->size <= bytes.size)
        aw_buf_reserve(buf, bytes.size);
    if (bytes.size)
        memcpy(buf->data + buf->size, bytes.data, bytes.size);
    buf->size += bytes.size;
    buf->data[buf->size] = '\0';
}

static inline void aw_buf_add_char(aw_buf *buf, char c)
{
    aw_buf_add(buf, (aw_str){&c, 1});
}

static inline void aw_buf_truncate(aw_buf *buf, size_t size)
{
    buf->size = size;
    if (buf->data)
        buf->data[size] = '\0';
}

static inline aw_str aw_buf_str(const aw_buf *buf)
{
    return (aw_str){buf->data ? buf->data : "", buf->size};
}

/* Memory that is released all at once. Ready when zeroed. */
typedef struct aw_arena {
    struct aw_arena_block *block;
} aw_arena;

[[gnu::returns_nonnull]] void *aw_arena_alloc(aw_arena *arena, size_t size); /* Zeroed. */
[[gnu::returns_nonnull]] char *aw_arena_dup(aw_arena *arena, aw_str str);    /* NUL last. */
char *aw_arena_printf(aw_arena *arena, const char *format, ...) AW_PRINTF(2, 3);
void aw_arena_free(aw_arena *arena);
