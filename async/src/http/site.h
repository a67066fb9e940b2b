/* Where a URL leads, and whether through a proxy. */
#pragma once

#include <aw/memory.h>

typedef struct aw_site {
    char origin[272]; /* "scheme://host:port" in lower case, without the scheme's own port. */
    char host[256];   /* In ASCII, and without the brackets of an IPv6 address. */
    int port;
    bool secure;
} aw_site;

/* False unless `url` is a whole http or https URL. */
bool aw__site_parse(const char *url, aw_site *site);

/* The start of `url` up to its path. If that equals a site's origin, the URL is of that site. */
aw_str aw__site_prefix(const char *url);

/* False for an IP address and for localhost. */
bool aw__site_needs_lookup(const aw_site *site);

/* The proxy that the environment names for the site, or "". */
const char *aw__site_proxy(const aw_site *site);
