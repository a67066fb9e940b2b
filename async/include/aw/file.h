/* Regular files, on threads of their own so that the loop stays free.
 *
 * All but aw_lines_close and the blocking one suspend and are cancellable. A write or a removal
 * that has begun is seen to its end, so a cancelled one changed nothing. Failures are AW_NOT_FOUND,
 * AW_INVALID (not a regular file), AW_TOO_LARGE, AW_IO or AW_FULL (no thread), and name the path.
 */
#pragma once

#include <aw/task.h>

typedef struct aw_file_info {
    int64_t bytes;
    int64_t modified_ms; /* Since 1970. */
    bool is_folder;
} aw_file_info;

/* The caller frees `*bytes`. */
int aw_file_read(const char *path, size_t max_bytes, aw_buf *bytes, aw_error *err);

/* The same, on the calling thread, which may be any: for code that must not suspend. Its
 * message is the cause alone. */
int aw_file_read_blocking(const char *path, size_t max_bytes, aw_buf *bytes, aw_error *err);

/* Both create the file if need be, and sync its data. Writing replaces the content in place. */
int aw_file_write(const char *path, aw_str bytes, aw_error *err);
int aw_file_append(const char *path, aw_str bytes, aw_error *err);

int aw_file_stat(const char *path, aw_file_info *info, aw_error *err);

/* A file, or an empty folder. */
int aw_file_remove(const char *path, aw_error *err);

/* Reads a file of any size line by line, for one task at a time. The caller closes `*lines`. */
typedef struct aw_lines aw_lines;
int aw_lines_open(const char *path, size_t max_line_bytes, aw_lines **lines, aw_error *err);
void aw_lines_close(aw_lines *lines);

/* `*line` has no LF, CRLF or byte order mark, ends in a NUL, and lasts until the next call.
 * Returns AW_CLOSED after the last line. */
int aw_lines_next(aw_lines *lines, aw_str *line, aw_error *err);
