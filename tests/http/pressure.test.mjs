// More work than the server can do at once, and the short cuts that admission takes.
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { act } from './calling.mjs';
import { after, auto, call, code, count, finish, gated, manual, output, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const later = { sync: false };
const times = (length, make) => Promise.all(Array.from({ length }, (_, n) => make(n)));
const sized = (kiB) => ({ text: 'x'.repeat(kiB * 1024) });
const numberFrom = (akis, query) => Number(akis.sql(query));
const spin = { mapping: output('for (;;);') };

test('asynchronous work shares the commit of its acceptance, except soon after a crash', async (t) => {
  const akis = await serve(t, gated('w', []));
  async function commitsOfOne() {
    const instance = await akis.begin('w', {}, later);
    await instance.reaches('wait/A');
    assert.equal((await instance.fire('go', {}, later)).status, 202);
    await instance.reaches('done/C');
    return numberFrom(akis, 'SELECT max(revision) FROM instances');
  }
  assert.equal(await commitsOfOne(), 2);
  await akis.crash();
  assert.equal(await commitsOfOne(), 4);
});

test('a 202 waits for no script that computes or sleeps, and what it accepts survives a crash', async (t) => {
  const unless = (body) => ({ mapping: code(`export async function outputHandler({ config }) { if (!config.quick) ${body} }`) });
  const akis = await serve(t, [straight('computes', [count('n'), unless('for (;;);')]),
    straight('sleeps', [count('n'), unless('await new Promise((resolve) => setTimeout(resolve, 50_000));')])],
  { args: ['--script-compute', '50s'] });
  const instances = [await akis.begin('computes', {}, later), await akis.begin('sleeps', {}, later)];
  for (const instance of instances) assert.equal(await instance.where(), 'work/B');
  akis.args = ['--set', 'quick=1'];
  await akis.crash();
  for (const instance of instances) {
    await instance.reaches('done/C');
    assert.deepEqual(await instance.data(), { n: 1 });
  }
});

test('a workflow that computes all it can refuses callers, queues the rest, and holds up no other', async (t) => {
  const akis = await serve(t, [straight('heavy', [spin]), gated('light', [])], { args: ['--script-compute', '50s'] });
  await times(64, () => akis.begin('heavy', {}, { headers: { prefer: 'wait=0' } }));
  const [refused, queued, other] = await Promise.all([
    akis.start('heavy', { key: 'refused' }), akis.start('heavy', {}, later), akis.start('light')]);
  assertProblem(refused, 503, 'Server:Unavailable', /more work than it can begin in time/);
  assert.equal(refused.headers['retry-after'], '1');
  assert.equal((await akis.instance('heavy', 'refused').get()).status, 404);
  assert.deepEqual([queued.status, await queued.instance.where(), placeOf(other)], [202, '$start/B', 'wait/A']);
  await akis.kill();
});

test('work that waits for its turn takes one place, however often a task asks for it', async (t) => {
  const asks = act('trigger', { flow: 'heavy', key: 'last', transitionName: 'any' });
  const akis = await serve(t, [straight('heavy', [spin]), straight('asks', [asks]), gated('light', [])],
    { args: ['--script-compute', '50s', '--max-runs', '23'] });
  const unheld = { headers: { prefer: 'wait=0' } };
  await times(64, () => akis.begin('heavy', {}, unheld));
  await times(24, () => akis.begin('heavy', {}, later));
  await akis.begin('heavy', { key: 'last' }, later);
  const asker = await akis.begin('asks', {}, unheld);
  await sleep(300);
  assert.deepEqual([await asker.where(), (await akis.start('light')).status], ['work/B', 200]);
  await akis.kill();
});

test('an instance that has yet to be read keeps no caller out', async (t) => {
  const rule = '(() => { for (const end = Date.now() + 600; Date.now() < end;); return true; })()';
  const transitions = [manual('go', 'done', { schemas: [{ rule, schema: true }] }), after('late', 'done', 'PT0.2S')];
  const akis = await serve(t, [workflow('w', { wait: { transitions }, done: finish }), gated('light', [])],
    { args: ['--max-runs', '2'] });
  const holdsUpTimer = (await akis.begin('w')).fire('go');
  await sleep(350);
  assert.equal((await akis.start('light')).status, 200);
  await holdsUpTimer;
});

test('work that has to wait for its turn is all done', async (t) => {
  const slow = { mapping: output('for (const end = Date.now() + 4; Date.now() < end;);') };
  const akis = await serve(t, [straight('slow', [slow, count('n')]), straight('large', [count('n')])]);
  const [slowOnes, largeOnes] = await Promise.all([
    times(100, () => akis.begin('slow', {}, later)), times(3, () => akis.begin('large', sized(4096), later))]);
  for (const instance of [...slowOnes, ...largeOnes]) await instance.reaches('done/C');
});

test('a run counts once more for each 64 KiB of its data, also when it comes from the backlog', async (t) => {
  let [running, most] = [0, 0];
  const service = await mock(t, async () => {
    most = Math.max(most, ++running);
    await sleep(50);
    running--;
  });
  const akis = await serve(t, straight('w', [call('c', service.url)]), { args: ['--max-runs', '8'] });
  const instances = [];
  for (let n = 0; n < 5; n++) instances.push(await akis.begin('w', sized(512), later));
  for (const instance of instances) await instance.reaches('done/C');
  assert.equal(most, 1);
});

test('large bodies are refused while others fill --max-bodies, and small ones are not', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, [straight('slow', [call('c', service.url)]), gated('w', [])],
    { args: ['--max-body', '200KiB', '--max-bodies', '200KiB'] });
  const held = akis.start('slow', sized(199));
  await until(() => service.calls.length);
  for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
    const refused = await akis.start('w', sized(100), { headers });
    assertProblem(refused, 503, 'Server:Unavailable', /limit of 204800 bytes in the bodies/);
    assert.equal(refused.headers['retry-after'], '1');
  }
  assert.equal((await akis.start('w', sized(10))).status, 200);
  release.open();
  await held;
  assert.equal((await akis.start('w', sized(199))).status, 200);
});

