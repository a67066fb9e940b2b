// Filters, orders, pages and groups.
import { test } from 'node:test';
import { finish, manual, workflow } from './definitions.mjs';
import { fill, indexed, items, keys, list, multiply, searchable } from './lists.mjs';
import { assert, assertProblem, serve, until, writeFiles } from './support.mjs';

const order = (more) => workflow('order', { open: { transitions: [manual('end', 'done')] }, done: finish }, more);
const on = (field, asked) => ({ filter: { attributes: { [field]: asked } } });
const numbered = (count, data = () => ({})) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, data(n)]));

async function serveWith(t, instances, more, options) {
  const server = await serve(t, order(more), options);
  await fill(server, 'order', instances);
  return server;
}

test('a list has the newest first, each as it is read alone, with links to the other pages', async (t) => {
  const server = await serveWith(t, numbered(12, (n) => ({ n })));
  const { json } = await list(server, 'order');
  const { eTag, entityEtag, ...alone } = (await server.instance('order', 'k10').get()).json;
  assert.deepEqual({ ...json.items[1], eTag, entityEtag }, { ...alone, eTag, entityEtag });
  assert.equal(json.items[1].eTag, undefined);
  const base = '/api/v1/test/workflows/order/instances';
  assert.deepEqual(json.links, { self: `${base}?page=1&pageSize=10`, first: `${base}?page=1&pageSize=10`, next: `${base}?page=2&pageSize=10`, prev: '' });

  const pages = [(await list(server, 'order', { pageSize: 4, filter: { key: { ne: 'k&=+ %' }, 'attributes.n': { ge: 4 } } })).json];
  pages.push((await server.send(pages[0].links.next)).json);
  assert.deepEqual(pages.map((page) => page.items.map(({ key }) => key).join(' ')), ['k11 k10 k9 k8', 'k7 k6 k5 k4']);
  assert.deepEqual([pages[1].links.next, pages[1].links.prev], ['', pages[0].links.self]);
  assert.equal(await keys(server, 'order', { page: 1000, pageSize: 100 }), '');
  assertProblem(await list(server, 'nothing'), 404, 'Instance:100015', /nothing/);
});

test('columns are tested by letter, name or number, in any case', async (t) => {
  const server = await serveWith(t, { 'İzmir-1': {}, 'ankara-2': {} });
  await server.instance('order', 'ankara-2').fire('end', { stage: 'late', attributes: {} });
  for (const [filter, expected] of [
    [{}, 'ankara-2 İzmir-1'],
    [{ status: { in: ['a', 'Busy'] } }, 'İzmir-1'],
    [{ EffectiveStatus: { EQ: 'completed' } }, 'ankara-2'],
    [{ status: { eq: 'Passive' } }, ''],
    [{ instanceType: { eq: 'Root' }, flow: { startswith: 'ORD' }, currentState: { ne: 'done' } }, 'İzmir-1'],
    [{ effectiveStateType: { gt: 2 } }, 'ankara-2'],
    [{ effectiveStateType: { eq: 'finish' }, effectiveStateSubType: { in: ['0'] } }, 'ankara-2'],
    [{ key: { startswith: 'izm' } }, 'İzmir-1'],
    [{ key: { in: [] } }, ''],
    [{ stage: { ne: 'late' } }, 'İzmir-1'],
    [{ completedAt: { gt: '2020-01-01' } }, 'ankara-2'],
    [{ not: { completedAt: { gt: '2020-01-01' } } }, 'İzmir-1'],
    [{ modifiedAt: { between: ['2020-01-01', '2021-01-01T00:00:00+03:00'] } }, ''],
  ]) assert.equal(await keys(server, 'order', { filter }), expected, JSON.stringify(filter));
});

