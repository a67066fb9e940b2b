// Versions of the data, the tree of children, and the server's own definitions.
import { test } from 'node:test';
import { component, finish, gated, manual, output, set, straight, subflow, workflow } from './definitions.mjs';
import { fanOut } from './failing.mjs';
import { allow, as, extension, fn, idle, post, view } from './offers.mjs';
import { assert, assertProblem, serve, tempFolder } from './support.mjs';

const UNKNOWN_ID = '00000000-0000-4000-8000-000000000001';

test('the data history gives each version as it was, newest first', async (t) => {
  const akis = await serve(t, idle('w'));
  const deltas = [{ a: { x: 1, y: [1] }, b: 1 }, { c: {}, a: { x: { deep: 1 } } }, { a: null }, { b: { n: 1 }, a: { z: 1 } }, { a: { x: 2 }, c: { k: [] } }];
  const instance = await akis.begin('w', deltas[0]);
  const versions = [(await instance.get()).json];
  for (const delta of deltas.slice(1)) {
    await instance.fire('write', delta);
    versions.unshift((await instance.get()).json);
  }
  const page = async (query) => (await instance.get(`/data/history${query}`)).json;
  const { items, ...paging } = await page('');
  assert.deepEqual(paging, { page: 1, pageSize: 20, hasNext: false });
  assert.deepEqual(items.map((item) => [JSON.stringify(item.data), item.eTag, item.version, item.versionNo, item.isLatest]),
    versions.map((one, i) => [JSON.stringify(one.attributes), one.entityEtag, one.metadata.dataVersion, 5 - i, i === 0]));
  for (const item of items) assert.equal(JSON.stringify(await page(`/${item.id}`)), JSON.stringify(item));

  assert.deepEqual(await page('?page=2&pageSize=2'), { items: items.slice(2, 4), page: 2, pageSize: 2, hasNext: true });
  assert.deepEqual([(await page('?page=3&pageSize=2')).items, (await page('?page=9')).items], [items.slice(4), []]);
  assert.deepEqual((await page('?includeData=false')).items, items.map(({ data, ...rest }) => rest));
  for (const row of [UNKNOWN_ID, 'x']) assertProblem(await instance.get(`/data/history/${row}`), 404, 'Instance:100013', /no row/);
  assertProblem(await instance.get('/data/history?includeData=no'), 400, 'Request:Invalid', /includeData/);
});

test('every version in a long history is as it was, and holds no secret', async (t) => {
  const step = (i) => set(`{ n: data.n + 1, part: (data.n % 7 ? { ['k' + data.n % 5]: ${i} } : null), word: 'a ' + context.secrets.KEY }`);
  const akis = await serve(t, workflow('w', { open: { transitions: [manual('step', '$self', { onExecutionTasks: [1, 2, 3].map(step) })] } }),
    { args: ['--secrets', tempFolder(t, { KEY: 'hush-hush' })] });
  const expected = [{ note: 'an opening that is long enough', n: 0 }];
  const instance = await akis.begin('w', expected[0]);
  for (let commit = 0; commit < 90; commit++) await instance.fire('step');
  const page = async (number) => (await instance.get(`/data/history?pageSize=100&page=${number}`)).json.items;
  const items = (await Promise.all([1, 2, 3].map(page))).flat().reverse();
  const { word } = items[1].data;
  assert.doesNotMatch(word, /hush/);
  for (let n = 0; n < 270; n++) {
    expected.push({ ...expected[n], n: n + 1, part: n % 7 ? { ...expected[n].part, [`k${n % 5}`]: (n % 3) + 1 } : null, word });
  }
  assert.deepEqual(items.map(({ versionNo, data }) => [versionNo, JSON.stringify(data)]), expected.map((data, i) => [i + 1, JSON.stringify(data)]));
  for (const item of [0, 1, 126, 127, 128, 255, 256].map((i) => items[i])) {
    assert.deepEqual((await instance.get(`/data/history/${item.id}`)).json, item);
    const last = items.findLast(({ version }) => version === item.version);
    assert.deepEqual((await instance.get(`/functions/data?version=${item.version}`)).json.data, last.data);
  }
});

