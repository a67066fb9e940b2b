// Asynchronous work that travels through a topic, with its row as the outbox. On PostgreSQL there are two nodes.
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { call, count, finish, manual, set, workflow } from './definitions.mjs';
import { sidecar } from './sidecar.mjs';
import { assert, defaultStore, latch, mock, serve, until } from './support.mjs';

const NEVER = '1h'; // A grace that leaves the work to its message.
const later = { sync: false };

async function relayed(t, grace) {
  const [dapr, partner] = await Promise.all([sidecar(t, { appToken: 'the-token-of-the-sidecar' }), mock(t)]);
  const job = workflow('job', {
    ready: { onEntries: [count('runs'), set('{ node: context.config.node }'), call('tell', partner.url)], transitions: [manual('end', 'done')] },
    done: finish,
  });
  const args = (node) => [...dapr.options.args, '--dapr-continuations', 'pubsub/work', '--dapr-grace', grace, '--set', `node=${node}`];
  const first = await serve(t, job, { ...dapr.options, args: args(0), store: defaultStore });
  const nodes = defaultStore === 'postgres' ? [first, await first.peer({ args: args(1) })] : [first];
  await dapr.attach(...nodes);
  return { dapr, partner, nodes, first, last: nodes.at(-1) };
}

// Not by a poll, which might stir the instance.
const calledFor = (partner, total) => until(() => partner.calls.length >= total);

async function assertRanOnce(instances, partner) {
  for (const instance of instances) {
    await instance.reaches('ready/A');
    assert.equal((await instance.data()).runs, 1);
  }
  assert.equal(partner.calls.length, instances.length);
}

test('work waits for its message, and runs once where that arrives', async (t) => {
  const { dapr, partner, nodes, first, last } = await relayed(t, NEVER);
  await dapr.attach(last);

  // A caller who waits takes no detour. These also see the sweeps of the start out.
  for (const node of nodes) await node.begin('job');
  assert.deepEqual([partner.calls.splice(0).length, dapr.calls.length], [nodes.length, 0]);

  const held = latch();
  dapr.before = () => held;
  dapr.copies = () => 2;
  const instance = await first.begin('job', {}, later); // The reply does not wait for the sidecar.
  await until(() => dapr.calls.length);
  assert.match(await instance.where(), /\/B$/);
  assert.equal(partner.calls.length, 0);

  held.open();
  await assertRanOnce([instance], partner);
  assert.equal((await instance.data()).node, String(nodes.length - 1));
  assert.equal((await instance.fire('end', {}, later)).status, 202);
  await instance.reaches('done/C');
  await until(() => !dapr.pending);
  assert.deepEqual(dapr.published.map(({ topic, event }) => [topic, event.data]), Array(2).fill(['work', { instanceId: instance.id }]));

  dapr.copies = () => 1;
  for (const [data, verdict] of [
    [{ instanceId: instance.id }, 'SUCCESS'], [{ instanceId: randomUUID() }, 'SUCCESS'],
    [{ instanceId: 7 }, 'DROP'], ['text', 'DROP'], [{ instanceId: instance.id, more: 'x'.repeat(20_000) }, 'DROP'],
  ]) {
    dapr.publish('pubsub', 'work', data);
    await until(() => !dapr.pending);
    assert.equal(dapr.deliveries.at(-1).verdict, verdict);
  }
  assert.deepEqual(await instance.hops(), ['start', 'end']);
  for (const node of nodes) assert.doesNotMatch(node.log, /error|warning.*continuation/);
});

test('the row takes over from a message that is lost', async (t) => {
  const { dapr, partner, first } = await relayed(t, '300ms');
  dapr.copies = () => 0;
  const instance = await first.begin('job', {}, later);
  await calledFor(partner, 1);
  await assertRanOnce([instance], partner);
  assert.equal(dapr.deliveries.length, 0);
});

test('the row takes over from a publish that fails, and from a publisher that stops or dies', async (t) => {
  const { dapr, partner, nodes, first, last } = await relayed(t, NEVER);
  dapr.pubsubs = [];
  const ids = [(await first.begin('job', {}, later)).id];
  await calledFor(partner, 1);
  await until(() => /continuations run from the store .*ERR_PUBSUB_NOT_FOUND/.test(first.log));
  await first.stop();

  dapr.pubsubs = ['pubsub'];
  dapr.copies = () => 0;
  for (const end of ['stop', 'kill']) {
    if (!first.alive) await first.up();
    ids.push((await first.begin('job', {}, later)).id);
    await first[end]();
    if (nodes.length === 1) await first.up();
    await calledFor(partner, ids.length);
    await last.instance('job', ids.at(-1)).reaches('ready/A');
  }
  await assertRanOnce(ids.map((id) => last.instance('job', id)), partner);
});

test('a sidecar that hangs gets a bounded number of publishes, and holds up no reply', async (t) => {
  const { dapr, partner, first } = await relayed(t, NEVER);
  dapr.before = latch;
  for (let sent = 0; sent < 280; sent += 20) await Promise.all(Array.from({ length: 20 }, () => first.begin('job', {}, later)));
  await calledFor(partner, 280 - 256);
  await until(() => dapr.calls.length >= 256);
  assert.equal(dapr.calls.length, 256);

  await dapr.stop();
  await calledFor(partner, 280);
  await first.stop();
  assert.equal(first.log.match(/continuations run from the store/g).length, 1);
});

test('stopping the sidecar under load loses nothing, and it is used again when it is back', async (t) => {
  const { dapr, partner, nodes } = await relayed(t, '2s');
  const instances = [];
  let loading = true;
  const load = async (node) => {
    while (loading) instances.push(await node.begin('job', {}, later));
  };
  const loads = Promise.all([...nodes, ...nodes].map(load));
  const grows = (list, by) => ((goal) => until(() => list.length >= goal))(list.length + by);
  try {
    await grows(dapr.deliveries, 30);
    await dapr.stop();
    await grows(partner.calls, 30);
    await dapr.start();
    await grows(dapr.published, 30);
  } finally {
    loading = false;
    await loads;
  }
  await calledFor(partner, instances.length);
  await until(() => nodes[0].sql("SELECT count(*) FROM instances WHERE status <> 'A'") === '0');
  assert.equal(nodes[0].sql(`SELECT count(*) FROM instances WHERE data LIKE '%"runs":1,%'`), String(instances.length));
  assert.equal(new Set(partner.calls.map(({ key }) => key)).size, instances.length);
  assert.equal(partner.calls.length, instances.length);
});

test('a late success does not end the pause after a failure', async (t) => {
  const { dapr, first } = await relayed(t, NEVER);
  const held = latch();
  dapr.before = () => (dapr.calls.length === 1 ? held : assert.fail('the connection is dropped'));
  await first.begin('job', {}, later);
  await until(() => dapr.calls.length);
  await first.begin('job', {}, later);
  await until(() => first.log.includes('until they can be published'));
  held.open();
  await until(() => dapr.deliveries.length);
  await first.stop();
  assert.doesNotMatch(first.log, /published again/);
});
