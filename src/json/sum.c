/* Arithmetic as on paper. Nothing is carried until the end, so adding costs a step for each digit.
 */
#include "json/sum.h"

#include "json/write.h"

enum { MEAN_PLACES = 16, CARRY_PLACES = 20 };

/* A result's digits, from the right. Below those of a sum there is room for a mean's. */
enum { POINT = MEAN_PLACES + AKIS_SUM_PLACES };
enum { WIDTH = POINT + AKIS_SUM_PLACES + CARRY_PLACES };

typedef struct {
    bool negative;
    int64_t digits[WIDTH];
} figure;

bool akis_sum_add(akis_sum *sum, aw_str key)
{
    akis_key_number number;
    if (akis_key_read_number(key, &number)) {
        int64_t top = number.exponent + AKIS_SUM_PLACES;
        if (top > (int64_t)AW_COUNT(sum->columns) || top < (int64_t)number.digits.size)
            return false;
        for (size_t i = 0; i < number.digits.size; i++)
            sum->columns[--top] +=
                number.negative ? -akis_key_digit(&number, i) : akis_key_digit(&number, i);
    }
    sum->count += akis_key_is_number(key);
    return true;
}

/* False if the figure is below zero. */
static bool carry(figure *f)
{
    int64_t carried = 0;
    for (size_t i = 0; i < WIDTH; i++) {
        int64_t total = f->digits[i] + carried;
        f->digits[i] = (total % 10 + 10) % 10;
        carried = (total - f->digits[i]) / 10;
    }
    return carried == 0;
}

static figure total_of(const akis_sum *sum)
{
    figure f = {};
    memcpy(f.digits + MEAN_PLACES, sum->columns, sizeof sum->columns);
    f.negative = !carry(&f);
    for (size_t i = 0; f.negative && i < WIDTH; i++)
        f.digits[i] = -f.digits[i];
    carry(&f); /* Negated, a ten's complement is the magnitude. */
    return f;
}

static void divide(figure *f, int64_t divisor)
{
    size_t last = MEAN_PLACES;
    while (last < POINT && !f->digits[last])
        last++;
    last -= MEAN_PLACES;

    int64_t rest = 0;
    for (size_t i = WIDTH; i-- > last;) {
        rest = rest * 10 + f->digits[i];
        f->digits[i] = rest / divisor;
        rest %= divisor;
    }
    f->digits[last] += 2 * rest >= divisor;
    carry(f);
}

static void put_quotient(aw_buf *out, const char *name, const akis_sum *sum, int64_t divisor)
{
    if (!sum->count) {
        akis_put_json(out, name, AW_STR("null"));
        return;
    }
    figure f = total_of(sum);
    divide(&f, divisor);

    aw_buf text = {}, key = {};
    aw_buf_add_char(&text, f.negative ? '-' : '0');
    for (size_t i = WIDTH; i-- > 0;) {
        aw_buf_add_char(&text, (char)('0' + f.digits[i]));
        if (i == POINT)
            aw_buf_add_char(&text, '.');
    }
    akis_key_add_number(&key, aw_buf_str(&text));
    akis_put_key(out, name, aw_buf_str(&key));
    aw_buf_free(&text);
    aw_buf_free(&key);
}

void akis_put_sum(aw_buf *out, const char *name, const akis_sum *sum)
{
    put_quotient(out, name, sum, 1);
}

void akis_put_mean(aw_buf *out, const char *name, const akis_sum *sum)
{
    put_quotient(out, name, sum, sum->count);
}
