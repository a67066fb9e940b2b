// Random requests to families, with kills, stops and a full disk in between. Whatever the order, every family must come to
// a consistent rest. STRESS_SEED and STRESS_ROUNDS choose another or a longer run.
import { test } from 'node:test';
import { after, auto, call, code, count, finish, handler, manual, subflow, workflow } from './definitions.mjs';
import { boundary, fanOut, post, retry } from './failing.mjs';
import { assert, mock, serve, sleep, until } from './support.mjs';

const seed = Number(process.env.STRESS_SEED ?? 1);
const rounds = Number(process.env.STRESS_ROUNDS ?? 4);
const CLIENTS = 8;
const REQUESTS = 25;

function generator(state) {
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

function definitions(url) {
  const calling = (more) => ({ onExecutionTasks: [call('c', url, more), count('calls')] });
  const patient = boundary(retry(1, 'PT0.03S'));
  const mapping = code(`export const outputHandler = ({ body: { self }, incident, instance: { data } }) =>
    ({ data: incident.hasActiveIncident ? {} : { heard: { [self]: (data.heard?.[self] ?? 0) + 1 } } });`);
  const start = { onExecutionTasks: [{ mapping: code('export const outputHandler = ({ instance }) => ({ data: { self: instance.id } })') }] };
  const common = (name) => ({
    start,
    cancel: { key: `cancel-${name}`, target: 'done', onExecutionTasks: [call('c', url, boundary({ action: 'ignore' }))] },
    updateData: { key: `note-${name}`, ...calling(patient) },
    sharedTransitions: [manual(`poke-${name}`, '$self', calling(patient))],
  });
  const parent = (key, name, child, state, more) => workflow(key, {
    sub: subflow(child, 'between', { mapping, ...state }),
    between: { transitions: [manual('again', 'sub'), manual('end', 'done')] },
    done: finish,
  }, { ...common(name), ...more });
  const lock = { action: 'Acquire', keyExpression: handler('return context.instance.id') };
  const helper = { task: { key: 'helper', type: 'subprocess', config: { domain: 'test', flow: 'helper' } } };
  return [
    parent('plain', 'root', 'middle'),
    parent('lenient', 'root', 'middle', boundary({ action: 'ignore' })),
    parent('routed', 'root', 'middle', boundary({ action: 'rollback', transition: 'end' })),
    parent('hasty', 'root', 'middle', { transitions: [after('late', 'between', 'PT0.2S')] }),
    parent('mortal', 'root', 'middle', { onEntries: [helper] }, { timeout: { target: 'done', timer: 'PT0.5S' } }),
    parent('middle', 'middle', 'leaf', { transitions: [auto('up', 'done', 'data.calls % 2 !== 1', { priority: 1 })] }),
    workflow('helper', { wait: {} }),
    workflow('leaf', {
      wait: { transitions: [
        manual('end', 'done', calling()),
        manual('again', '$self', { ...calling(patient), resourceLock: lock }),
        manual('show', 'shown'),
        manual('spread', '$self', { mapping: handler('return { items: [1, 2, 3] }'), onExecutionTasks: [fanOut(post(url), patient)] }),
      ] },
      shown: { interaction: { longPoll: { terminate: true, fallbackTimeoutSeconds: 1 } }, transitions: [auto('on', 'wait')] },
      done: finish,
    }, common('leaf')),
  ];
}

const TRANSITIONS = ['end', 'end', 'again', 'again', 'show', 'spread', 'cancel-leaf', 'cancel-middle',
  ...['root', 'middle', 'leaf'].flatMap((name) => [`poke-${name}`, `poke-${name}`, `note-${name}`])];

async function client(akis, random, roots) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  for (let i = 0; i < REQUESTS; i++) {
    const [dice, root, sync] = [random(), pick(roots.slice(-CLIENTS)), random() < 0.5];
    const headers = { prefer: 'wait=20' };
    let answer;
    if (!root || dice < 0.06) {
      answer = await akis.start(pick(['plain', 'lenient', 'routed', 'hasty', 'mortal']), {}, { sync, headers });
      if (answer.instance) roots.push(answer.instance);
    } else if (dice < 0.25) answer = await root.retry(undefined, { headers });
    else if (dice < 0.3) answer = await root.get('/longpoll/ack', { method: 'POST' });
    else if (dice < 0.35) answer = await root.poll(headers);
    else answer = await root.fire(dice < 0.37 ? 'cancel-root' : pick(TRANSITIONS), {}, { sync, headers });
    if (akis.troubled) continue;
    assert(answer.status < 500, answer.text);
    assert(!sync || answer.status !== 202, `a synchronous call was never told of the rest: ${answer.text}`);
    const { state, status, effectiveState = state, effectiveStatus = status } = answer.json ?? {};
    assert(effectiveStatus?.code !== 'B' || [undefined, 'shown'].includes(effectiveState), `not at rest: ${answer.text}`);
  }
}

