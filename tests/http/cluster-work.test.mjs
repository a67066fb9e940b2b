// How stored work is shared among nodes, and passes from one that goes. cluster-faults.test.mjs has
// the failures of the database.
import { describe, it } from 'node:test';
import { instancesOf } from './calling.mjs';
import { after, auto, call, code, count, finish, gated, manual, set, straight, workflow } from './definitions.mjs';
import { link } from './link.mjs';
import { tokenServer } from './partners.mjs';
import { assert, assertProblem, atEnd, latch, mock, placeOf, serve, sleep, tempFolder, until } from './support.mjs';

const times = (length, make) => Promise.all(Array.from({ length }, (_, i) => make(i)));
const folderOf = (t, ...flows) => tempFolder(t, Object.fromEntries(flows.map((flow) => [`${flow.key}.json`, flow])));

// Its call goes to the name of the node that shapes it.
const signed = (key, url, more) => call(key, `${url}/\${config.node}`, more);

async function pair(t, flows, { args = [], folder } = {}) {
  const a = await serve(t, flows, { store: 'postgres', args: [...args, '--set', 'node=a'] });
  return [a, await a.peer({ folder, args: [...args, '--set', 'node=b'] })];
}

function freeze(t, node) {
  node.process.kill('SIGSTOP');
  atEnd(t, async () => node.process.kill('SIGCONT'));
}

