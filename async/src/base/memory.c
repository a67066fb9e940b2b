#include <aw/memory.h>

#include <stdio.h>

enum { FIRST_BLOCK_BYTES = 480, LARGEST_BLOCK_BYTES = 256 * 1024 };

struct aw_arena_block {
    struct aw_arena_block *previous;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

[[noreturn]] static void out_of_memory(size_t size)
{
    aw_panic("out of memory (%zu bytes wanted)", size);
}

/* Refuses a size so large that adding to it could wrap round to a small one. */
static size_t possible(size_t size)
{
    if (size > PTRDIFF_MAX)
        out_of_memory(size);
    return size;
}

void *aw_realloc(void *memory, size_t size)
{
    void *moved = realloc(memory, size ? size : 1);
    if (!moved)
        out_of_memory(size);
    return moved;
}

void *aw_alloc(size_t size)
{
    return memset(aw_realloc(nullptr, size), 0, size);
}

char *aw_strdup(const char *text)
{
    return text ? aw_str_dup(aw_str_of(text)) : nullptr;
}

char *aw_format(const char *format, ...)
{
    aw_buf buf = {};
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&buf, format, args);
    va_end(args);
    return buf.data;
}

void *aw_array_grow(void *array, size_t count, size_t item_size)
{
    if (count == 0 || (count >= 4 && (count & (count - 1)) == 0))
        array = aw_realloc(array, (count ? count * 2 : 4) * item_size);
    memset((char *)array + count * item_size, 0, item_size);
    return array;
}

void aw_buf_reserve(aw_buf *buf, size_t extra)
{
    if (buf->data && buf->capacity - buf->size > extra)
        return;
    size_t wanted = buf->size + possible(extra) + 1;
    size_t doubled = buf->capacity ? buf->capacity * 2 : 256;
    buf->capacity = wanted > doubled ? wanted : doubled;
    buf->data = aw_realloc(buf->data, buf->capacity);
    buf->data[buf->size] = '\0';
}

size_t aw_print_int(char out[AW_INT_CHARS], int64_t value)
{
    char digits[AW_INT_CHARS];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0)
        digits[--at] = '-';
    for (size_t i = at; i < sizeof digits; i++)
        out[i - at] = digits[i];
    return sizeof digits - at;
}

void aw_buf_add_int(aw_buf *buf, int64_t value)
{
    aw_buf_reserve(buf, AW_INT_CHARS);
    aw_buf_truncate(buf, buf->size + aw_print_int(buf->data + buf->size, value));
}

void aw_buf_vprintf(aw_buf *buf, const char *format, va_list args)
{
    size_t size = 0;
    do {
        aw_buf_reserve(buf, size);
        va_list copy;
        va_copy(copy, args);
        int written = vsnprintf(buf->data + buf->size, buf->capacity - buf->size, format, copy);
        va_end(copy);
        size = written < 0 ? 0 : (size_t)written;
    } while (size >= buf->capacity - buf->size);
    buf->size += size;
}

void aw_buf_printf(aw_buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(buf, format, args);
    va_end(args);
}

void aw_buf_free(aw_buf *buf)
{
    free(buf->data);
    *buf = (aw_buf){};
}

static void *arena_take(aw_arena *arena, size_t size)
{
    size = (possible(size) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct aw_arena_block *block = arena->block;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = block ? block->capacity * 2 : FIRST_BLOCK_BYTES;
        if (capacity > LARGEST_BLOCK_BYTES)
            capacity = LARGEST_BLOCK_BYTES;
        if (capacity < size)
            capacity = size;
        block = aw_realloc(nullptr, sizeof *block + capacity);
        *block = (struct aw_arena_block){.previous = arena->block, .capacity = capacity};
        arena->block = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void *aw_arena_alloc(aw_arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

static char *copy_to(char *copy, aw_str str)
{
    if (str.size)
        memcpy(copy, str.data, str.size);
    copy[str.size] = '\0';
    return copy;
}

char *aw_str_dup(aw_str str)
{
    return copy_to(aw_realloc(nullptr, str.size + 1), str);
}

char *aw_arena_dup(aw_arena *arena, aw_str str)
{
    return copy_to(arena_take(arena, str.size + 1), str);
}

char *aw_arena_printf(aw_arena *arena, const char *format, ...)
{
    aw_buf buf = {};
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&buf, format, args);
    va_end(args);
    char *text = aw_arena_dup(arena, aw_buf_str(&buf));
    aw_buf_free(&buf);
    return text;
}

void aw_arena_free(aw_arena *arena)
{
    while (arena->block) {
        struct aw_arena_block *block = arena->block;
        arena->block = block->previous;
        free(block);
    }
}
