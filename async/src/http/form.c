#include <aw/crypto.h>
#include <aw/form.h>
#include <aw/http.h>

#include <inttypes.h>
#include <stdio.h>

static void add_percent(aw_buf *out, char c)
{
    static const char digits[] = "0123456789ABCDEF";
    unsigned char byte = (unsigned char)c;
    aw_buf_add(out, (aw_str){(char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3});
}

static void add_urlencoded(aw_buf *out, aw_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i], lower = aw_lower(c);
        if ((lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || (c && strchr("*-._", c)))
            aw_buf_add_char(out, c);
        else if (c == ' ')
            aw_buf_add_char(out, '+');
        else
            add_percent(out, c);
    }
}

void aw_form_urlencode(aw_buf *out, aw_form form)
{
    for (size_t i = 0; i < form.count; i++) {
        const aw_form_field *field = &form.fields[i];
        if (i)
            aw_buf_add_char(out, '&');
        add_urlencoded(out, field->name);
        aw_buf_add_char(out, '=');
        add_urlencoded(out, field->filename.data ? field->filename : field->value);
    }
}

static void add_with_crlf(aw_buf *out, aw_str text)
{
    size_t begin = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '\r' && text.data[i] != '\n')
            continue;
        aw_buf_add(out, (aw_str){text.data + begin, i - begin});
        aw_buf_add(out, AW_STR("\r\n"));
        i += text.data[i] == '\r' && i + 1 < text.size && text.data[i + 1] == '\n';
        begin = i + 1;
    }
    if (begin < text.size)
        aw_buf_add(out, (aw_str){text.data + begin, text.size - begin});
}

static void add_parameter(aw_buf *out, const char *name, aw_str value)
{
    aw_buf_printf(out, "; %s=\"", name);
    for (size_t i = 0; i < value.size; i++) {
        char c = value.data[i];
        if (c == '"' || c == '\r' || c == '\n')
            add_percent(out, c);
        else
            aw_buf_add_char(out, c);
    }
    aw_buf_add_char(out, '"');
}

static void add_part(aw_buf *out, const aw_form_field *field)
{
    aw_buf name = {};
    add_with_crlf(&name, field->name);
    aw_buf_add(out, AW_STR("Content-Disposition: form-data"));
    add_parameter(out, "name", aw_buf_str(&name));
    aw_buf_free(&name);

    if (!field->filename.data) {
        aw_buf_add(out, AW_STR("\r\n\r\n"));
        add_with_crlf(out, field->value);
        return;
    }
    bool typed = field->type.size && aw_header_is_valid(AW_STR("Content-Type"), field->type);
    add_parameter(out, "filename", field->filename);
    aw_buf_add(out, AW_STR("\r\nContent-Type: "));
    aw_buf_add(out, typed ? field->type : AW_STR("application/octet-stream"));
    aw_buf_add(out, AW_STR("\r\n\r\n"));
    aw_buf_add(out, field->value);
}

aw_form_type aw_form_multipart(aw_buf *out, aw_form form)
{
    /* Nobody can guess 128 bits, so the fields need no search for the boundary. */
    uint64_t chance[2];
    aw_randomize(chance, sizeof chance);
    aw_form_type type;
    snprintf(type.text, sizeof type.text,
             "multipart/form-data; boundary=----aw%016" PRIx64 "%016" PRIx64, chance[0], chance[1]);
    const char *boundary = strchr(type.text, '=') + 1;

    for (size_t i = 0; i < form.count; i++) {
        aw_buf_printf(out, "--%s\r\n", boundary);
        add_part(out, &form.fields[i]);
        aw_buf_add(out, AW_STR("\r\n"));
    }
    aw_buf_printf(out, "--%s--\r\n", boundary);
    return type;
}