test('a page of versions that would be huge is refused', async (t) => {
  const akis = await serve(t, straight('w', Array.from({ length: 70 }, (_, i) => ({ task: { type: 7 }, ...set(`{ i: ${i} }`) }))));
  const instance = await akis.begin('w', { large: 'x'.repeat(1 << 20) });
  assertProblem(await instance.get('/data/history?pageSize=100'), 413, 'Limit:Size', /pageSize/);
  assert.equal((await instance.get('/data/history?pageSize=1')).json.items[0].data.i, 69);
});

test('hidden fields are in no history', async (t) => {
  const schema = { type: 'object', properties: { person: { properties: { salary: { 'x-roles': allow('hr') } } } } };
  const akis = await serve(t, idle('w', { schema }));
  const instance = await akis.begin('w', { person: { name: 'Ada', salary: 987001 } });
  await instance.fire('write', { person: { salary: 987002 } });
  const [{ id }] = (await instance.get('/data/history')).json.items;
  for (const route of ['/transitions', '/data/history', `/data/history/${id}`]) {
    const [plain, allowed] = [(await instance.get(route)).text, (await instance.get(route, as('hr'))).text];
    assert.deepEqual([/Ada/.test(plain), /salary/.test(plain), /987002/.test(allowed)], [true, false, true], route);
  }
});

test('the cause of a failure is not told to one from whom a field is hidden', async (t) => {
  const schema = { properties: { salary: { 'x-roles': allow('hr') } } };
  const task = { mapping: output('throw new Error(`too low: ${context.instance.data.salary}`);') };
  const akis = await serve(t, [gated('w', [task], { schema }), fn('f', { task }), extension('e', 2, 1, task)]);
  const instance = await akis.begin('w', { salary: 987001 });
  await instance.fire('go');
  for (const route of ['/functions/tasks', '/functions/f', '?extensions=e']) {
    const [plain, allowed] = [await instance.get(route), await instance.get(route, as('hr'))];
    assert.deepEqual([plain.status, /too low/.test(plain.text), /too low: 987001/.test(allowed.text)], [allowed.status, false, true], route);
  }
});

test("a task's actions are asked for by its id", async (t) => {
  const akis = await serve(t, straight('w', [set('{}'), { task: { key: 'second', type: 7 }, ...set('{}') }]));
  const instance = await akis.begin('w');
  const [, { id }] = await instance.tasks();
  assert.deepEqual((await instance.get(`/functions/actions?taskId=${id}`)).json, { taskId: id, taskKey: 'second', items: [] });
  assertProblem(await instance.get(`/functions/actions?taskId=${UNKNOWN_ID}`), 404, 'Instance:100038', /no task/);
  assertProblem(await instance.get('/functions/actions'), 400, 'Instance:100039', /taskId/);
});

test('the tree shows children that are open or closed, but not into one that is barred', async (t) => {
  const akis = await serve(t, [
    workflow('root', { first: subflow('private', 'second'), second: subflow('middle', 'done'), done: finish }),
    workflow('private', { a: { transitions: [manual('end', 'done')] }, done: { ...finish, queryRoles: allow('staff') } }),
    workflow('middle', { in: subflow('leaf', 'done'), done: finish }), idle('leaf'),
  ]);
  const instance = await akis.begin('root');
  await instance.fire('end');
  await instance.reaches('wait/A');
  const tree = async (options) => (await instance.get('/functions/instance-correlation', options)).json.root;
  const outline = (node) => [node.flow, node.ownState, node.currentState, node.terminalOutcome, ...node.children.map(outline)].filter(Boolean);
  const root = await tree(as('staff'));
  assert.deepEqual(outline(root),
    ['root', 'second', 'second', ['private', 'done', 'done', 'completed'], ['middle', 'in', 'wait', ['leaf', 'wait', 'wait']]]);
  const [leaf] = root.children[1].children;
  assert.deepEqual([leaf.subFlowType, leaf.parentState, leaf.isCompleted, leaf.resolved, leaf.status.code], ['S', 'in', false, true, 'A']);
  assert.equal((await akis.send(leaf.href)).json.id, leaf.id);
  const [barred] = (await tree()).children;
  assert.deepEqual([outline(barred), barred.resolved, barred.unresolvedReason], [['private', 'completed'], false, 'forbidden']);
});