for (const [name, more] of [['without an index', {}], ['with an index', { schema: { type: 'object', properties: { v: searchable() } } }]]) {
  test(`types and exact numbers are kept apart, ${name}`, async (t) => {
    const values = {
      one: '1', point: '1.0', power: '10e-1', text: '"1"', yes: 'true', nothing: 'null', even: '9007199254740992', odd: '9007199254740993',
      tenth: '0.1', near: '0.10000000000000000001', huge: '1e400', debt: '-12345678901234567890123', long: `"${'x'.repeat(5000)}end"`,
    };
    const server = await serveWith(t, Object.fromEntries(Object.entries(values).map(([key, value]) => [key, `{"v":${value}}`])), more);
    if (more.schema) await indexed(server, 1);
    for (const [asked, expected] of [
      ['"eq":1', 'power point one'], ['"eq":"1"', 'text'], ['"eq":true', 'yes'], ['"eq":null', 'nothing'],
      ['"eq":9007199254740993', 'odd'], ['"gt":"9007199254740992"', 'huge odd'], ['"gt":1e399', 'huge'],
      ['"le":0.1', 'debt tenth'], ['"gt":0.1,"lt":1', 'near'], ['"lt":-12345678901234567890122.9', 'debt'],
      ['"ge":1,"ge":2,"le":1e20', 'odd even'], ['"endswith":"XEND"', 'long'],
    ]) assert.equal(await keys(server, 'order', { filter: `{"attributes.v":{${asked}}}` }), expected, asked);
    assert.equal(await keys(server, 'order', { sort: { field: 'attributes.v' }, pageSize: 20 }),
      'nothing yes debt tenth near one point power even odd huge text long');
  });
}

test("users' text stays text, and any case is that of every alphabet", async (t) => {
  const server = await serveWith(t, {
    sale: { v: '50% off_now' }, plain: { v: '500 offXnow' }, sql: { v: "'); DROP TABLE instances; -- ? $1" }, city: { v: 'DİYARBAKIR ΟΔΟΣ' },
    dotted: { 'a.b': 1, '"q\'[0]': 1, '': 1 }, nested: { a: { b: 1, in: 2 } }, lines: { v: [{ sku: 'a', tags: ['x', 'y'], qty: 1 }, { sku: 'b', qty: 2 }, 'z'] },
  });
  for (const [question, expected] of [
    [on('v', { like: '%' }), 'sale'], [on('v', { match: 'F_N' }), 'sale'], [on('v', { endswith: '-- ? $1' }), 'sql'],
    [on('v', { like: 'diyarbakır οδος' }), 'city'],
    [on('a.b', { eq: 1 }), 'dotted'], [on('"q\'[0]', { eq: 1 }), 'dotted'], [on('', { eq: 1 }), 'dotted'],
    [{ filter: { 'attributes.a.b': { eq: 1 } } }, 'nested'], [on('a', { in: { eq: 2 } }), 'nested'],
    [on('v', { includes: { sku: 'a', tags: ['y'] } }), 'lines'], [on('v', { includes: { sku: 'a', qty: 2 } }), ''], [on('v', { includes: 'z' }), 'lines'],
  ]) assert.equal(await keys(server, 'order', question), expected, JSON.stringify(question));
});

