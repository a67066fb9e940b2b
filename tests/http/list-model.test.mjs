// Random questions, answered by the server and by plain JavaScript, with indexes and without.
import { test } from 'node:test';
import { finish, manual, workflow } from './definitions.mjs';
import { indexed, items, searchable } from './lists.mjs';
import { assert, serve } from './support.mjs';

const SEED = Number(process.env.SEED ?? 20270105);
const INSTANCES = 120;
const QUESTIONS = Number(process.env.QUESTIONS ?? 250);

let seed = SEED;
const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
const pick = (choices) => choices[below(choices.length)];
const some = (make, most) => Array.from({ length: 1 + below(most) }, make);

const NUMBERS = [0, 1, -1, 2, 10, 1.5, -1.5, -1.55, 0.05, 100, 1e21, -1e-200, 1e200];
const DATES = ['2027-01-05', '2027-01-05T00:00:00Z', '2027-01-05T01:00:00+03:00', '1969-12-31T23:59:59.500Z', '2028-02-29T12:00:00Z'];
const STRINGS = ['', '1', 'true', 'a', 'A', 'ab', 'aB%', 'a_b', "o'k", 'q"q', 'Ça', 'ça va', 'a\u0000b', 'null'];
const scalar = () => pick(pick([NUMBERS, NUMBERS, STRINGS, STRINGS, DATES, [true, false, null]]));
const datum = () => pick([scalar, scalar, scalar, scalar, () => undefined, () => some(() => ({ k: below(3), j: below(2) }), 2)])();
const PATHS = [['a'], ['b'], ['n', 'c'], ['n', 'x."y']];

const at = (item, path) => path.reduce((value, name) => value?.[name], item.attributes) ?? null;
const isDate = (value) => DATES.includes(value);
const ranged = (value, like) => (isDate(like) ? (isDate(value) ? Date.parse(value) : NaN) : typeof value === 'number' ? value : NaN);
const text = (method) => (value, part) => typeof value === 'string' && value.toLowerCase()[method](part.toLowerCase());
const bound = () => pick(pick([NUMBERS, NUMBERS, DATES]));
const part = () => pick(STRINGS);

// Each with a way to make its operand.
const operators = {
  eq: [scalar, (value, operand) => value === operand],
  ne: [scalar, (value, operand) => value !== operand],
  in: [() => some(scalar, 6), (value, operand) => operand.includes(value)],
  nin: [() => some(scalar, 6), (value, operand) => !operand.includes(value)],
  isNull: [() => below(2) === 1, (value, operand) => (value === null) === operand],
  gt: [bound, (value, operand) => ranged(value, operand) > ranged(operand, operand)],
  ge: [bound, (value, operand) => ranged(value, operand) >= ranged(operand, operand)],
  lt: [bound, (value, operand) => ranged(value, operand) < ranged(operand, operand)],
  le: [bound, (value, operand) => ranged(value, operand) <= ranged(operand, operand)],
  between: [(from = pick([NUMBERS, DATES])) => [pick(from), pick(from)],
    (value, [low, high]) => operators.ge[1](value, low) && operators.le[1](value, high)],
  like: [part, text('includes')],
  startswith: [part, text('startsWith')],
  endswith: [part, text('endsWith')],
  includes: [() => ({ k: below(3), ...(below(2) && { j: below(2) }) }),
    (value, operand) => Array.isArray(value) && value.some((item) => Object.keys(operand).every((name) => item[name] === operand[name]))],
};

// Each of these gives a filter and its meaning.
function dataTest() {
  const path = pick(PATHS);
  const name = pick(Object.keys(operators));
  const operand = operators[name][0]();
  const filter = ['attributes', ...path, name].reduceRight((inner, member) => ({ [member]: inner }), operand);
  return [filter, (item) => operators[name][1](at(item, path), operand)];
}

function columnTest(all) {
  const [column, read] = pick([['state', (item) => item.metadata.currentState], ['effectiveState', (item) => item.metadata.effectiveState],
    ['status', (item) => item.metadata.status.code], ['key', (item) => item.key], ['id', (item) => item.id], ['createdAt'], ['completedAt']]);
  if (!read) {
    const [name, time] = [pick(['gt', 'ge', 'lt', 'le']), pick(all).metadata.createdAt];
    return [{ [column]: { [name]: time } }, (item) => operators[name][1](Date.parse(item.metadata[column]), Date.parse(time))];
  }
  const [name, operand] = [pick(['in', 'nin']), some(() => read(pick(all)) ?? 'none', 2)];
  return [{ [column]: { [name]: operand } }, (item) => operators[name][1](read(item), operand)];
}