test('children past the first page of the store are all shown, once and in order', async (t) => {
  const spawn = fanOut({ type: 'subprocess', config: { flow: 'child' } }, { execution: { maxDegreeOfParallelism: 64 } });
  const akis = await serve(t, [straight('parent', [spawn]), gated('child', [])]);
  const parent = await akis.begin('parent', { items: Array(300).fill({}) });
  const ids = (await parent.children()).map(({ id }) => id);
  assert.deepEqual([new Set(ids).size, ids], [300, [...ids].sort()]);
  assert.deepEqual((await parent.get('/functions/instance-correlation')).json.root.children.map(({ id }) => id), ids);
});

test('components are listed and shown, without the value of a secret', async (t) => {
  const task = component('sys-tasks', 't', { type: 6, config: { url: 'http://localhost/', headers: { a: '${secrets.token}', b: 'hunter2-hunter2' } } });
  const akis = await serve(t, [idle('w'), view('b'), view('a'), task], { args: ['--secrets', tempFolder(t, { token: 'hunter2-hunter2' })] });
  await akis.publish(view('a', {}, '1.10.0'));
  const get = (tail) => akis.send(`/api/v1/test/components${tail}`);
  const names = async (tail) => (await get(tail)).json.items.map(({ key, version }) => `${key} ${version}`);
  assert.deepEqual(await names(''), ['w 1.0.0', 't 1.0.0', 'a 1.10.0', 'b 1.0.0']);
  assert.deepEqual([await names('/views?page=2&pageSize=1'), await names('/views/a/versions'), await names('/functions')], [['b 1.0.0'], ['a 1.10.0', 'a 1.0.0'], []]);
  assert.deepEqual([(await get('/views/a')).json, (await get('/views/a/1.0')).json], [view('a', {}, '1.10.0'), view('a')]);
  const [{ href }] = (await get('/tasks')).json.items;
  assert.deepEqual((await akis.send(href)).json.attributes.config.headers, { a: '${secrets.token}', b: '***' });
  for (const tail of ['/views/c', '/views/a/2', '/views/c/versions']) assertProblem(await get(tail), 404, 'Cache:300001', /view/);
  assertProblem(await get('/gadgets'), 400, 'Request:Invalid', /"gadgets"/);
});

test("a publisher's closing calls are answered, and behind a gateway are for admins as the listing is", async (t) => {
  const akis = await serve(t, idle('w'), { args: ['--trust-gateway'] });
  const admin = as('akis.admin');
  const completed = (body, headers) => akis.send('/api/v1/definitions/publish/completed', post(body, headers));
  assert.equal((await completed()).status, 403);
  for (const body of [undefined, { domain: 'test' }]) assert.equal((await completed(body, admin.headers)).json.success, true);
  const { status, json } = await completed({ domain: 'other' }, admin.headers);
  assert.deepEqual([status, json.success, json.hooks[0].outcome], [200, false, 'Failed']);
  for (const route of ['/api/v1/definitions/re-initialize', '/api/v1/test/components', '/api/v1/test/components/workflows/w'])
    assert.deepEqual([(await akis.send(route)).status, (await akis.send(route, admin)).status], [403, 200], route);
  const config = (await akis.send('/api/v1/config')).json;
  assert.deepEqual([config.domain, config.version, config.schemas[0]], ['test', (await akis.send('/version')).json.version, 'sys-flows']);
});
