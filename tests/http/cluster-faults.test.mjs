// Nodes that die, freeze and lose their database. With ROUNDS=N the faults under load are repeated
// that often, with the default lease, and the time until a node's work resumes is held to 10 s.
import { after as atLast, before, test } from 'node:test';
import { after, auto, call, code, count, finish, gated, manual, passing, straight, subflow, workflow } from './definitions.mjs';
import { insist, random } from './fire.mjs';
import { link } from './link.mjs';
import { Postgres } from './postgres.mjs';
import { Server, assert, assertProblem, latch, mock, placeOf, sleep, tempFolder, until } from './support.mjs';

const isLong = 'ROUNDS' in process.env;
const ROUNDS = Number(process.env.ROUNDS ?? 1);
const CLIENTS = isLong ? 24 : 6;

let postgres;
before(async () => (postgres = await Postgres.launch()));
atLast(() => postgres.close());

// Each node reaches the database over a link of its own.
async function cluster(t, workflows, { size, lease }) {
  const folder = tempFolder(t, Object.fromEntries(workflows.map((one) => [`${one.key}.json`, one])));
  const origin = await new Server(t, folder, { store: postgres, args: lease ? ['--lease', lease] : [] }).prepare();
  const links = await Promise.all(Array.from({ length: size }, () => link(t, postgres.port)));
  return Promise.all(links.map(async (one) =>
    Object.assign(await origin.peer({ storeUrl: postgres.url(origin.database, one.port) }), { link: one })));
}

const readiness = async (node) => (await node.send('/ready')).status;
// For a probe that costs a connection or a process.
const slowlyUntil = (probe) => until(async () => (await probe()) || sleep(50));
const becomesReady = (node) => slowlyUntil(async () => (await readiness(node)) === 200);
const becomesUnready = (node) => slowlyUntil(async () => (await readiness(node)) === 503);
const leases = (node) => node.sql('SELECT id FROM nodes ORDER BY id');

async function whileFrozen(node, action) {
  node.process.kill('SIGSTOP');
  try {
    return await action();
  } finally {
    node.process.kill('SIGCONT');
  }
}

// Each call carries a fresh random number, so one that was shaped twice would show.
const step = (service, name) => call(name, `${service.url}/${name}`, {
  mapping: code(`
    export function inputHandler(task) { task.body = { nonce: Math.random() }; }
    export function outputHandler({ instance: { data } }) { return { data: { ${name}: (data.${name} ?? 0) + 1 } }; }`),
});

const orders = (service) => [
  workflow('order', {
    open: {
      onEntries: [count('opened'), step(service, 'reserve')],
      transitions: [manual('confirm', 'cooling', { onExecutionTasks: [count('confirms'), step(service, 'charge')] })],
    },
    cooling: { transitions: [after('cooled', 'collect', 'PT0.1S', { onExecutionTasks: [count('timers')] })] },
    collect: { transitions: [auto('enough', 'shipping', 'data.notes >= 2')] },
    shipping: subflow('shipment', 'done', { mapping: passing('{}', '{ ship: body.ship, returns: (data.returns ?? 0) + 1 }') }),
    done: finish,
  }, { updateData: { key: 'note', onExecutionTasks: [count('notes')] } }),
  straight('shipment', [step(service, 'ship')]),
  straight('marker', [call('hold', `${service.url}/hold`)]),
];

// Clients that go to any node, and to another when they get no answer.
function keepLoad(nodes) {
  const load = { ids: [], isOn: true };
  const anywhere = (request) => (options) => request(nodes[random(nodes.length)], { ...options, signal: AbortSignal.timeout(1500) });
  async function placeOrder(name) {
    const body = random(2) ? { key: name, attributes: {} } : {};
    const { id } = (await insist(anywhere((node, options) => node.start('order', body, options)), name)).instance;
    await Promise.all(['note', 'confirm', 'note'].map((transition, i) =>
      insist(anywhere((node, options) => node.instance('order', id).fire(transition, {}, options)), `${name}-${i}`)));
    load.ids.push(id);
  }
  load.ended = Promise.all(Array.from({ length: CLIENTS }, async (_, client) => {
    for (let n = 0; load.isOn; n++) await Promise.all([placeOrder(`order-${client}-${n}`), sleep(isLong ? 0 : 100)]);
  }));
  load.goesOn = () => {
    const placed = load.ids.length;
    return Promise.race([load.ended, until(() => load.ids.length >= placed + CLIENTS)]);
  };
  return load;
}

