// A script's fetch is an effect: what came before it is on disk, and a repeat has the same key.
import { test } from 'node:test';
import { call, code, set, straight } from './definitions.mjs';
import { assert, latch, mock, serve, sleep, until } from './support.mjs';

const script = (body) => code(`export async function outputHandler(context) { ${body} }`);
const never = new Promise(() => {});

test('after a crash the handler runs again whole, on the same data and under the same keys', async (t) => {
  let holding = true;
  const partner = await mock(t, ({ url }) => (url === '/last' && holding ? never : undefined));
  const server = await serve(t, straight('pay', [set('{ ref: crypto.randomUUID() }'), { mapping: script(`
    const post = (path, headers) => fetch('${partner.url}' + path, { method: 'POST', body: context.instance.data.ref, headers });
    await Promise.all([post('/twice'), post('/twice'), post('/own', { 'idempotency-key': 'mine' })]);
    await post('/last');`) }]));

  server.start('pay', { key: 'k' }).catch(() => {}); // A synchronous start is not on disk before its first effect.
  await until(() => partner.to('/last').length);
  const seen = () => partner.calls.splice(0).map(({ url, key, text }) => `${url} ${key} ${text}`).sort();
  const keys = partner.calls.map(({ key }) => key);
  const before = seen();
  holding = false;
  await server.crash();
  await server.instance('pay', 'k').reaches('done/C');

  assert.deepEqual(seen(), before);
  assert.equal(new Set(keys).size, 4);
  assert(keys.includes('mine'));
  await server.start('pay', {});
  assert.deepEqual(partner.calls.map(({ key }) => key).filter((key) => keys.includes(key)), ['mine']);
});

test("a task's response is kept before its handler fetches, and a finished script is not repeated", async (t) => {
  const holding = new Set(['/notify', '/after']);
  const partner = await mock(t, ({ url }) => (holding.delete(url) ? never : { body: { id: url } }));
  const mapping = script(`await fetch('${partner.url}/notify'); return { data: context.response.data };`);
  const server = await serve(t, straight('pay', [call('charge', `${partner.url}/charge`, { mapping }),
    { mapping: script(`await fetch('${partner.url}/once');`) }, { mapping: script(`await fetch('${partner.url}/after');`) }]));

  const instance = await server.begin('pay', {}, { sync: false });
  for (const url of [...holding]) {
    await until(() => partner.to(url).length);
    await server.crash();
  }
  await instance.reaches('done/C');
  assert.deepEqual(await instance.data(), { id: '/charge' });
  assert.deepEqual(partner.calls.map(({ url }) => url), ['/charge', '/notify', '/notify', '/once', '/after', '/after']);
});

test('a script cannot turn the stopping of the server into a result', async (t) => {
  const gate = latch();
  const partner = await mock(t, () => gate);
  const server = await serve(t, straight('pay', [{ mapping: script(`
    await fetch('${partner.url}/first');
    return { data: { paid: await fetch('${partner.url}/second').then(() => true, () => false) } };`) }]));

  const instance = await server.begin('pay', {}, { sync: false });
  await until(() => partner.calls.length);
  const stopped = server.stop();
  await until(() => server.log.includes('stopping'));
  gate.open();
  await stopped;
  assert.equal(partner.to('/second').length, 0);
  await server.up();
  await instance.reaches('done/C');
  assert.deepEqual(await instance.data(), { paid: true });
});

test('a script that only waits for a fetch is not blamed for crashes, and holds up no other', async (t) => {
  const gate = latch();
  const partner = await mock(t, () => gate);
  const server = await serve(t, [straight('patient', [{ mapping: script(`await fetch('${partner.url}');`) }]), straight('quick', [set('{ n: 1 }')])]);
  const instance = await server.begin('patient', {}, { sync: false });
  for (let crashes = 0; crashes < 7; crashes++) {
    await until(() => partner.calls.length > crashes);
    assert.equal((await server.start('quick', {})).json.attributes.n, 1);
    await sleep(800);
    await server.crash();
  }
  gate.open();
  await instance.reaches('done/C');
});

test('scripts past the limit of those that wait take their turn, and quick ones need none', async (t) => {
  const gate = latch();
  const partner = await mock(t, () => gate);
  const server = await serve(t, [straight('patient', [{ mapping: script(`await fetch('${partner.url}');`) }]), straight('quick', [set('{ n: 1 }')])],
    { args: ['--max-waiting-scripts', '40'] });
  const instances = await Promise.all(Array.from({ length: 50 }, () => server.begin('patient', {}, { sync: false })));
  await until(() => partner.calls.length >= 40);
  assert.equal((await server.start('quick', {})).json.attributes.n, 1);
  assert.equal(partner.calls.length, 40);
  gate.open();
  for (const instance of instances) await instance.reaches('done/C');
});
