#include "api/host.h"

#include <arpa/inet.h>

aw_str akis_host_of(aw_str authority, aw_str *port)
{
    const char *end = authority.data + authority.size;
    const char *colon = memrchr(authority.data, ':', authority.size);
    if (colon && memchr(colon, ']', (size_t)(end - colon)))
        colon = nullptr;
    if (port)
        *port = colon ? (aw_str){colon + 1, (size_t)(end - colon - 1)} : (aw_str){};
    aw_str host = {authority.data, (size_t)((colon ?: end) - authority.data)};
    bool bracketed = host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    return bracketed ? (aw_str){host.data + 1, host.size - 2} : host;
}

bool akis_is_loopback(aw_str host)
{
    char *text = aw_str_dup(host);
    struct in_addr v4;
    struct in6_addr v6;
    bool loopback =
        aw_str_is(host, "localhost") ||
        (inet_pton(AF_INET, text, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
        (inet_pton(AF_INET6, text, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
    free(text);
    return loopback;
}
