#include "json/schema/decimal.h"

#define EXTREME_EXPONENT INT64_C(1000000000000000)

/* `text` follows the "e". */
static int64_t read_exponent(const char *text)
{
    int64_t size = 0;
    aw_str_to_int(aw_str_of(text + (*text == '-' || *text == '+')), &size);
    if (size > 2 * EXTREME_EXPONENT)
        size = 2 * EXTREME_EXPONENT;
    return *text == '-' ? -size : size;
}

akis_decimal akis_decimal_of(akis_value *number)
{
    const char *text = yyjson_get_raw(number), *point = nullptr;
    const char *first = text + (*text == '-'), *end = first;
    for (; *end && aw_lower(*end) != 'e'; end++)
        point = *end == '.' ? end : point;
    int64_t exponent = *end ? read_exponent(end + 1) : 0;
    point = point ?: end;

    while (first < end && (*first == '0' || *first == '.'))
        first++;
    if (first == end)
        return (akis_decimal){};
    while (end[-1] == '0' || end[-1] == '.')
        end--;
    return (akis_decimal){.sign = *text == '-' ? -1 : 1,
                          .digits = {first, (size_t)(end - first)},
                          .count = end - first - (first < point && point < end),
                          .exponent = exponent + (point - first) + (point < first)};
}

bool akis_decimal_is_extreme(const akis_decimal *number)
{
    return llabs(number->exponent) > EXTREME_EXPONENT;
}

/* Zeros follow the last one. */
static unsigned take_digit(aw_str *digits)
{
    if (!digits->size)
        return 0;
    size_t taken = *digits->data == '.' ? 2 : 1;
    *digits = (aw_str){digits->data + taken, digits->size - taken};
    return (unsigned)(digits->data[-1] - '0');
}

int akis_decimal_compare(const akis_decimal *a, const akis_decimal *b)
{
    if (a->sign != b->sign)
        return a->sign - b->sign;
    if (a->exponent != b->exponent)
        return a->exponent > b->exponent ? a->sign : -a->sign;
    aw_str left = a->digits, right = b->digits;
    while (left.size && right.size) {
        int difference = (int)take_digit(&left) - (int)take_digit(&right);
        if (difference)
            return difference * a->sign;
    }
    return ((left.size > 0) - (right.size > 0)) * a->sign;
}

bool akis_decimal_is_multiple(const akis_decimal *number, const akis_decimal *divisor)
{
    /* A divisor has fewer factors of 2 or 5 than this, so further zeros change nothing. */
    enum { USEFUL_ZEROS = 128 };
    int64_t zeros = (number->exponent - number->count) - (divisor->exponent - divisor->count);
    if (number->sign == 0 || zeros < 0)
        return number->sign == 0;

    __uint128_t modulus = 0, remainder = 0;
    for (aw_str digits = divisor->digits; digits.size;)
        modulus = modulus * 10 + take_digit(&digits);
    aw_str digits = number->digits;
    for (int64_t i = number->count + (zeros < USEFUL_ZEROS ? zeros : USEFUL_ZEROS); i > 0; i--)
        remainder = (remainder * 10 + take_digit(&digits)) % (modulus ?: 1);
    return remainder == 0;
}

size_t akis_decimal_to_size(const akis_decimal *number)
{
    if (number->exponent > 18)
        return SIZE_MAX;
    size_t size = 0;
    aw_str digits = number->digits;
    for (int64_t i = 0; i < number->exponent; i++)
        size = size * 10 + take_digit(&digits);
    return size;
}

void akis_decimal_spell(aw_buf *out, akis_value *number)
{
    akis_decimal decimal = akis_decimal_of(number);
    if (akis_decimal_is_extreme(&decimal)) {
        aw_buf_add_char(out, '~');
        aw_buf_add(out, akis_value_text(number));
        return;
    }
    aw_buf_add_char(out, decimal.sign < 0 ? '-' : '+');
    while (decimal.digits.size)
        aw_buf_add_char(out, (char)('0' + take_digit(&decimal.digits)));
    aw_buf_add_char(out, 'e');
    aw_buf_add_int(out, decimal.exponent);
}
