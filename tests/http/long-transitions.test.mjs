// A transition with many calls, whose responses are written once and not with every commit.
import { execFileSync } from 'node:child_process';
import test from 'node:test';
import { auto, call, finish, set, workflow } from './definitions.mjs';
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
  const stored = (query) => String(execFileSync('sqlite3', ['-readonly', `${akis.data}/akis.db`, query]));

  const instance = await akis.begin('w', { items: [1, 2] }, { sync: false });
  await until(() => service.to('/t6').length);
  assert.match(stored('SELECT entry FROM journal'), /\/t0 /);
  assert.doesNotMatch(stored('SELECT work FROM instances'), /\/t0 /);
  await akis.crash();
  await instance.reaches('work/F');
  await retryByHand(instance);
  assert.equal(await instance.where(), 'done/C');
  assert.deepEqual((await instance.data()).seen, keys.map((key) => `/${key}`));
  assert.equal(service.calls.length, keys.length + 5);
  assert.equal(stored('SELECT entry FROM journal'), '');
});
