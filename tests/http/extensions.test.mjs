import { test } from 'node:test';
import { call, code, finish, passing, subflow, workflow } from './definitions.mjs';
import { allow, extension, gives, idle } from './offers.mjs';
import { assert, assertProblem, latch, mock, serve } from './support.mjs';

const LIST = '/api/v1/test/workflows/w/instances';
const namesIn = ({ extensions }) => Object.keys(extensions).join(' ');

test('the type of an extension says when it runs', async (t) => {
  const akis = await serve(t, [
    ...[['always', 1], ['if-asked', 2], ['listed', 3], ['listed-if-asked', 'DefinedFlowAndRequested']].map(([key, type]) => extension(key, type, 3, gives('1'))),
    idle('w', { extensions: ['listed', 'listed-if-asked', 'always'] }), idle('other'),
  ]);
  const [listing, other] = [await akis.begin('w'), await akis.begin('other')];
  const cases = [
    [listing, '', 'listed always'],
    [listing, '?extensions=', 'listed always'],
    [listing, '?extensions=IF-ASKED', 'ifAsked always'],
    [listing, '?extensions=listed,listed-if-asked&Extensions=listed', 'listed listedIfAsked always'],
    [listing, '?extensions=unknown', 'always'],
    [other, '', 'always'],
    [other, '?extensions=listed&extensions=if-asked', 'always ifAsked'],
  ];
  for (const [instance, query, names] of cases) {
    for (const route of ['', '/functions/data', '/functions/extensions'])
      assert.equal(namesIn((await instance.get(route + query)).json), names, route + query);
  }
  assert.deepEqual((await listing.fire('write')).json.extensions, {});
  assert.equal(akis.complaints, '');
});

test('its scope says on which reads, and in a list it runs for each instance', async (t) => {
  const doubles = gives('context.instance.data.n * 2');
  const akis = await serve(t, [extension('one', 1, 1, doubles), extension('many', 1, 2, doubles), extension('all', 1, 3, doubles), idle('w')]);
  const first = await akis.begin('w', { n: 1 });
  await akis.begin('w', { n: 2 });
  assert.deepEqual((await first.get()).json.extensions, { one: 2, all: 2 });
  assert.deepEqual((await akis.send(LIST)).json.items.map((item) => item.extensions), [{ many: 4, all: 4 }, { many: 2, all: 2 }]);
  assert.deepEqual([await first.data(), await first.tasks()], [{ n: 1 }, []]);
});

test('extensions run together, and what they give moves the ETag', async (t) => {
  const both = latch();
  let rate = 1;
  const service = await mock(t, async () => {
    if (service.calls.length === 2) both.open();
    await both;
    return { body: { rate }, headers: { 'content-type': 'application/json' } };
  });
  const akis = await serve(t, [extension('a', 1, 1, call('c', service.url)), extension('b', 1, 1, call('c', service.url)), idle('w')]);
  const instance = await akis.begin('w');
  const { json, headers } = await instance.get();
  assert.deepEqual(json.extensions, { a: { rate: 1 }, b: { rate: 1 } });
  const again = async () => (await instance.get('', { headers: { 'if-none-match': headers.etag } })).status;
  assert.equal(await again(), 304);
  rate = 2;
  assert.equal(await again(), 200);
});

test('one that fails, is missing or is refused fails the read by name', async (t) => {
  const sharp = { mapping: { location: './A.csx', code: 'AA==' } };
  const akis = await serve(t, [extension('throws', 2, 3, gives('context.no.such')), extension('fine', 1, 3, gives('1')),
    extension('sharp', 1, 3, sharp), idle('w'), idle('needs', { extensions: [{ key: 'later', version: '1' }] })]);
  const [instance, needy] = [await akis.begin('w'), await akis.begin('needs')];
  assert.equal(namesIn((await instance.get()).json), 'fine');
  assert.match(akis.log, /the extension "sharp" is not served/);
  assertProblem(await instance.get('?extensions=throws'), 500, 'Extension:600001', /"throws".*TypeError/);
  assertProblem(await akis.send(`${LIST}?extensions=throws`), 500, 'Extension:600001', /"throws"/);
  assertProblem(await instance.get('?extensions=sharp'), 500, 'Extension:600001', /"sharp" is refused.*C#/);
  assertProblem(await needy.get(), 500, 'Extension:600001', /no extension "later"/);
  for (const version of ['1.0.0', '2.0.0']) await akis.publish(extension('later', 3, 1, gives(`"${version}"`), version));
  assert.deepEqual((await needy.get()).json.extensions, { fine: 1, later: '1.0.0' });
});

test("with an open subflow, the functions give the leaf's extensions", async (t) => {
  const akis = await serve(t, [extension('n', 1, 1, gives('context.instance.data.n')), idle('child'),
    workflow('w', { in: subflow('child', 'done', { mapping: passing('{ n: 2 }', '{}') }), done: finish })]);
  const instance = await akis.begin('w', { n: 1 });
  const { data, extensions } = (await instance.get('/functions/data')).json;
  assert.deepEqual([data, extensions, (await instance.get('/functions/extensions')).json], [{ n: 1 }, { n: 2 }, { extensions: { n: 2 } }]);
  assert.deepEqual((await instance.get()).json.extensions, { n: 1 });
});

test('none runs for a caller who may not read', async (t) => {
  const service = await mock(t);
  const akis = await serve(t, [extension('e', 1, 3, call('c', service.url)), idle('w', {}, { queryRoles: allow('staff') })]);
  const instance = await akis.begin('w');
  assert.deepEqual([(await instance.get('/functions/extensions')).status, (await akis.send(LIST)).json.items, service.calls], [403, [], []]);
});

test('an extension that reads an instance does not run itself, and a loop by name is cut', async (t) => {
  const reads = (extensions) => ({
    task: { type: 13, config: { domain: 'test', flow: 'w', extensions } },
    mapping: code('export function inputHandler(task, context) { task.instanceId = context.instance.id; }'),
  });
  const akis = await serve(t, [extension('again', 1, 3, reads()), extension('loop', 2, 3, reads(['loop'])), idle('w')]);
  const instance = await akis.begin('w', { n: 1 });
  const { again } = (await instance.get()).json.extensions;
  assert.deepEqual([again.data, again.extensions], [{ n: 1 }, {}]);
  assertProblem(await instance.get('?extensions=loop'), 500, 'Extension:600001', /"loop"/);
});