test('what is not understood is refused by its path, and never gives every row', async (t) => {
  const server = await serveWith(t, { only: { total: 1 } });
  const nest = (depth) => (depth ? { key: { ne: 'a' }, or: [nest(depth - 1), { key: { eq: 'b' } }] } : { 'attributes.total': { nin: [2], like: 'x' } });
  const negate = (depth) => (depth ? { not: negate(depth - 1), state: { ne: 'a' } } : { state: { like: 'open' } });
  const group = (groupBy, more) => ({ filter: { groupBy, ...more } });
  assert.equal(await keys(server, 'order', { filter: nest(10) }), '');
  assert.equal(await keys(server, 'order', { filter: negate(10) }), 'only');
  for (const [question, code, path, reason] of [
    [on('total', { gte: 1 }), 11, 'filter.attributes.total.gte', /written ge/],
    [on('total', { equals: 1 }), 11, 'filter.attributes.total.equals', /no such operator/],
    [on('total', {}), 11, 'filter.attributes.total', /needs an operator/],
    [on('total', 1), 11, 'filter.attributes.total', /needs an operator/],
    [on('total', { not: { eq: 1 } }), 11, 'filter.attributes.total.not', /inside a field/],
    [on('total', { gt: 'many' }), 11, 'filter.attributes.total.gt', /number or a date/],
    [on('total', { between: [1, '2027-01-05'] }), 11, 'filter.attributes.total.between', /two numbers or two dates/],
    [on('total', { between: [1] }), 11, 'filter.attributes.total.between', /array of two/],
    [on('total', { eq: [1] }), 11, 'filter.attributes.total.eq', /single value/],
    [on('total', { eq: 'é'.repeat(1001) }), 11, 'filter.attributes.total.eq', /1000 characters/],
    [{ filter: { statuss: { eq: 'A' } } }, 11, 'filter.statuss', /did you mean status/],
    [{ filter: { status: { eq: 'Done' } } }, 11, 'filter.status.eq', /Completed/],
    [{ filter: { status: { like: 'A' } } }, 11, 'filter.status.like', /does not take/],
    [{ filter: { or: [{ id: { eq: 'x' } }] } }, 11, 'filter.or[0].id.eq', /id/],
    [{ filter: { createdAt: { gt: '2027-02-31' } } }, 11, 'filter.createdAt.gt', /date/],
    [{ filter: { and: [] } }, 11, 'filter.and', /at least one/],
    [{ filter: { not: [] } }, 11, 'filter.not', /object/],
    [{ filter: nest(11) }, 11, `filter${'.or[0]'.repeat(10)}.or`, /10 deep/],
    [{ filter: { or: Array(201).fill({}) } }, 11, 'filter', /200 conditions/],
    [{ filter: `{${' '.repeat(5000)}}` }, 11, 'filter', /5000 characters/],
    [{ filter: '{"status":' }, 11, 'filter', /not valid JSON/],
    [{ filter: 'status=eq:Active' }, 11, 'filter', /legacy text form/],
    [{ filter: { filter: {}, status: { eq: 'C' } } }, 11, 'filter.status', /members here/],
    [{ sort: '-createdAt' }, 12, 'orderBy', /JSON object/],
    [{ sort: { field: 'key', direction: 'down' } }, 12, 'orderBy.direction', /asc or desc/],
    [{ orderBy: { fields: [{ field: 'total' }] } }, 12, 'orderBy.fields[0].field', /attributes\.NAME/],
    [group({ field: 'state' }, { orderBy: { field: 'key' } }), 12, 'orderBy.field', /fields of groupBy/],
    [group({ fields: [] }), 13, 'groupBy', /1 to 8/],
    [group({ field: 'state', aggregations: { median: 'attributes.total' } }), 14, 'groupBy.aggregations.median', /count sum/],
    [{ filter: { aggregations: { sum: 'key' } } }, 14, 'aggregations.sum', /field of the data/],
  ]) {
    const answer = await list(server, 'order', question);
    assertProblem(answer, 400, `Validation:9000${code}`, reason);
    assert.deepEqual(Object.keys(answer.json.errors), [path]);
  }
  const many = await list(server, 'order', { filter: { attributes: numbered(30) } });
  assert.equal(Object.keys(many.json.errors).length, 20);
  for (const question of [{ page: 0 }, { page: 1001 }, { pageSize: 101 }, { pageSize: 'ten' }]) {
    assertProblem(await list(server, 'order', question), 400, 'Request:Invalid', new RegExp(Object.keys(question)[0]));
  }
  assertProblem(await server.send('/api/v1/test/workflows/order/instances?filter={}&filter={}'), 400, 'Request:Invalid', /filter.*twice/);
  assertProblem(await list(server, 'order', { fitler: {} }), 400, 'Request:Invalid', /fitler.*filter/);
});

