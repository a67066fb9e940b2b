#include "base/secrets.h"

#include "base/text.h"

#define ESCAPE_LEADS "%+\\&"

static aw_str *secrets;
static size_t secret_count;

void akis_hide_secret(aw_str secret)
{
    if (secret.size)
        *AW_PUSH(secrets, secret_count) = (aw_str){aw_str_dup(secret), secret.size};
}

void akis_forget_secrets()
{
    for (size_t i = 0; i < secret_count; i++)
        free((char *)secrets[i].data);
    free(secrets);
    secrets = nullptr;
    secret_count = 0;
}

bool akis_has_secrets()
{
    return secret_count > 0;
}

static aw_str after(aw_str text, size_t size)
{
    return (aw_str){text.data + size, text.size - size};
}

static bool take(aw_str *text, const char *word)
{
    size_t size = strlen(word);
    if (text->size < size || !aw_str_is((aw_str){text->data, size}, word))
        return false;
    *text = after(*text, size);
    return true;
}

/* Takes up to `most` digits, if they spell `number`. */
static bool take_number(aw_str *text, unsigned base, size_t most, unsigned number)
{
    static const char digits[] = "0123456789abcdef";
    unsigned value = 0;
    size_t size = 0;
    for (const char *digit; size < most && size < text->size &&
                            (digit = memchr(digits, aw_lower(text->data[size]), base));
         size++)
        value = value * base + (unsigned)(digit - digits);
    *text = after(*text, size);
    return size && value == number;
}

static bool take_json_escape(aw_str *text, unsigned code)
{
    if (code > 0xffff)
        return take_json_escape(text, 0xd7c0 + (code >> 10)) &&
               take_json_escape(text, 0xdc00 + (code & 0x3ff));
    return take(text, "\\u") && take_number(text, 16, 4, code);
}

static bool take_short_escape(aw_str *text, unsigned code)
{
    static const struct {
        unsigned code;
        const char *spelling;
    } escapes[] = {
        {' ', "+"},    {'/', "\\/"},  {'"', "\\\""},   {'\\', "\\\\"},
        {'\n', "\\n"}, {'\r', "\\r"}, {'\t', "\\t"},   {'&', "&amp;"},
        {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&apos;"},
    };
    for (size_t i = 0; i < AW_COUNT(escapes); i++) {
        if (escapes[i].code == code && take(text, escapes[i].spelling))
            return true;
    }
    return false;
}

static unsigned first_character(aw_str text, size_t *size)
{
    unsigned code = (unsigned char)text.data[0];
    *size = 1;
    if (code < 0x80 || !akis_utf8_sequence(text, size))
        return code;
    code &= 0xffU >> (*size + 1);
    for (size_t i = 1; i < *size; i++)
        code = code << 6 | ((unsigned char)text.data[i] & 0x3f);
    return code;
}

/* Moves both on if `text` begins with an escape for what `secret` begins with. */
static bool take_escaped(aw_str *text, aw_str *secret)
{
    size_t size = 1;
    aw_str rest = *text;
    bool found;
    if (take(&rest, "%")) {
        found = take_number(&rest, 16, 2, (unsigned char)secret->data[0]);
    } else {
        unsigned code = first_character(*secret, &size);
        if (take(&rest, "&#"))
            found = take_number(&rest, take(&rest, "x") ? 16 : 10, 7, code) && take(&rest, ";");
        else
            found = take_short_escape(&rest, code) || take_json_escape(&rest, code);
    }
    if (found) {
        *text = rest;
        *secret = after(*secret, size);
    }
    return found;
}

/* How many bytes of `text` spell the secret, or 0. Encoders differ in what they escape, so each
 * character may come either way. Where both readings fit, `literal` chooses. */
static size_t match(aw_str secret, aw_str text, bool literal)
{
    aw_str rest = text;
    while (secret.size && rest.size) {
        bool same = rest.data[0] == secret.data[0];
        if (!(same && literal) && strchr(ESCAPE_LEADS, rest.data[0]) &&
            take_escaped(&rest, &secret))
            continue;
        if (!same)
            return 0;
        rest = after(rest, 1);
        secret = after(secret, 1);
    }
    return secret.size ? 0 : text.size - rest.size;
}

static aw_str secret_at(const akis_secrecy *secrecy, size_t index)
{
    return index < secret_count ? secrets[index] : secrecy->more[index - secret_count];
}

static size_t longest_secret(const akis_secrecy *secrecy, aw_str text)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count + secrecy->more_count; i++) {
        aw_str secret = secret_at(secrecy, i);
        if (secret.size < secrecy->least_bytes)
            continue;
        size_t size = match(secret, text, false) ?: match(secret, text, true);
        longest = size > longest ? size : longest;
    }
    return longest;
}

void akis_redact_with(aw_buf *out, aw_str text, const akis_secrecy *secrecy)
{
    size_t count = secret_count + secrecy->more_count, copied = 0;
    bool may_begin[256] = {};
    for (const char *c = ESCAPE_LEADS; *c; c++)
        may_begin[(unsigned char)*c] = true;
    for (size_t i = 0; i < count; i++)
        may_begin[(unsigned char)secret_at(secrecy, i).data[0]] = true;

    for (size_t at = 0; count && at < text.size;) {
        size_t hidden =
            may_begin[(unsigned char)text.data[at]] ? longest_secret(secrecy, after(text, at)) : 0;
        if (hidden) {
            aw_buf_add(out, (aw_str){text.data + copied, at - copied});
            aw_buf_add(out, AW_STR("***"));
            copied = at + hidden;
        }
        at += hidden ?: 1;
    }
    aw_buf_add(out, (aw_str){text.data + copied, text.size - copied});
}

void akis_redact(aw_buf *out, aw_str text)
{
    akis_redact_with(out, text, &(akis_secrecy){});
}
