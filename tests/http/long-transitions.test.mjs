// A transition with many calls, whose responses are written once and not with every commit.
import test from 'node:test';
import { auto, call, finish, set, straight, workflow } from './definitions.mjs';
import { boundary, fanOut, post, retry, retryByHand } from './failing.mjs';
import { assert, latch, mock, serve, until } from './support.mjs';

test('earlier responses are still there after a crash, a retry delay and a fault', async (t) => {
  const failures = { '/t9': 503, '/t12': 400 };
  const service = await mock(t, ({ url }) => {
    const isFirst = service.to(url).length === 1;
    return isFirst && url === '/t6' ? latch() : { status: (isFirst && failures[url]) || 200, body: JSON.stringify(url.padEnd(1500)) };
  });
  const keys = Array.from({ length: 14 }, (_, i) => `t${i}`);
  const tasks = keys.map((key) => call(key, `${service.url}/${key}`, key === 't9' ? boundary(retry(1)) : {}));
  tasks.splice(8, 0, fanOut(post(`${service.url}/item`)));
  const seen = set(`{ seen: ${JSON.stringify(keys)}.map((key) => context.taskResponse[key].data.trim()) }`);
  const akis = await serve(t, workflow('w', {
    work: { onEntries: [...tasks, seen], transitions: [auto('end', 'done', 'context.taskResponse.t0.isSuccess')] },
    done: finish,
  }));

  const instance = await akis.begin('w', { items: [1, 2] }, { sync: false });
  await until(() => service.to('/t6').length);
  assert.match(akis.sql('SELECT entry FROM journal'), /\/t0 /);
  assert.doesNotMatch(akis.sql('SELECT work FROM instances'), /\/t0 /);
  await akis.crash();
  await instance.reaches('work/F');
  await retryByHand(instance);
  assert.equal(await instance.where(), 'done/C');
  assert.deepEqual((await instance.data()).seen, keys.map((key) => `/${key}`));
  assert.equal(service.calls.length, keys.length + 5);
  assert.equal(akis.sql('SELECT entry FROM journal'), '');
});

test('a fault keeps no response of a transition that had ended', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/bad' ? { status: 400 } : { body: JSON.stringify('token'.padEnd(5000)) }));
  const akis = await serve(t, workflow('w', {
    first: { onEntries: [call('a', service.url), call('b', service.url)], transitions: [auto('on', 'second')] },
    second: { onEntries: [call('c', `${service.url}/bad`)] },
  }));
  assert.equal(await (await akis.begin('w')).where(), 'second/F');
  assert.doesNotMatch(akis.sql('SELECT entry FROM journal'), /token/);
});

test('after a crash in a wide group, no call that had ended or goes at most once is sent again', async (t) => {
  const service = await mock(t, ({ url }) => {
    const hangs = ['/20', '/21', '/22'].includes(url) && service.to(url).length === 1;
    return hangs ? latch() : { body: { [url]: true } };
  });
  const tasks = Array.from({ length: 30 }, (_, i) => call(`t${i}`, `${i}`, { order: 1, config: { connection: 'p' } }));
  Object.assign(tasks[21], { atMostOnce: true, ...boundary({ action: 'ignore', errorTypes: ['OutcomeUnknown'] }) });
  const files = { 'connections.json': { p: { baseUrl: service.url, maxConcurrency: 3 } } };
  const akis = await serve(t, straight('w', tasks), { files });

  const instance = await akis.begin('w', {}, { sync: false });
  await until(() => service.calls.length === 23);
  assert.doesNotMatch(akis.sql('SELECT work FROM instances'), /\/19/);
  await akis.crash();
  await instance.reaches('done/C');
  const repeated = service.calls.slice(23).map(({ url }) => url).filter((url) => service.to(url).length > 1);
  assert.deepEqual(repeated.sort(), ['/20', '/22']);
  assert.equal(Object.keys(await instance.data()).length, 29);
  assert.equal(akis.sql('SELECT entry FROM journal'), '');
});