test('groups have exact figures, and are sorted and paged', async (t) => {
  const server = await serveWith(t, {
    a: '{"c":"EUR","n":1,"total":0.1}', b: '{"c":"EUR","n":1.0,"total":0.2}', c: '{"c":"EUR","n":"1","total":"7"}',
    d: '{"c":"TRY","total":9007199254740993.01}', e: '{"c":"TRY","total":-1.02}', f: '{"c":"USD","total":-1}', g: '{"c":"USD","total":-1}',
    h: '{"c":"USD","total":0}', i: '{"far":1e-70}',
  });
  const of = 'attributes.total';
  const { text } = await list(server, 'order', { filter: { groupBy: { field: 'attributes.c', aggregations: { count: true, sum: of, avg: of, min: of, max: of } } } });
  assert.equal(text.slice(0, text.indexOf(',"links"')), '{"items":[' +
    '{"keys":{"attributes.c":null},"name":"","count":1,"sum":null,"avg":null,"min":null,"max":null},' +
    '{"keys":{"attributes.c":"EUR"},"name":"EUR","count":3,"sum":0.3,"avg":0.15,"min":0.1,"max":"7"},' +
    '{"keys":{"attributes.c":"TRY"},"name":"TRY","count":2,"sum":9007199254740991.99,"avg":4503599627370495.995,"min":-1.02,"max":9007199254740993.01},' +
    '{"keys":{"attributes.c":"USD"},"name":"USD","count":3,"sum":-2,"avg":-0.6666666666666667,"min":-1,"max":0}]');

  const filter = { filter: { 'attributes.c': { eq: 'EUR' } }, groupBy: { fields: ['status', 'attributes.n'] }, orderBy: { field: 'attributes.n', direction: 'desc' } };
  const first = (await list(server, 'order', { filter, pageSize: 1 })).json;
  assert.deepEqual(first.items, [{ name: 'A_1', keys: { status: 'A', 'attributes.n': '1' }, count: 1 }]);
  const second = (await server.send(first.links.next)).json;
  assert.deepEqual([second.items[0].keys['attributes.n'], second.items[0].count, second.links.next], [1, 2, '']);
  assert.deepEqual(await items(server, 'order', { filter: { filter: { key: { eq: 'z' } }, aggregations: { count: true } } }), [{ name: '', keys: {}, count: 0 }]);
  assertProblem(await list(server, 'order', { filter: { aggregations: { sum: 'attributes.far' } } }), 400, 'Validation:900014', /exactly/);
});

test('a master schema says what may be filtered and sorted', async (t) => {
  const schema = {
    type: 'object',
    $defs: { buyer: { properties: { city: { type: 'string', 'x-filterOperators': ['contains', 'neq'] } } } },
    properties: { total: { type: 'integer', 'x-filterOperators': ['gte'], 'x-sortable': true }, buyer: { $ref: '#/$defs/buyer' }, note: { type: 'string' } },
  };
  const server = await serveWith(t, { a: { total: 2, buyer: { city: 'Izmir' } }, b: { total: 1, note: 'x' } }, { schema });
  assert.equal(await keys(server, 'order', { ...on('total', { ge: '1' }), sort: { field: 'attributes.total' } }), 'b a');
  assert.equal(await keys(server, 'order', on('buyer', { city: { like: 'zmi', ne: 'Ankara' } })), 'a');
  for (const [question, reason] of [
    [on('total', { eq: 1 }), /x-filterOperators.* eq/], [on('note', { eq: 'x' }), /x-filterOperators/], [on('other', { eq: 1 }), /x-filterOperators/],
    [on('total', { ge: '2027-01-05' }), /no string/], [{ sort: { field: 'attributes.buyer.city' } }, /x-sortable/],
  ]) assertProblem(await list(server, 'order', question), 400, 'Validation:900010', reason);
  await indexed(server, 1);
});