test('a body that is slow to arrive gives way once another needs its room', async (t) => {
  const akis = await serve(t, gated('w', []),
    { args: ['--max-body', '200KiB', '--max-bodies', '200KiB', '--header-timeout', '200ms'] });
  const socket = net.connect(new URL(akis.url).port, '127.0.0.1');
  socket.write(`POST /any HTTP/1.1\r\nHost: localhost\r\nContent-Length: 200000\r\n\r\n${'x'.repeat(199_999)}`);
  await sleep(300);
  assert.equal((await akis.start('w', sized(100))).status, 503);
  assert.equal((await akis.start('w', sized(100))).status, 200);
  assert.match(await text(socket), /^HTTP\/1\.1 408 .*limit of 200 ms, and others need its room/s);
});

test('a start that joins the holder of its key has no effect, whatever its own work would have done', async (t) => {
  const service = await mock(t);
  const store = { task: { type: 'store', config: { command: 'set', key: 'k', value: 1 } } };
  const routes = ['finishes', 'calls', 'stores'].map((to) => auto(to, to, `data.to === '${to}'`));
  const akis = await serve(t, [workflow('w', {
    choice: { transitions: [...routes, auto('stays', 'idle')] },
    idle: {},
    finishes: finish,
    calls: { onEntries: [call('c', service.url)] },
    stores: { onEntries: [store] },
  }, { start: { schema: { properties: { to: { type: 'string' } } } } })]);
  const holder = await akis.begin('w', { key: 'taken', attributes: { first: true } });

  for (const [to, sync] of [['finishes', true], ['finishes', false], ['calls', true], ['stores', false], [7, true]]) {
    await akis.stop(); // A server that has met a holder lately looks for one first.
    await akis.up();
    const { status, headers, json } = await akis.start('w', { key: 'taken', attributes: { to } }, { sync });
    assert.deepEqual([status, headers['x-workflow'], json.attributes], [sync ? 200 : 202, `test,w,,${holder.id}`, sync ? { first: true } : undefined]);
  }
  assert.deepEqual([service.calls.length, numberFrom(akis, 'SELECT count(*) FROM instances'), numberFrom(akis, 'SELECT count(*) FROM kept')], [0, 1, 0]);
});