function anyTest(all, depth) {
  const logic = depth && pick(['and', 'and', 'or', 'not', undefined]);
  if (!logic) return below(3) ? dataTest() : columnTest(all);
  const parts = some(() => anyTest(all, depth - 1), 3);
  if (logic === 'not') return [{ not: parts[0][0] }, (item) => !parts[0][1](item)];
  return [{ [logic]: parts.map(([filter]) => filter) }, (item) => parts[logic === 'or' ? 'some' : 'every'](([, passes]) => passes(item))];
}

const order = (a, b) => (a > b) - (a < b);
const rank = (value) => (value === null ? [0] : typeof value === 'boolean' ? [1, value] : typeof value === 'number' ? [2, value]
  : isDate(value) ? [3, Date.parse(value), value] : typeof value === 'string' ? [4, value] : [5]);
const compare = (a, b) => a.reduce((found, each, i) => found || order(each, b[i]), 0);

function anyOrder() {
  const sorts = some(() => {
    const path = pick(PATHS.slice(0, 3));
    const [field, read] = pick([[`attributes.${path.join('.')}`, (item) => at(item, path)], [`attributes.${path.join('.')}`, (item) => at(item, path)],
      ['key', (item) => item.key ?? null], ['createdAt', (item) => Date.parse(item.metadata.createdAt)]]);
    return { field, read, sign: pick([1, -1]) };
  }, pick([1, 1, 2]));
  const asked = below(2) ? sorts : [];
  const age = (item) => [item.metadata.createdAt, item.id];
  return [
    asked.length ? { orderBy: { fields: asked.map(({ field, sign }) => ({ field, direction: sign > 0 ? 'asc' : 'desc' })) } } : {},
    (a, b) => asked.reduce((found, { read, sign }) => found || sign * compare(rank(read(a)), rank(read(b))), 0) || (asked[0]?.sign ?? -1) * compare(age(a), age(b)),
  ];
}

const states = { open: { transitions: [manual('hold', 'held'), manual('end', 'done')] }, held: { transitions: [manual('end', 'done')] }, done: finish };
const schema = { type: 'object', properties: { a: searchable(), b: searchable(), n: { properties: { c: searchable(), 'x."y': searchable() } } } };

for (const [name, more] of [['without indexes', {}], ['with indexes', { schema }]]) {
  test(`random filters, orders and pages give what JavaScript does, ${name} (seed ${SEED})`, async (t) => {
    const server = await serve(t, [workflow('mix', states, more), workflow('other', states, more)]);
    const data = () => ({ a: datum(), b: datum(), n: { c: datum(), 'x."y': datum() } });
    const plans = Array.from({ length: INSTANCES }, (_, n) => [{ key: below(4) ? `k${n}` : undefined, attributes: data() }, pick(['hold', 'end', undefined]), { a: scalar() ?? 0 }]);
    await server.begin('other', { attributes: data() });
    const all = await Promise.all(plans.map(async ([body, transition, change]) => {
      const instance = await server.begin('mix', body);
      if (transition) assert.equal((await instance.fire(transition, change)).status, 200);
      return (await instance.get()).json;
    }));
    if (more.schema) await indexed(server, 2 * PATHS.length);

    let found = 0;
    for (let i = 0; i < QUESTIONS; i++) {
      const [[filter, passes], [sorting, compareItems]] = [anyTest(all, below(4)), anyOrder()];
      const [page, pageSize] = [pick([1, 1, 2, 3]), pick([1, 3, 7])];
      const matches = all.filter(passes).sort(compareItems);
      const question = { filter, ...sorting, page, pageSize };
      const expected = matches.slice((page - 1) * pageSize, page * pageSize).map(({ id }) => id);
      assert.deepEqual((await items(server, 'mix', question)).map(({ id }) => id), expected, JSON.stringify(question));
      const [{ count }] = await items(server, 'mix', { filter: { filter, aggregations: { count: true } } });
      assert.equal(count, matches.length, JSON.stringify(filter));
      found += expected.length > 0;
    }
    assert(found > QUESTIONS / 3, 'too few of the pages hold anything');
  });
}