async function assertRefusesWrites(node) {
  await becomesUnready(node);
  assertProblem(await node.start('marker', {}, { sync: false }), 503, 'Store:Unavailable', /store is failing/);
}

// Each breaks something, and mends it once `resumed()` says that another node has taken the work up.
const nodeFaults = {
  async 'kill -9'(node, resumed) {
    await node.kill();
    await resumed();
    await node.up();
  },
  async 'kill -9 and no word from its machine'(node, resumed) {
    node.link.cut('silent');
    await node.kill();
    await resumed();
    node.link.heal();
    await node.up();
  },
  SIGSTOP: whileFrozen,
  ...Object.fromEntries(['reset', 'silent'].map((how) => [`a ${how} cut`, async (node, resumed) => {
    node.link.cut(how);
    await Promise.all([assertRefusesWrites(node), resumed()]);
    node.link.heal();
  }])),
};

async function loseAnswers(node) {
  let lost = 0;
  node.link.losesAnswer = () => random(3) === 0 && ++lost;
  await until(() => lost >= (isLong ? 20 : 8));
  node.link.losesAnswer = () => false;
}

function assertAllDoneOnce(node, ids, calls) {
  const rows = node.rows("SELECT encode(id, 'hex') AS id, flow, data::json FROM instances WHERE flow <> 'marker'");
  const { order, shipment } = Object.groupBy(rows, ({ flow }) => flow);
  assert.deepEqual(order.map(({ id }) => id).sort(), ids.map((id) => id.replaceAll('-', '')).sort());
  assert.equal(shipment.length, ids.length);
  for (const { id, data } of order)
    assert.deepEqual(data, { opened: 1, reserve: 1, confirms: 1, charge: 1, timers: 1, notes: 2, ship: 1, returns: 1 }, id);

  const steps = Map.groupBy(calls.filter(({ url }) => url !== '/hold'), ({ url, headers }) => url + headers['x-workflow-instance-id']);
  assert.equal(steps.size, 3 * ids.length);
  for (const made of steps.values())
    assert.equal(new Set(made.map(({ key, text }) => key + text)).size, 1, 'a repeated call is unchanged');
}

test('three nodes under load lose nothing, and do nothing twice', async (t) => {
  const callsOf = (id) => service.to('/hold').filter(({ headers }) => headers['x-workflow-instance-id'] === id).length;
  const service = await mock(t, ({ url, headers }) =>
    (url === '/hold' && callsOf(headers['x-workflow-instance-id']) === 1 ? latch() : sleep(random(20))));
  const nodes = await cluster(t, orders(service), { size: 3, lease: isLong ? undefined : '1500ms' });
  const load = keepLoad(nodes);
  const settles = () => Promise.all(nodes.map(becomesReady)).then(load.goesOn);

  let turn = 0;
  async function strike(name, fault) {
    const asked = nodes[turn++ % nodes.length];
    const { id } = (await insist((options) => asked.start('marker', {}, { ...options, sync: false }), `marker-${turn}`)).instance;
    await until(() => callsOf(id));
    // A node that is pressed leaves new work to the others.
    const pid = Number(asked.sql(`SELECT process FROM nodes JOIN instances i ON owner = nodes.id
      WHERE i.id = uuid_send('${id}')`));
    const node = nodes.find((one) => one.process.pid === pid) ?? asked;
    const began = performance.now();
    await fault(node, async () => {
      await until(() => callsOf(id) > 1);
      const ms = Math.round(performance.now() - began);
      t.diagnostic(`${name}: work resumed after ${ms} ms`);
      assert(!isLong || ms < 10_000);
    });
  }

  try {
    for (let round = 0; round < ROUNDS; round++) {
      for (const [name, fault] of Object.entries(nodeFaults)) await settles().then(() => strike(name, fault));
      await settles().then(() => loseAnswers(nodes[random(nodes.length)]));
      for (const mode of ['fast', 'immediate']) {
        await settles().then(() => postgres.stop(mode));
        await Promise.all(nodes.map(assertRefusesWrites)).finally(() => postgres.start());
      }
    }
    await settles();
  } finally {
    load.isOn = false;
  }
  await load.ended;

  const left = () => nodes[0].sql(`
    SELECT concat_ws(' ', encode(id, 'hex'), flow, state, status, owner, data) FROM instances WHERE status <> 'C'
    UNION ALL SELECT 'a lock' FROM locks UNION ALL SELECT letter FROM outbox UNION ALL SELECT message FROM inbox`);
  await slowlyUntil(() => !left()).catch(() => assert.fail(left()));
  assertAllDoneOnce(nodes[0], load.ids, service.calls);
  t.diagnostic(`${load.ids.length} orders, ${service.to('/reserve').length - load.ids.length} first calls repeated`);
});

