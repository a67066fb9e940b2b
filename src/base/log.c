#include "base/log.h"

#include "base/log_writer.h"
#include "base/time.h"

#include <aw/loop.h>

enum { MAX_LINE_BYTES = 4096 };

void akis_log(const char *level, const char *format, ...)
{
    aw_buf raw = {}, safe = {}, line = {};
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&raw, format, args);
    va_end(args);
    akis_redact(&safe, aw_buf_str(&raw));

    aw_buf_printf(&line, "%s %s: ", akis_time_text(aw_wall_ms()).chars, level);
    for (size_t i = 0; i < safe.size && i < MAX_LINE_BYTES; i++) {
        unsigned char c = (unsigned char)safe.data[i];
        if (c < ' ' || c == 0x7f)
            aw_buf_printf(&line, "\\x%02x", c);
        else
            aw_buf_add_char(&line, (char)c);
    }
    aw_buf_add(&line, safe.size > MAX_LINE_BYTES ? AW_STR("...\n") : AW_STR("\n"));
    akis_log_write(aw_buf_str(&line));
    aw_buf_free(&raw);
    aw_buf_free(&safe);
    aw_buf_free(&line);
}
