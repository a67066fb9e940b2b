#include <aw/http.h>

#include <curl/curl.h>

const char *aw_headers_get(aw_headers headers, const char *name)
{
    aw_str wanted = aw_str_of(name);
    for (size_t i = 0; i < headers.count; i++) {
        if (aw_str_is(wanted, headers.items[i].name))
            return headers.items[i].value;
    }
    return nullptr;
}

bool aw_http_is_token(aw_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = aw_lower(text.data[i]);
        bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
        if (!alphanumeric && (!c || !strchr("-!#$%&'*+.^_`|~", c)))
            return false;
    }
    return text.size > 0;
}

bool aw_header_is_valid(aw_str name, aw_str value)
{
    for (size_t i = 0; i < value.size; i++) {
        unsigned char c = (unsigned char)value.data[i];
        if ((c < ' ' && c != '\t') || c == 0x7f)
            return false;
    }
    return aw_http_is_token(name);
}

bool aw_header_is_transport(const char *name)
{
    static const char *const names[] = {
        "connection", "content-length", "expect",  "keep-alive",
        "te",         "trailer",        "upgrade", "transfer-encoding",
    };
    aw_str given = aw_str_of(name);
    for (size_t i = 0; i < AW_COUNT(names); i++) {
        if (aw_str_is(given, names[i]))
            return true;
    }
    return false;
}

const char *aw_http_reason(int status)
{
    static const char *const phrases[] = {
        [200] = "OK",
        [201] = "Created",
        [202] = "Accepted",
        [204] = "No Content",
        [301] = "Moved Permanently",
        [302] = "Found",
        [303] = "See Other",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [308] = "Permanent Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [402] = "Payment Required",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [408] = "Request Timeout",
        [409] = "Conflict",
        [410] = "Gone",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [415] = "Unsupported Media Type",
        [422] = "Unprocessable Content",
        [429] = "Too Many Requests",
        [431] = "Request Header Fields Too Large",
        [500] = "Internal Server Error",
        [501] = "Not Implemented",
        [502] = "Bad Gateway",
        [503] = "Service Unavailable",
        [504] = "Gateway Timeout",
    };
    return (size_t)status < AW_COUNT(phrases) && phrases[status] ? phrases[status] : "";
}

int aw_retry_after_parse(const char *header, int64_t now_ms, int64_t *delay_ms)
{
    aw_str text = aw_str_trim(aw_str_of(header ?: ""));
    int64_t seconds;
    if (aw_str_to_int(text, &seconds)) {
        *delay_ms = seconds > INT64_MAX / 1000 ? INT64_MAX : seconds * 1000;
        return AW_OK;
    }
    /* Each of HTTP's three forms has a time of day. libcurl alone would read "-20260101" too. */
    seconds = memchr(text.data, ':', text.size) ? curl_getdate(header, nullptr) : -1;
    if (seconds == -1)
        return AW_INVALID;
    *delay_ms = seconds * 1000 > now_ms ? seconds * 1000 - now_ms : 0;
    return AW_OK;
}
