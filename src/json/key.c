/* After its tag, a number has its exponent and then its digits, with no zero at either end. For a
 * negative one these bytes are inverted and a high byte follows, which reverses their order. */
#include "json/key.h"

#include "base/time.h"
#include "json/write.h"

#include <endian.h>
#include <inttypes.h>

/* A small exponent takes one byte. Any other takes the lowest or the highest, and eight more. */
enum { SMALL_EXPONENT = 126, EXPONENT_BIAS = 128, MOST_ZEROS_WRITTEN = 40 };
#define MAX_EXPONENT (INT64_MAX / 2)
#define SIGN_BIT (UINT64_C(1) << 63)

static void add_ordered(aw_buf *key, int64_t integer)
{
    uint64_t bytes = htobe64((uint64_t)integer ^ SIGN_BIT);
    aw_buf_add(key, (aw_str){(const char *)&bytes, sizeof bytes});
}

static void add_exponent(aw_buf *key, int64_t exponent)
{
    if (imaxabs(exponent) <= SMALL_EXPONENT) {
        aw_buf_add_char(key, (char)(exponent + EXPONENT_BIAS));
    } else {
        aw_buf_add_char(key, (char)(exponent < 0 ? 0 : 0xff));
        add_ordered(key, exponent);
    }
}

/* Takes the exponent off the end of `number`. */
static int64_t take_exponent(aw_str *number)
{
    const char *mark =
        memchr(number->data, 'e', number->size) ?: memchr(number->data, 'E', number->size);
    if (!mark)
        return 0;
    const char *digits = mark + 1 + (mark[1] == '-' || mark[1] == '+');
    int64_t exponent = 0;
    aw_str_to_int((aw_str){digits, (size_t)(number->data + number->size - digits)}, &exponent);
    number->size = (size_t)(mark - number->data);
    exponent = exponent < MAX_EXPONENT ? exponent : MAX_EXPONENT;
    return mark[1] == '-' ? -exponent : exponent;
}

void akis_key_add_number(aw_buf *key, aw_str number)
{
    int64_t exponent = take_exponent(&number);
    const char *first = number.data, *end = first + number.size;
    const char *point = memchr(first, '.', number.size) ?: end;
    while (first < end && *first < '1')
        first++;
    while (end > first && end[-1] < '1')
        end--;
    bool negative = *number.data == '-';
    if (first == end) {
        aw_buf_add_char(key, AKIS_KEY_ZERO);
        return;
    }

    aw_buf_add_char(key, negative ? AKIS_KEY_NEGATIVE : AKIS_KEY_POSITIVE);
    size_t start = key->size;
    add_exponent(key, exponent + (point - first) + (first > point));
    for (; first < end; first++) {
        if (first != point)
            aw_buf_add_char(key, *first);
    }
    if (negative)
        aw_buf_add_char(key, 0);
    for (size_t i = start; negative && i < key->size; i++)
        key->data[i] = (char)~key->data[i];
}

void akis_key_add_instant(aw_buf *key, int64_t instant_ms)
{
    aw_buf_add_char(key, AKIS_KEY_DATE);
    add_ordered(key, instant_ms);
}

bool akis_date_parse(aw_str text, int64_t *instant_ms)
{
    enum { DATE_SIZE = 10, LONGEST = 40 };
    if (text.size < DATE_SIZE || text.size > LONGEST || strlen(text.data) != text.size ||
        strspn(text.data, "0123456789") != 4 || text.data[7] != '-')
        return false;
    if (text.size > DATE_SIZE)
        return akis_instant_parse(text.data, instant_ms);
    char midnight[] = "YYYY-MM-DDT00:00:00";
    memcpy(midnight, text.data, DATE_SIZE); // NOLINT(bugprone-not-null-terminated-result)
    return akis_instant_parse(midnight, instant_ms);
}

static void add_string(aw_buf *key, aw_str text)
{
    int64_t instant_ms;
    if (akis_date_parse(text, &instant_ms))
        akis_key_add_instant(key, instant_ms);
    else
        aw_buf_add_char(key, AKIS_KEY_STRING);
    aw_buf_add(key, text);
}

void akis_key_add(aw_buf *key, akis_value *value)
{
    size_t most = key->size + AKIS_MAX_KEY_BYTES;
    if (yyjson_is_raw(value))
        akis_key_add_number(key, akis_value_text(value));
    else if (yyjson_is_str(value))
        add_string(key, akis_value_str(value));
    else if (yyjson_is_bool(value))
        aw_buf_add_char(key, yyjson_is_true(value) ? AKIS_KEY_TRUE : AKIS_KEY_FALSE);
    else
        aw_buf_add_char(key, yyjson_is_ctn(value) ? AKIS_KEY_CONTAINER : AKIS_KEY_NULL);
    if (key->size > most)
        aw_buf_truncate(key, most);
}

bool akis_key_read_number(aw_str key, akis_key_number *number)
{
    if (*key.data != AKIS_KEY_NEGATIVE && *key.data != AKIS_KEY_POSITIVE)
        return false;
    bool negative = *key.data == AKIS_KEY_NEGATIVE;
    int64_t exponent = (unsigned char)(negative ? ~key.data[1] : key.data[1]) - EXPONENT_BIAS;
    size_t start = 2;
    if (imaxabs(exponent) > SMALL_EXPONENT) {
        uint64_t bytes;
        memcpy(&bytes, key.data + start, sizeof bytes);
        exponent = (int64_t)(be64toh(negative ? ~bytes : bytes) ^ SIGN_BIT);
        start += sizeof bytes;
    }
    *number =
        (akis_key_number){negative, exponent, {key.data + start, key.size - start - negative}};
    return true;
}

int akis_key_digit(const akis_key_number *number, size_t index)
{
    char digit = number->digits.data[index];
    return (unsigned char)(number->negative ? ~digit : digit) - '0';
}

aw_str akis_key_string(aw_str key)
{
    size_t start = *key.data == AKIS_KEY_DATE ? 1 + sizeof(int64_t) : *key.data == AKIS_KEY_STRING;
    return start ? (aw_str){key.data + start, key.size - start} : (aw_str){};
}

static void put_number(aw_buf *out, const char *name, const akis_key_number *number)
{
    int64_t count = (int64_t)number->digits.size, whole = number->exponent;
    bool plain = whole >= -MOST_ZEROS_WRITTEN && whole <= count + MOST_ZEROS_WRITTEN;
    whole = plain ? whole : 1;
    akis_put_json(out, name, number->negative ? AW_STR("-") : AW_STR(""));
    for (int64_t i = whole > 0 ? 0 : whole - 1; i < count || i < whole; i++) {
        if (i == whole)
            aw_buf_add_char(out, '.');
        int digit = i >= 0 && i < count ? akis_key_digit(number, (size_t)i) : 0;
        aw_buf_add_char(out, (char)('0' + digit));
    }
    if (!plain)
        aw_buf_printf(out, "e%" PRId64, number->exponent - 1);
}

void akis_put_key(aw_buf *out, const char *name, aw_str key)
{
    akis_key_number number;
    if (akis_key_read_number(key, &number))
        put_number(out, name, &number);
    else if (*key.data == AKIS_KEY_ZERO)
        akis_put_int(out, name, 0);
    else if (akis_key_string(key).data)
        akis_put_str(out, name, akis_key_string(key));
    else if (*key.data == AKIS_KEY_TRUE || *key.data == AKIS_KEY_FALSE)
        akis_put_bool(out, name, *key.data == AKIS_KEY_TRUE);
    else
        akis_put_json(out, name, AW_STR("null"));
}
