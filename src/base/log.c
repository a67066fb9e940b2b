#include "base/log.h"

#include "base/log_writer.h"
#include "base/time.h"

#include <aw/loop.h>

enum { MAX_LINE_BYTES = 4096 };

static aw_str *secrets;
static size_t secret_count;

void akis_hide_secret(aw_str secret)
{
    if (secret.size)
        *AW_PUSH(secrets, secret_count) = (aw_str){aw_str_dup(secret), secret.size};
}

void akis_forget_secrets(void)
{
    for (size_t i = 0; i < secret_count; i++)
        free((char *)secrets[i].data);
    free(secrets);
    secrets = NULL;
    secret_count = 0;
}

bool akis_has_secrets(void)
{
    return secret_count > 0;
}

static size_t longest_secret_at(const char *at, size_t left)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count; i++) {
        aw_str secret = secrets[i];
        if (*at == *secret.data && secret.size > longest && secret.size <= left &&
            memcmp(at, secret.data, secret.size) == 0)
            longest = secret.size;
    }
    return longest;
}

void akis_redact(aw_buf *out, aw_str text)
{
    size_t copied = 0;
    for (size_t at = 0; secret_count && at < text.size;) {
        size_t hidden = longest_secret_at(text.data + at, text.size - at);
        if (hidden) {
            aw_buf_add(out, (aw_str){text.data + copied, at - copied});
            aw_buf_add(out, AW_STR("***"));
            copied = at + hidden;
        }
        at += hidden ?: 1;
    }
    aw_buf_add(out, (aw_str){text.data + copied, text.size - copied});
}

void akis_log(const char *level, const char *format, ...)
{
    aw_buf raw = {0}, safe = {0}, line = {0};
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
