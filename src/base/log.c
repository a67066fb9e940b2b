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

/* How many bytes of `text` spell `c` as a URL might: encoders differ in what they escape. */
static size_t spelling_of(char c, aw_str text, bool escapes)
{
    static const char hex[] = "0123456789abcdef";
    unsigned byte = (unsigned char)c;
    if (escapes && text.size >= 3 && text.data[0] == '%' &&
        aw_lower(text.data[1]) == hex[byte >> 4] && aw_lower(text.data[2]) == hex[byte & 15])
        return 3;
    return text.size && (text.data[0] == c || (c == ' ' && text.data[0] == '+'));
}

static size_t match(aw_str secret, aw_str text, bool escapes_percent)
{
    size_t at = 0;
    for (size_t i = 0; i < secret.size; i++) {
        char c = secret.data[i];
        size_t size =
            spelling_of(c, (aw_str){text.data + at, text.size - at}, c != '%' || escapes_percent);
        if (!size)
            return 0;
        at += size;
    }
    return at;
}

static size_t longest_secret_at(const char *at, size_t left)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count; i++) {
        if (*at != *secrets[i].data && *at != '%' && *at != '+')
            continue;
        aw_str text = {at, left};
        size_t size = match(secrets[i], text, true) ?: match(secrets[i], text, false);
        longest = size > longest ? size : longest;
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