const counting = gated('w', [count('goes')]);
const instances = (node) => Number(node.sql('SELECT count(*) FROM instances'));

const singleFaults = [{
  name: 'a node that freezes halfway through a batch does not keep its rows',
  size: 2,
  lease: '3s',
  async check(frozen, other) {
    const instance = await frozen.begin('w', {});
    const wire = Object.assign(frozen.link.committer, { allowance: 500_000 });
    const large = instance.fire('go', { text: 'x'.repeat(1_000_000) });
    await until(() => wire.isSilent);
    await whileFrozen(frozen, async () => {
      await slowlyUntil(() => other.sql('SELECT count(*) FROM (SELECT FROM epochs FOR UPDATE SKIP LOCKED) AS free') === '1');
      await insist((options) => other.instance('w', instance.id).fire('go', {}, options), 'go');
      await other.instance('w', instance.id).reaches('done/C');
    });
    assertProblem(await large, 503, 'Store:Unavailable', /./);
    await becomesReady(frozen);
    assert.deepEqual(await instance.data(), { goes: 1 });
  },
}, {
  name: 'a batch that outlasts the lease does not cost it',
  size: 2,
  lease: '3s',
  async check(slow) {
    const held = leases(slow);
    slow.sql(`
      CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(4); RETURN NULL; END';
      CREATE TRIGGER linger AFTER INSERT ON instances FOR EACH ROW EXECUTE FUNCTION linger()`);
    assert.equal(placeOf(await slow.start('w', {})), 'wait/A');
    assert.deepEqual([leases(slow), slow.sql('SELECT max(epoch) FROM epochs')], [held, '0']);
  },
}, {
  name: 'connections that go silent are replaced under the same lease, and no commit is missed',
  size: 2,
  async check(node, other) {
    const held = leases(node);
    const instance = await node.begin('w', {});
    const poll = instance.poll({ 'if-none-match': (await instance.poll()).headers.etag, prefer: 'wait=60' });
    await instance.data();
    node.link.cut('silent');
    node.link.heal();
    const started = node.start('w', {});
    await other.instance('w', instance.id).fire('go');
    assert.deepEqual([(await poll).json.state, placeOf(await started)], ['done', 'wait/A']);
    assert.deepEqual([leases(node), instances(node)], [held, 2]);
  },
}, {
  name: 'a request whose commit is in doubt waits for the truth, even past the lease',
  size: 2,
  lease: '3s',
  async check(node, other) {
    await node.begin('w', {});
    node.link.losesAnswer = () => instances(other) === 2 && !node.link.cut('reset');
    const answer = node.start('w', {});
    await until(() => other.log.includes('is gone'));
    assert.equal(await Promise.race([answer, readiness(node)]), 503);
    node.link.losesAnswer = () => false;
    node.link.heal();
    assert.deepEqual([placeOf(await answer), instances(node)], ['wait/A', 2]);
  },
}, {
  name: 'a node that can renew its lease but cannot commit gives its work up',
  size: 2,
  lease: '1s',
  async check(node, other) {
    await insist((options) => node.start('w', {}, options), 'before');
    node.link.dropCommitter();
    const refused = node.start('w', {});
    await until(() => other.log.includes('is gone'));
    node.link.heal();
    assertProblem(await refused, 503, 'Store:Unavailable', /./);
    await becomesReady(node);
  },
}, {
  name: 'SIGTERM ends a node whose database has gone silent',
  size: 1,
  lease: '3s',
  async check(node) {
    node.link.cut('silent');
    await becomesUnready(node);
    await node.stop();
    assert.match(node.log, /must wait for this one's lease/);
  },
}];

// They mostly wait, so they run together. Making a database would hold up the links, so that comes first.
test('one fault at a time', { concurrency: true }, async (t) => {
  const clusters = await Promise.all(singleFaults.map((fault) => cluster(t, [counting], fault)));
  await Promise.all(singleFaults.map(({ name, check }, i) => t.test(name, () => check(...clusters[i]))));
});
