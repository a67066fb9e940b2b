#include "site.h"

#include <aw/fetch.h>

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <stdio.h>

typedef struct {
    unsigned char bytes[16];
    int64_t bits; /* 32 or 128; 0 for what is not an address. */
} ip_address;

static bool fill_site(aw_site *site, const char *scheme, char *host, const char *port)
{
    bool secure = strcmp(scheme, "https") == 0, bracketed = host[0] == '[';
    size_t size = strlen(host);
    if ((!secure && strcmp(scheme, "http") != 0) || size >= sizeof site->host)
        return false;
    for (char *c = host; *c; c++)
        *c = aw_lower(*c);
    site->secure = secure;
    site->port = (int)strtol(port, nullptr, 10);
    bool usual = site->port == (secure ? 443 : 80);
    snprintf(site->origin, sizeof site->origin, "%s://%s%s%s", scheme, host, usual ? "" : ":",
             usual ? "" : port);
    snprintf(site->host, sizeof site->host, "%.*s", (int)size - 2 * bracketed, host + bracketed);
    return true;
}

bool aw__site_parse(const char *url, aw_site *site)
{
    char *scheme = nullptr, *host = nullptr, *port = nullptr;
    CURLU *parts = curl_url();
    bool valid = curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_HOST, &host, CURLU_PUNYCODE) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 fill_site(site, scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return valid;
}

aw_str aw__site_prefix(const char *url)
{
    size_t size = strcspn(url, "/");
    size += strspn(url + size, "/");
    return (aw_str){url, size + strcspn(url + size, "/?#")};
}

static aw_str path_of(const char *url)
{
    url += aw__site_prefix(url).size;
    return (aw_str){url, strcspn(url, "?#")};
}

/* In place. Servers on Windows take a backslash for a slash, and some end a name at a NUL. */
static void decode_path(char *path)
{
    char *to = path;
    for (const char *c = path; *c; c++) {
        char byte = *c;
        if (byte == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2])) {
            byte = (char)strtol((char[]){c[1], c[2], '\0'}, nullptr, 16);
            c += 2;
        }
        *to++ = (char)(byte == '\\' || byte == '\0' ? '/' : byte);
    }
    *to = '\0';
}

static bool climbs(aw_str path)
{
    enum { DECODINGS = 3 }; /* Each gateway on the way may do one. */
    char *plain = aw_str_dup(path);
    for (int i = 0; i < DECODINGS; i++)
        decode_path(plain);
    const char *dots = plain;
    while ((dots = strstr(dots, "/..")) && !strchr("/;?# \t\r\n", dots[3]))
        dots++;
    bool found = dots != nullptr;
    free(plain);
    return found;
}

static bool parse_without_user(const char *url, aw_site *site)
{
    return !memchr(url, '@', aw__site_prefix(url).size) && aw__site_parse(url, site);
}

bool aw_url_is_below(const char *url, const char *base)
{
    aw_site site, home;
    if (!parse_without_user(url, &site) || !parse_without_user(base, &home) ||
        strcmp(site.origin, home.origin) != 0)
        return false;
    aw_str path = path_of(url), root = path_of(base);
    root.size -= root.size && root.data[root.size - 1] == '/';
    return path.size >= root.size && memcmp(path.data, root.data, root.size) == 0 &&
           (path.size == root.size || path.data[root.size] == '/') && !climbs(path);
}

static ip_address ip_of(aw_str text)
{
    char copy[INET6_ADDRSTRLEN];
    ip_address ip = {};
    snprintf(copy, sizeof copy, "%.*s", AW_STR_ARG(text));
    if (inet_pton(AF_INET, copy, ip.bytes) == 1)
        ip.bits = 32;
    else if (inet_pton(AF_INET6, copy, ip.bytes) == 1)
        ip.bits = 128;
    return ip;
}

static bool is_in_network(ip_address ip, aw_str pattern)
{
    aw_str base;
    aw_str_next(&pattern, '/', &base);
    ip_address network = ip_of(base);
    int64_t bits = ip.bits;
    if (network.bits != ip.bits || (pattern.size && !aw_str_to_int(pattern, &bits)) ||
        bits > ip.bits)
        return false;
    for (int64_t i = 0; i < bits; i++) {
        if ((ip.bytes[i / 8] ^ network.bytes[i / 8]) & (0x80 >> i % 8))
            return false;
    }
    return true;
}

static bool is_in_domain(aw_str host, aw_str domain)
{
    for (; domain.size && (domain.data[0] == '*' || domain.data[0] == '.'); domain.size--)
        domain.data++;
    if (!domain.size || domain.size > host.size)
        return false;
    const char *tail = host.data + host.size - domain.size;
    return aw_str_is(domain, tail) && (tail == host.data || tail[-1] == '.');
}

/* `list` is as in no_proxy: domains, addresses, networks or "*", between commas. */
static bool is_listed(const aw_site *site, const char *list)
{
    aw_str host = aw_str_of(site->host);
    ip_address ip = ip_of(host);
    for (aw_str rest = aw_str_of(list), item; aw_str_next(&rest, ',', &item);) {
        item = aw_str_trim(item);
        if (aw_str_is(item, "*") || (ip.bits ? is_in_network(ip, item) : is_in_domain(host, item)))
            return true;
    }
    return false;
}

bool aw__site_needs_lookup(const aw_site *site)
{
    return !is_listed(site, "0.0.0.0/0,::/0,localhost");
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

const char *aw__site_proxy(const aw_site *site)
{
    /* Not HTTP_PROXY, which a CGI program gets from its client's Proxy header. */
    const char *proxy =
        site->secure ? variable("https_proxy") ?: variable("HTTPS_PROXY") : variable("http_proxy");
    proxy = proxy ?: variable("all_proxy") ?: variable("ALL_PROXY");
    bool direct = !proxy || is_listed(site, "localhost,127.0.0.0/8,::1") ||
                  is_listed(site, variable("no_proxy") ?: variable("NO_PROXY") ?: "");
    return direct ? "" : proxy;
}
