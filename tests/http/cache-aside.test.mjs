// The cache-aside task: a source task behind the key-value store.
import { test } from 'node:test';
import { code, component, handler, output, set, straight } from './definitions.mjs';
import { fanOut, post, scripted } from './failing.mjs';
import { assert, mock, placeOf, serve, until } from './support.mjs';

const cached = (sourceTask, config, more) =>
  ({ task: { key: 'rate', type: 'cacheAside', config: { sourceTask, key: 'k', ...config } }, ...more });
const facts = set('{ facts: context.taskResponse.rate.metadata }');

async function counter(t) {
  const service = await mock(t, ({ url }) => ({ body: { call: service.calls.length, url } }));
  return service;
}

test('a hit skips the source, across a restart too, until a refresh', async (t) => {
  const service = await counter(t);
  const source = component('sys-tasks', 'source', { type: '6', config: { url: service.url } });
  const akis = await serve(t, [
    straight('read', [cached({ key: 'source' }), facts]),
    straight('refresh', [cached({ key: 'source' }, { forceRefresh: true }), facts]),
    straight('store', [{ task: { type: 'stateStore', config: { command: 'get', key: 'k' } } }]),
  ], { files: { 'source.json': source } });
  const run = async (key) => {
    const { call, facts: { CacheHit, Refreshed, Key } } = (await akis.start(key)).json.attributes;
    return [call, CacheHit, Refreshed, Key];
  };
  assert.deepEqual(await run('read'), [1, false, true, 'custom:k']);
  await akis.crash();
  assert.deepEqual(await run('read'), [1, true, false, 'custom:k']);
  assert.deepEqual(await run('refresh'), [2, false, true, 'custom:k']);
  assert.deepEqual(await run('read'), [2, true, false, 'custom:k']);
  assert.equal((await akis.start('store')).json.attributes.call, 2, 'the state store task has the same keys');
});

test('an entry expires, and a failure is not kept', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, straight('w', [cached(post(`${service.url}/503,200`), { ttlInSeconds: 1 })]));
  assert.equal((await (await akis.begin('w')).incident()).errorCode, 'Task:CacheAside:rate:503');
  assert.deepEqual([placeOf(await akis.start('w')), service.calls.length], ['done/C', 2]);
  await until(async () => (await akis.start('w')) && service.calls.length === 3);
});

test('scripts choose the key and the call, and shape the value on a hit as on a miss', async (t) => {
  const service = await counter(t);
  const config = {
    keyExpression: handler(`return context.instance.data.pair;`),
    sourceMapping: output(`return { data: { got: context.response.data.url, by: context.instance.data.who } };`),
  };
  const mapping = code(`export function inputHandler(task, context) { task.sourceTask.url += '/' + context.instance.data.pair; }`);
  const akis = await serve(t, straight('w', [cached(post(service.url), config, { mapping })]));
  for (const [pair, who] of [['eur', 'a'], ['usd', 'b'], ['eur', 'c']])
    assert.deepEqual((await akis.start('w', { pair, who })).json.attributes, { pair, who, got: `/${pair}`, by: who });
  assert.equal(service.calls.length, 2);
  assert.match((await (await akis.begin('w', { pair: 7 })).incident()).message, /key must be a string, not a number/);
});

test('the items of a fan-out may be cached one by one', async (t) => {
  const service = await counter(t);
  const mapping = code(`export function itemInputHandler(task, context, { value }) {
    task.key = value;
    task.sourceTask.url += '/' + value;
  }`);
  const akis = await serve(t, straight('w', [fanOut(cached(post(service.url)).task, {}, { mapping })]));
  await akis.start('w', { items: ['a', 'b'] });
  const { fanOutResults } = (await akis.start('w', { items: ['b', 'c', 'a'] })).json.attributes;
  assert.deepEqual([fanOutResults.map((row) => row.data.url), service.calls.length], [['/b', '/c', '/a'], 3]);
});

test('a bad cache-aside task is refused at load', async (t) => {
  const akis = await serve(t, straight('other', []));
  const source = post('http://127.0.0.1:1');
  const cases = [
    [cached(null), /sourceTask: is required/],
    [cached({ type: 'script' }), /cannot be a Script task/],
    [cached(cached(source).task), /cannot be a CacheAside task/],
    [cached(source, { key: null }), /has no key/],
    [cached(source, { ttlInSeconds: -1 }), /ttlInSeconds must be/],
    [cached(post('')), /has no url/],
  ];
  for (const [entry, message] of cases) assert.match((await akis.publish(straight('w', [entry]))).json.detail, message);
});