async function fillDisk(akis) {
  const makeRoom = akis.fillDisk();
  await sleep(100);
  makeRoom();
  await until(async () => (await akis.send('/ready')).status === 200);
}

const TROUBLES = [null, (akis) => akis.kill(), fillDisk, (akis) => akis.stop()];

// Pauses and timers end by themselves, so in the end nothing is left that the engine would do.
const settled = (akis) => until(() => !akis.rows(`SELECT 1 FROM outbox UNION ALL SELECT 1 FROM inbox
  UNION ALL SELECT 1 FROM instances WHERE coalesce(queued_at, due_at) IS NOT NULL`).length);

function assertConsistent(akis) {
  const all = akis.rows(`SELECT ${akis.hexOf('id')} AS id, ${akis.hexOf('parent')} AS parent, ${akis.hexOf('branch')} AS branch,
    type, flow, state, status, effective_state, details, work, data FROM instances`);
  const byId = new Map(all.map((row) => [row.id, row]));
  const lives = (row) => row?.status === 'A' || row?.status === 'B';
  for (const row of all) {
    const [parent, child] = [byId.get(row.parent), byId.get(row.branch)];
    const story = JSON.stringify({ row, parent, child }, null, 1);
    assert.equal(row.status === 'B', Boolean(row.branch), `busy with no owner: ${story}`);
    if (row.branch) assert(lives(child), `waits for a child that has ended: ${story}`);
    assert(Object.values(JSON.parse(row.data)?.heard ?? {}).every((times) => times === 1), `a child was heard twice: ${story}`);
    assert.equal(row.effective_state, child?.effective_state ?? row.state, story);
    if (row.type === 'S' && lives(row)) assert.equal(parent.branch, row.id, `nobody waits for it: ${story}`);
  }
  assert.deepEqual(akis.rows(`SELECT name FROM leases WHERE owner NOT IN (SELECT id FROM instances WHERE status IN ('A', 'B'))
    UNION ALL SELECT entry FROM journal WHERE instance NOT IN (SELECT id FROM instances WHERE status = 'F')`), []);
}

test(`families come to a consistent rest (seed ${seed})`, async (t) => {
  const random = generator(seed);
  let failures = 0.35;
  const service = await mock(t, async () => (await sleep(random() * 20), { status: random() < failures ? 500 : 200 }));
  const akis = await serve(t, definitions(service.url), { args: seed % 2 ? [] : ['--max-runs', '4'] });
  const roots = [];
  for (let round = 0; round < rounds; round++) {
    const trouble = TROUBLES[round % TROUBLES.length];
    const clients = Array.from({ length: CLIENTS }, () => client(akis, random, roots).catch((error) => {
      if (!akis.troubled) throw error;
    }));
    if (trouble) {
      await Promise.race([...clients, sleep(random() * 300)]);
      akis.troubled = true;
      await trouble(akis);
    }
    await Promise.all(clients);
    if (!akis.alive) await akis.up();
    akis.troubled = false;
    await settled(akis);
    assertConsistent(akis);
  }

  failures = 0;
  for (const { id, flow } of akis.rows(`SELECT ${akis.hexOf('id')} AS id, flow FROM instances WHERE type = 'R'`)) {
    const root = akis.instance(flow, id.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'));
    await root.retry();
    await root.fire('cancel-root');
  }
  await settled(akis);
  assertConsistent(akis);
  assert.deepEqual(akis.rows("SELECT flow, state, status FROM instances WHERE type = 'R' AND status <> 'C'"), []);
  assert.doesNotMatch(akis.log, /dropped/);
});
