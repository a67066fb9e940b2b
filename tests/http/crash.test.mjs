// Kills the server at random moments under mixed load. KILLS and SEED choose how often and when.
import { test } from 'node:test';
import { after, auto, call, code, count, finish, manual, workflow } from './definitions.mjs';
import { assert, mock, serve, sleep } from './support.mjs';

const KILLS = Number(process.env.KILLS ?? 15);
const CLIENTS = 12;

let seed = Number(process.env.SEED ?? 1);
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;

// Each call carries a fresh random number, and each answer the number of the call that it answers.
const step = (service, name, order) => call(name, `${service.url}/${name}`, {
  order,
  mapping: code(`
    export function inputHandler(task) { task.body = { nonce: Math.random() }; }
    export function outputHandler({ response, instance: { data } }) {
      return { data: { ${name}: [...(data.${name} ?? []), response.data.serial] } };
    }`),
});

const definition = (service) => workflow('w', {
  open: {
    onEntries: [count('opened'), step(service, 'first', 2), step(service, 'left', 3), step(service, 'right', 3)],
    transitions: [manual('confirm', 'cooling', { onExecutionTasks: [step(service, 'confirmed'), count('confirms')] })],
  },
  cooling: { transitions: [after('cooled', 'collect', 'PT0.05S', { onExecutionTasks: [step(service, 'timed'), count('timers')] })] },
  collect: { transitions: [auto('enough', 'done', 'data.notes === 2')] },
  done: finish,
}, { updateData: { key: 'note', onExecutionTasks: [count('notes')] } });

// Sends the request until it is acknowledged, as a careful client does.
async function insist(request, key) {
  const options = { sync: random(2) === 0, headers: { 'Idempotency-Key': key } };
  for (;; await sleep(20)) {
    const answer = await request(options).catch(() => undefined);
    if (answer?.status === 200 || answer?.status === 202) return answer;
    assert(!answer || answer.status === 409 || answer.status === 503, answer?.text);
  }
}

async function oneCase(akis, name) {
  const body = random(2) ? { key: name, attributes: { name } } : { name };
  const { instance } = await insist((options) => akis.start('w', body, options), name);
  await Promise.all(['note', 'confirm', 'note'].map((transition, i) =>
    insist((options) => instance.fire(transition, {}, options), `${name}-${i}`)));
  return instance;
}

function checkCalls(calls, data) {
  const byStep = (name) => calls.filter(({ url }) => url === `/${name}`);
  const stages = [['first'], ['left', 'right'], ['confirmed'], ['timed']];
  for (const name of stages.flat()) {
    const made = byStep(name);
    assert.equal(new Set(made.map(({ key, text }) => key + text)).size, 1, 'a repeated call is unchanged');
    assert.deepEqual(data[name], [made.at(-1).serial], 'no call is made after the one whose result was kept');
  }
  const order = calls.map(({ url }) => stages.findIndex((names) => names.includes(url.slice(1))));
  assert.deepEqual(order, [...order].sort(), 'no step is called after a later one');
}

test('nothing acknowledged is lost or done twice under kill -9', async (t) => {
  const service = await mock(t, async (made) => {
    made.serial = service.calls.length;
    await sleep(random(20));
    return { body: { serial: made.serial } };
  });
  const akis = await serve(t, definition(service));
  const instances = [];
  let killing = true;
  const clients = Promise.all(Array.from({ length: CLIENTS }, async (_, client) => {
    for (let n = 0; killing; n++) instances.push(await oneCase(akis, `case-${client}-${n}`));
  }));
  for (let kill = 0; kill < KILLS; kill++) {
    await Promise.race([clients, sleep(150 + random(500))]);
    await akis.crash();
  }
  killing = false;
  await clients;

  for (const instance of instances) await instance.reaches('done/C');
  const callsOf = new Map(instances.map(({ id }) => [id, []]));
  for (const made of service.calls) {
    assert(callsOf.has(made.headers['x-workflow-instance-id']), 'no request made a second instance');
    callsOf.get(made.headers['x-workflow-instance-id']).push(made);
  }
  for (const instance of instances) {
    const data = await instance.data();
    assert.deepEqual([data.opened, data.confirms, data.timers, data.notes], [1, 1, 1, 2]);
    assert.deepEqual((await instance.hops()).sort(), ['confirm', 'cooled', 'enough', 'note', 'note', 'start']);
    checkCalls(callsOf.get(instance.id), data);
  }
  const repeated = service.calls.length - 5 * instances.length;
  assert(repeated > 0, 'the kills hit calls in flight');
  t.diagnostic(`${instances.length} instances, ${KILLS} kills, ${repeated} calls repeated`);
});
