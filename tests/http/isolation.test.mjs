// Heavy work leaves the loop. How soon others are then served is for the benchmark to show.
import { test } from 'node:test';
import { auto, call, code, finish, gated, manual, output, set, straight, workflow } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, tempFolder, until, writeFiles } from './support.mjs';

const quick = straight('quick', [set('{ n: data.n + 1 }')]);

test('others are served while scripts are inside built-ins, which end at the deadline', async (t) => {
  const endless = ['/^(a+)+$/.test("a".repeat(64) + "!")', 'new Array(4e9).sort()', 'new Array(4e9).reverse()',
    'Array.prototype.copyWithin.call({ length: 2 ** 50 }, 0, 1)', 'new Array(4e9).join("")', 'for (const x = 1n << 450000n; ;) `${x}`'];
  const flows = endless.map((expression, i) => straight(`busy${i}`, [{ mapping: output(`console.log('began'); ${expression};`) }]));
  const server = await serve(t, [quick, ...flows], { args: ['--script-compute', '500ms'] });

  const busy = await Promise.all(flows.map(({ key }) => server.begin(key, {}, { sync: false })));
  await until(() => server.log.match(/began/g)?.length === flows.length);
  assert.equal((await server.start('quick', { n: 1 })).json.attributes.n, 2);
  assert((await Promise.all(busy.map((instance) => instance.where()))).some((place) => place.endsWith('/B')));
  for (const instance of busy) {
    await instance.reaches('work/F');
    assert.match((await instance.incident()).message, /limit of 500 ms of computing/);
  }
});

test('a script that cannot be interrupted does not keep the server from stopping', async (t) => {
  const search = output('console.log("began"); "a".repeat(8e6).includes("a".repeat(4e6) + "b");');
  const server = await serve(t, [quick, straight('stuck', [{ mapping: search }])]);
  await server.begin('stuck', {}, { sync: false });
  await until(() => server.log.includes('began'));
  assert.equal(placeOf(await server.start('quick', { n: 1 })), 'done/C');
  await server.stop();
  assert.match(server.log, /exiting with work that could not be stopped/);
});

test('others are served during a long search in short strings', async (t) => {
  const search = code(`export async function outputHandler() {
    const text = 'a'.repeat(100_000), pattern = 'b'.padStart(30_000, 'a');
    console.log('began');
    await new Promise((resolve) => setTimeout(resolve));
    text.includes(pattern);
  }`);
  const server = await serve(t, [quick, straight('search', [{ mapping: search }])]);
  const searching = await server.begin('search', {}, { sync: false });
  await until(() => server.log.includes('began'));
  for (let n = 0; n < 10; n++) assert.equal(placeOf(await server.start('quick', { n })), 'done/C');
  assert.match(await searching.where(), /B$/);
  await server.kill();
});

test('more slow scripts than there are threads take turns, and are not charged for each other', async (t) => {
  const sum = 'let sum = 0; for (let i = 0; i < 1e6; i++) sum += i % data.n;';
  const slow = straight('slow', [{ mapping: output(`const { data } = context.instance; ${sum} return { data: { sum, id: context.instance.id } };`) }]);
  const server = await serve(t, slow, { args: ['--script-compute', '1s'] });
  const answers = await Promise.all(Array.from({ length: 40 }, () => server.start('slow', { n: 4 })));
  for (const { json } of answers) assert.deepEqual(json.attributes, { n: 4, sum: 1.5e6, id: json.id });
});

test('large documents stay whole through scripts, calls, updates, history and a crash', async (t) => {
  const rows = (tag) => Array.from({ length: 20_000 }, (_, n) => ({ n, tag }));
  const gate = latch();
  const partner = await mock(t, async ({ text }) => gate.then(() => ({ body: { echoed: JSON.parse(text) } })));
  const mapping = code('export function inputHandler(task, context) { task.body = context.instance.data.first; }');
  const flow = workflow('large', {
    work: { onEntries: [call('echo', partner.url, { mapping }), set('{ copy: data.echoed.map((row) => ({ ...row, tag: "c" })) }')], transitions: [auto('on', 'wait')] },
    wait: { transitions: [manual('go', 'done')] },
    done: finish,
  }, { updateData: { key: 'update', target: '$self' } });
  const secrets = tempFolder(t);
  writeFiles(secrets, { token: 'hunter2' });
  const server = await serve(t, flow, { args: ['--secrets', secrets] });

  const headers = { 'idempotency-key': 'once' };
  const instance = await server.begin('large', { first: rows('a') }, { sync: false, headers });
  await until(() => partner.calls.length);
  const updates = await Promise.all(['x', 'y', 'z'].map((name) => instance.fire('update', { [name]: rows(name) }, { sync: false })));
  assert.deepEqual(updates.map(({ status }) => status), [202, 202, 202]);
  await server.crash();
  gate.open();
  await instance.reaches('wait/A');

  const expected = { first: rows('a'), x: rows('x'), y: rows('y'), z: rows('z'), echoed: rows('a'), copy: rows('c') };
  assert.deepEqual(await instance.data(), expected);
  assert.deepEqual((await server.start('large', { first: rows('a') }, { headers })).json.attributes, expected);
  assert.deepEqual((await instance.get('/functions/data?version=1.0.0')).json.data, { first: rows('a') });
  assert.deepEqual((await instance.hops()).sort(), ['on', 'start', 'update', 'update', 'update']);
  assert.equal(placeOf(await instance.fire('go')), 'done/C');
});

test('large definitions are published, started and restored side by side', async (t) => {
  const versions = ['1.0.0', '1.1.0', '1.2.0'];
  const large = (version) => gated('large', Array.from({ length: 200 }, (_, n) => set(`{ n: ${n}, by: '${version}' }`)), { version });
  const server = await serve(t, quick);
  const published = await Promise.all(versions.map((version) => server.publish(large(version))));
  assert.deepEqual(published.map(({ status }) => status), [200, 200, 200]);

  const wanted = [...versions, ...versions];
  const instances = await Promise.all(wanted.map((version) => server.begin('large', {}, { query: `&version=${version}` })));
  await server.crash();
  const answers = await Promise.all(instances.map((instance) => instance.fire('go')));
  assert.deepEqual(answers.map(({ json }) => json.attributes), wanted.map((by) => ({ n: 199, by })));
});

test('a log that nobody reads holds up no request, and says what it dropped', async (t) => {
  const server = await serve(t, straight('chatty', [{ mapping: output('for (let i = 0; i < 1000; i++) console.log("x".repeat(4000));') }]));
  server.process.stderr.pause();
  for (let i = 0; i < 3; i++) assert.equal(placeOf(await server.start('chatty', {})), 'done/C');
  server.process.stderr.resume();
  await until(() => /\d+ lines of the log were dropped/.test(server.log.slice(-1000)));
});

test('SIGUSR1 logs the counters, and what each task waits for', async (t) => {
  const gate = latch();
  const partner = await mock(t, () => gate);
  const server = await serve(t, straight('calling', [call('slow', partner.url)]));
  await server.begin('calling', {}, { sync: false });
  await until(() => partner.calls.length);
  server.process.kill('SIGUSR1');
  await until(() => /\d+ tasks; lag [^]*task task waits for/.test(server.log));
  gate.open();
});