test('indexes follow the master schema, are filled from what is stored, and outlast a crash', async (t) => {
  const server = await serveWith(t, { seed: { a: 0, b: 0 } });
  await multiply(server, "key = 'seed'", 3000, `'{"a":' || n || ',"b":' || (n % 1000) || '}'`);
  await server.stop();
  const mark = (name) => writeFiles(server.folder, { 'order.json': order({ schema: { type: 'object', properties: { [name]: searchable() } } }) });

  mark('a');
  await server.up();
  await until(() => server.sql('SELECT count(*) FROM field_values') !== '0');
  await server.crash();
  assert.equal((await server.instance('order', 'k2999').fire('end', { a: -1 })).status, 200);
  assert.equal(await keys(server, 'order', on('a', { in: [7, -1] })), 'k7 k2999');
  await indexed(server, 1);
  assert.equal(server.sql('SELECT count(*) FROM field_values'), '3001');
  assert.equal(await keys(server, 'order', on('a', { gt: 2998 })), 'k3000');
  assert.equal(await keys(server, 'order', { sort: { field: 'attributes.a', direction: 'desc' }, page: 500, pageSize: 2 }), 'k2001 k2000');

  await server.stop();
  mark('b');
  await server.up();
  await until(() => server.sql('SELECT count(*) FROM fields WHERE path IS NULL') === '1');
  await indexed(server, 1);
  assert.equal(server.sql('SELECT count(*) FROM field_values'), '3001');
  assert.equal(await keys(server, 'order', on('b', { eq: 7 })), 'k7 k1007 k2007');
});

test('texts that differ only after what an index holds of them are told apart', async (t) => {
  const long = (end) => `${'\u{1F600}'.repeat(900)}${end}`;
  const ends = [9, 1, 8, 2, 7, 3, 6, 4, 5, 0];
  const server = await serveWith(t, Object.fromEntries(ends.map((end) => [`e${end}`, { v: long(end) }])),
    { schema: { type: 'object', properties: { v: searchable() } } });
  await indexed(server, 1);
  assert.equal(await keys(server, 'order', on('v', { eq: long(7) })), 'e7');
  assert.equal(await keys(server, 'order', { sort: { field: 'attributes.v', direction: 'desc' }, pageSize: 2 }), 'e9 e8');
  assert.equal(await keys(server, 'order', { sort: { field: 'attributes.v', direction: 'asc' }, pageSize: 2 }), 'e0 e1');
});

test('large documents, damaged ones and NULs are searched like any other', async (t) => {
  const large = numbered(7, (n) => ({ n, text: 'x'.repeat(1_500_000) }));
  const server = await serveWith(t, { torn: { n: 1 }, nul: { 'a\0b': 1, a: 'c\0d' }, ...large });
  await server.stop();
  server.sql(`UPDATE instances SET data = '{"n":1' WHERE key = 'torn'`);
  await server.up();
  const total = async (filter) =>
    (await items(server, 'order', { filter: { filter, groupBy: { field: 'status', aggregations: { count: true, sum: 'attributes.n' } } } }))
      .map(({ count, sum }) => [count, sum]);
  assert.deepEqual(await total({ 'attributes.n': { ge: 0 } }), [[7, 21]]);
  assert.deepEqual(await total({ or: [{ 'attributes.n': { eq: 6 } }, { key: { startsWith: 'TO' } }] }), [[2, 6]]);
  assert.equal(await keys(server, 'order', on('a', { like: 'C\0' })), 'nul');
  assert.equal(await keys(server, 'order', { filter: { key: { in: ['nul\0', 'k1\0'] } } }), '');
  assert.equal(await keys(server, 'order', { filter: { key: { in: ['nul'], ne: 'nul\0' } } }), 'nul');
});
