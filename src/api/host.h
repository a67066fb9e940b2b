/* Hosts, as a Host header, a URL or --listen spells them. */
#pragma once

#include <aw/memory.h>

/* Without the port, if it has one, nor the brackets of an IPv6 address. `*port` is what follows the
 * colon, or absent; `port` may be null. */
aw_str akis_host_of(aw_str authority, aw_str *port);

/* Whether `host`, as the above gives it, can only mean this machine. */
bool akis_is_loopback(aw_str host);