describe('among nodes', { concurrency: true }, () => {
  it('each timer fires once, also when the node that set it has stopped', async (t) => {
    const service = await mock(t);
    const timed = workflow('w', {
      wait: { transitions: [after('ring', 'done', 'PT1S', { onExecutionTasks: [call('c', service.url), count('rings')] })] }, done: finish,
    });
    const [a, b] = await pair(t, timed);
    const ids = await times(12, async (i) => (await (i % 2 ? a : b).begin('w')).id);
    for (const id of ids) await b.instance('w', id).reaches('done/C');
    ids.push((await a.begin('w')).id);
    await a.stop();
    await b.instance('w', ids.at(-1)).reaches('done/C');
    for (const id of ids) assert.equal((await b.instance('w', id).data()).rings, 1);
    assert.equal(service.calls.length, ids.length);
  });

  it('a backlog goes to the node that has room', async (t) => {
    const stuck = latch();
    const service = await mock(t, ({ url }) => (url === '/a' ? stuck : undefined));
    const [a, b] = await pair(t, straight('w', [signed('c', service.url)]), { args: ['--max-runs', '2'] });
    for (let i = 0; i < 12; i++) await a.begin('w', {}, { sync: false });
    const finished = async () => (await instancesOf(b, 'w')).filter(({ metadata }) => metadata.status.code === 'C').length;
    await until(async () => service.to('/a').length && (await finished()) === 12 - service.to('/a').length);
    assert(service.to('/a').length <= 2);
    stuck.open();
    await until(async () => (await finished()) === 12);
    assert.equal(service.calls.length, 12);
  });

  it('a node that stops hands its work over while its last call still runs', async (t) => {
    const [short, long] = [latch(), latch()];
    const service = await mock(t, ({ url }) => ({ '/short': short, '/long': long })[url]);
    const [a, b] = await pair(t, [
      straight('w', [call('first', `${service.url}/short`), call('second', `${service.url}/next`)]),
      straight('long', [call('c', `${service.url}/long`)]),
    ]);
    const { id } = await a.begin('w', {}, { sync: false });
    await a.begin('long', {}, { sync: false });
    await until(() => service.calls.length === 2);
    const stopping = a.stop();
    await until(() => a.log.includes('stopping'));
    short.open();
    await b.instance('w', id).reaches('done/C');
    assert(a.alive);
    long.open();
    await stopping;
    assert.deepEqual(service.calls.map(({ url }) => url).sort(), ['/long', '/next', '/short']);
  });

  it('a node that was frozen past its lease makes no call, and its callers get the outcome', async (t) => {
    const held = latch();
    const service = await mock(t, ({ url }) => (url === '/first' ? held : undefined));
    const fetching = { mapping: code(`export async function outputHandler({ config }) { await fetch('${service.url}/fetch/' + config.node); }`) };
    const [a, b] = await pair(t, [
      straight('w', [call('first', `${service.url}/first`), signed('second', service.url), fetching, count('runs')]),
      gated('gated', []),
    ], { args: ['--lease', '2s'] });
    const calling = a.start('w', { key: 'k', attributes: {} });
    await until(() => service.calls.length);
    freeze(t, a);
    held.open();
    await b.instance('w', 'k').reaches('done/C');
    a.process.kill('SIGCONT');
    const answer = await calling;
    assert.deepEqual([placeOf(answer), answer.json.attributes.runs], ['done/C', 1]);
    await until(async () => (await a.start('gated')).status === 200);
    assert.deepEqual(service.calls.map(({ url }) => url), ['/first', '/first', '/b', '/fetch/b']);
  });

  it('an update is not lost when the owner takes the one before it just as it is admitted', async (t) => {
    const held = latch();
    const service = await mock(t, () => held);
    const [a, b] = await pair(t, straight('w', [call('c', service.url)], { updateData: { key: 'note' } }), { args: ['--lease', '60s'] });
    const there = b.instance('w', (await a.begin('w', {}, { sync: false })).id);
    await until(() => service.calls.length);
    freeze(t, a);
    assert.equal((await there.fire('note', { first: true }, { sync: false })).status, 202);

    // Whoever takes a gate has learnt how the instance stands, and then waits for its inbox to empty.
    a.sql(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN WHILE EXISTS (SELECT FROM inbox) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER stall AFTER INSERT OR UPDATE ON locks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`);
    const second = there.fire('note', { second: true }, { sync: false });
    await until(() => a.sql(`SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()`));
    a.process.kill('SIGCONT');
    assert.equal((await second).status, 202);
    a.sql('DROP TRIGGER stall ON locks');
    held.open();
    await there.reaches('done/C');
    assert.deepEqual(await there.data(), { first: true, second: true });
  });

  it('a writer that has left a pause does not rest while another node, which may still see that, has the gate', async (t) => {
    const held = latch();
    const service = await mock(t, () => held);
    const a = await serve(t, workflow('w', {
      shown: { interaction: { longPoll: { terminate: true } }, transitions: [auto('on', 'done', undefined, { onExecutionTasks: [call('c', service.url)] })] },
      done: finish,
    }), { store: 'postgres' });
    const instance = await a.begin('w');
    await instance.get('/longpoll/ack?sync=false', { method: 'POST' });
    await until(() => service.calls.length && !a.sql('SELECT 1 FROM locks'));
    a.sql(`INSERT INTO locks VALUES (${a.idOf(instance)}, '{2}')`);
    held.open();
    await until(() => a.sql('SELECT cardinality(queue) FROM locks') === '2');
    a.sql('UPDATE locks SET queue = array_remove(queue, 2)');
    await instance.reaches('done/C');
  });

  it('a node that cannot read what has been published starts nothing from what it knew', async (t) => {
    const a = await serve(t, gated('w', []), { store: 'postgres' });
    a.sql('ALTER TABLE components RENAME TO hidden');
    await until(async () => (await a.start('w')).status === 503);
    a.sql('ALTER TABLE hidden RENAME TO components');
    assert.equal((await a.start('w')).status, 200);
  });

  it('a gate that a frozen node keeps refuses an ordinary request, and delays a cancel', async (t) => {
    const spin = code('export function handler() { for (;;); }');
    const lock = { action: 'Acquire', onConflict: 'Reject', keyExpression: spin };
    const flow = workflow('w', { open: { transitions: [manual('spin', '$self', { resourceLock: lock }), manual('go', 'done')] }, done: finish },
      { cancel: { key: 'cancel', target: 'done' } });
    const [a, b] = await pair(t, flow, { args: ['--lease', '60s'] });
    const instance = await a.begin('w');
    instance.fire('spin').catch(() => {});
    const waiting = () => Number(a.sql('SELECT coalesce(sum(cardinality(queue)), 0) FROM locks'));
    await until(waiting);
    freeze(t, a);
    const there = b.instance('w', instance.id);
    assertProblem(await there.fire('go'), 409, 'Instance:100031', /busy/);
    await until(() => waiting() === 1);
    const canceling = there.fire('cancel');
    await until(() => waiting() === 2);
    await sleep(1200); // Longer than an ordinary request would wait.
    await a.kill();
    a.sql(`SELECT akis_end(id, 'replaced') FROM nodes WHERE process = ${a.process.pid}`);
    assert.equal(placeOf(await canceling), 'done/C');
  });

  it('an accepted cancel prevents the next call, though no news tells of it', async (t) => {
    const held = latch();
    const service = await mock(t, () => held);
    const flow = straight('w', [call('first', service.url), call('second', service.url)], { cancel: { key: 'cancel', target: 'done' } });
    const a = await serve(t, flow, { store: 'postgres', args: ['--max-runs', '1'] });
    const running = await a.begin('w', {}, { sync: false });
    await until(() => service.calls.length);
    await (await a.begin('w', {}, { sync: false })).fire('cancel', undefined, { sync: false });
    a.sql(`INSERT INTO inbox SELECT id, number, message FROM inbox, instances WHERE id <> instance`);
    held.open();
    await running.reaches('done/C');
    assert.deepEqual([(await running.hops()).at(-1), service.calls.length], ['cancel', 1]);
  });

  it('a recovery is counted by the node that takes over from a dead one', async (t) => {
    const service = await mock(t, () => latch());
    const [a, b] = await pair(t, straight('w', [signed('c', service.url, { config: { timeoutSeconds: 3600 } })]));
    const { id } = await a.begin('w', {}, { sync: false });
    await until(() => service.calls.length);
    a.sql(`UPDATE instances SET work = (work::jsonb || '{"recoveries": 5}')::text`);
    await a.kill();
    await b.instance('w', id).reaches('work/F');
    assert.deepEqual([(await b.instance('w', id).incident()).errorCode, service.calls.length], ['Execution:Poisoned', 1]);
  });

  it('each tick starts once, and ticks go on when a node dies', async (t) => {
    const [a, b] = await pair(t, workflow('w', { done: finish }, { schedule: { cron: '* * * * * *', overlap: 'allow', catchUp: 'all' } }));
    const ticks = async () => (await instancesOf(b, 'w')).map(({ attributes }) => Date.parse(attributes.scheduledAt)).sort();
    await until(async () => (await ticks()).length >= 2);
    await a.kill();
    const killed = Date.now();
    const all = await until(async () => ticks().then((found) => found.at(-1) > killed + 1000 && found));
    assert.deepEqual(all, all.map((_, i) => all[0] + i * 1000));
  });

  it('nodes with different folders run each other\'s instances, and lose no ticks over a schedule that differs', async (t) => {
    const edition = (mark) => gated('w', [set(`{ mark: '${mark}' }`)]);
    const ticking = (cron) => straight('ticking', [], { schedule: { cron, overlap: 'allow' } });
    const folder = folderOf(t, edition('new'), ticking('* * * * * *'), gated('added', []));
    const [a, b] = await pair(t, [edition('old'), ticking('0-58 * * * * *')], { folder });
    for (const [starter, other, mark] of [[a, b, 'old'], [b, a, 'new']]) {
      const { id } = await starter.begin('w');
      assert.equal((await other.instance('w', id).fire('go')).json.attributes.mark, mark);
    }
    assert.equal(placeOf(await a.instance('added', (await b.begin('added')).id).fire('go')), 'done/C');
    const ticks = async () => (await instancesOf(b, 'ticking')).length;
    const before = await ticks();
    await until(async () => (await ticks()) >= before + 2);
  });
});

// On its own, because the others block this process, and with it the link.
it('a node that is cut off past its lease does not send a call again after a 401', async (t) => {
  const held = latch();
  const tokens = await tokenServer(t);
  const bank = await mock(t, () => bank.calls.length === 1 && held.then(() => ({ status: 401 })));
  const a = await serve(t, straight('w', [call('c', '/pay', { config: { connection: 'bank' } })]),
    { store: 'postgres', args: ['--lease', '2s'], files: { 'connections.json': { bank: { baseUrl: bank.url, oauth2: tokens.oauth2 } } } });
  const wire = await link(t, a.postgres.port);
  const b = await a.peer({ storeUrl: a.postgres.url(a.database, wire.port) });
  const { id } = await b.begin('w', {}, { sync: false });
  await until(() => bank.calls.length);
  wire.cut('reset');
  await a.instance('w', id).reaches('done/C');
  held.open();
  await until(() => tokens.calls.length === 3);
  wire.heal();
  await until(() => b.log.includes('has taken a new one'));
  assert.equal(bank.calls.length, 2);
});
