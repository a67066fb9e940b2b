#include "json/schema/format.h"

#include "base/id.h"
#include "json/schema/uri.h"

#include <arpa/inet.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define URI_PLAIN LETTERS DIGITS "-._~!$&'()*+,;="

static aw_str take(aw_str *text, size_t size)
{
    aw_str taken = {text->data, size};
    *text = (aw_str){text->data + size, text->size - size};
    return taken;
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* Takes one character if it is among `set`. */
static bool take_one(aw_str *text, const char *set)
{
    return text->size && is_among(*text->data, set) && take(text, 1).size;
}

/* Takes all leading characters that are among `set`, and gives their count. */
static size_t take_all(aw_str *text, const char *set)
{
    size_t count = 0;
    while (take_one(text, set))
        count++;
    return count;
}

static bool consists_of(aw_str text, const char *set)
{
    return take_all(&text, set) && !text.size;
}

static bool take_number(aw_str *text, size_t digits, int64_t most, int64_t *number)
{
    return text->size >= digits && aw_str_to_int(take(text, digits), number) && *number <= most;
}

/* Dates and times: RFC 3339. */

static bool is_date(aw_str text)
{
    static const int days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int64_t year, month, day;
    if (!take_number(&text, 4, 9999, &year) || !take_one(&text, "-") ||
        !take_number(&text, 2, 12, &month) || !take_one(&text, "-"))
        return false;
    bool leap = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return take_number(&text, 2, days[month] + leap, &day) && day > 0 && !text.size;
}

static bool take_clock(aw_str *text, int64_t *minutes)
{
    int64_t hour, minute;
    if (!take_number(text, 2, 23, &hour) || !take_one(text, ":") ||
        !take_number(text, 2, 59, &minute))
        return false;
    *minutes = hour * 60 + minute;
    return true;
}

static bool is_time(aw_str text)
{
    enum { DAY_MINUTES = 24 * 60 };
    int64_t minutes, second, offset = 0;
    if (!take_clock(&text, &minutes) || !take_one(&text, ":") ||
        !take_number(&text, 2, 60, &second) || (take_one(&text, ".") && !take_all(&text, DIGITS)))
        return false;
    bool west = take_one(&text, "-");
    if (west || take_one(&text, "+") ? !take_clock(&text, &offset) : !take_one(&text, "Zz"))
        return false;
    /* A leap second ends a day of UTC. */
    int64_t utc_minutes = (minutes + (west ? offset : -offset) + DAY_MINUTES) % DAY_MINUTES;
    return !text.size && (second < 60 || utc_minutes == DAY_MINUTES - 1);
}

static bool is_date_time(aw_str text)
{
    return text.size > 10 && is_date(take(&text, 10)) && take_one(&text, "Tt") && is_time(text);
}

/* Numbers with units, which must be neighbours in `units`. */
static bool are_amounts(aw_str text, const char *units)
{
    const char *unit = nullptr;
    while (take_all(&text, DIGITS)) {
        if (!text.size || !is_among(*text.data, units))
            return false;
        const char *next = strchr(units, *take(&text, 1).data);
        if (unit && next != unit + 1)
            return false;
        unit = next;
    }
    return unit && !text.size;
}

static bool is_duration(aw_str text)
{
    aw_str date;
    if (!take_one(&text, "P") || !aw_str_next(&text, 'T', &date))
        return false;
    if (!text.data)
        return are_amounts(date, "YMD") || are_amounts(date, "W");
    return (!date.size || are_amounts(date, "YMD")) && are_amounts(text, "HMS");
}

/* Hosts and mailboxes: RFC 1123 and RFC 5321. */

static bool is_address(int family, aw_str text)
{
    char copy[INET6_ADDRSTRLEN] = {};
    if (text.size >= sizeof copy || !consists_of(text, HEX ".:"))
        return false;
    memcpy(copy, text.data, text.size);
    return inet_pton(family, copy, &(struct in6_addr){}) == 1;
}

static bool is_ipv4(aw_str text)
{
    return is_address(AF_INET, text);
}

static bool is_ipv6(aw_str text)
{
    return is_address(AF_INET6, text);
}

static bool is_hostname(aw_str text)
{
    bool fits = text.size <= 253;
    for (aw_str label; fits && aw_str_next(&text, '.', &label);)
        fits = label.size <= 63 && consists_of(label, LETTERS DIGITS "-") && *label.data != '-' &&
               label.data[label.size - 1] != '-';
    return fits;
}

static bool take_local_part(aw_str *text)
{
    if (take_one(text, "\"")) {
        while (!take_one(text, "\"")) {
            take_one(text, "\\");
            if (!text->size || *text->data < ' ' || *take(text, 1).data > '~')
                return false;
        }
        return true;
    }
    do {
        if (!take_all(text, LETTERS DIGITS "!#$%&'*+-/=?^_`{|}~"))
            return false;
    } while (take_one(text, "."));
    return true;
}

static bool is_email(aw_str text)
{
    if (!take_local_part(&text) || !take_one(&text, "@"))
        return false;
    if (!take_one(&text, "["))
        return is_hostname(text);
    aw_str literal;
    if (!aw_str_next(&text, ']', &literal) || !text.data || text.size)
        return false;
    return is_ipv4(literal) ||
           (literal.size > 5 && aw_str_is(take(&literal, 5), "IPv6:") && is_ipv6(literal));
}

/* URIs: RFC 3986. An IRI may also hold what is not ASCII. */

static bool is_escaped(aw_str text, const char *plain, bool international)
{
    while (take_all(&text, plain), text.size) {
        if (international && (unsigned char)*text.data > 0x7f)
            take(&text, 1);
        else if (!take_one(&text, "%") || text.size < 2 || !consists_of(take(&text, 2), HEX))
            return false;
    }
    return true;
}

static bool is_authority(aw_str text, bool international)
{
    aw_str part;
    if (memchr(text.data, '@', text.size) && aw_str_next(&text, '@', &part) &&
        !is_escaped(part, URI_PLAIN ":", international))
        return false;
    if (take_one(&text, "[")) {
        if (!aw_str_next(&text, ']', &part) || !text.data || !is_ipv6(part) ||
            (text.size && !take_one(&text, ":")))
            return false;
    } else if (aw_str_next(&text, ':', &part) && !is_escaped(part, URI_PLAIN, international)) {
        return false;
    }
    return !text.size || consists_of(text, DIGITS);
}

static bool is_reference(aw_str text, bool absolute, bool international)
{
    akis_uri uri = akis_uri_split(text);
    bool scheme_fits = uri.scheme.data ? consists_of(uri.scheme, LETTERS DIGITS "+-.") &&
                                             is_among(*uri.scheme.data, LETTERS)
                                       : !absolute;
    return scheme_fits && (!uri.authority.data || is_authority(uri.authority, international)) &&
           is_escaped(uri.path, URI_PLAIN ":@/", international) &&
           is_escaped(uri.query, URI_PLAIN ":@/?", international) &&
           is_escaped(uri.fragment, URI_PLAIN ":@/?", international);
}

static bool is_uri(aw_str text)
{
    return is_reference(text, true, false);
}

static bool is_uri_reference(aw_str text)
{
    return is_reference(text, false, false);
}

static bool is_iri(aw_str text)
{
    return is_reference(text, true, true);
}

static bool is_iri_reference(aw_str text)
{
    return is_reference(text, false, true);
}

static bool is_uuid(aw_str text)
{
    return akis_id_parse(text, &(akis_id){});
}

static bool is_pointer(aw_str text)
{
    bool fits = !text.size || *text.data == '/';
    while (fits && text.size)
        fits = *take(&text, 1).data != '~' || take_one(&text, "01");
    return fits;
}

static bool is_relative_pointer(aw_str text)
{
    return (take_one(&text, "0") || take_all(&text, DIGITS)) &&
           (aw_str_is(text, "#") || is_pointer(text));
}

const akis_format *akis_format_named(aw_str name)
{
    static const akis_format formats[] = {
        {"date", is_date, "a date, such as 2027-01-05"},
        {"time", is_time, "a time with its zone, such as 09:00:00Z"},
        {"date-time", is_date_time, "a date and time with its zone, such as 2027-01-05T09:00:00Z"},
        {"duration", is_duration, "a duration, such as P1DT12H"},
        {"email", is_email, "an email address"},
        {"hostname", is_hostname, "a host name"},
        {"ipv4", is_ipv4, "an IPv4 address"},
        {"ipv6", is_ipv6, "an IPv6 address"},
        {"uri", is_uri, "an absolute URI"},
        {"uri-reference", is_uri_reference, "a URI reference"},
        {"iri", is_iri, "an absolute IRI"},
        {"iri-reference", is_iri_reference, "an IRI reference"},
        {"uuid", is_uuid, "a UUID"},
        {"json-pointer", is_pointer, "a JSON pointer"},
        {"relative-json-pointer", is_relative_pointer, "a relative JSON pointer"},
        {.name = "idn-email"},
        {.name = "idn-hostname"},
        {.name = "uri-template"},
        {.name = "regex"},
    };
    for (size_t i = 0; i < AW_COUNT(formats); i++) {
        if (aw_str_equal(name, aw_str_of(formats[i].name)))
            return &formats[i];
    }
    return nullptr;
}
