// Kills the server at random moments under mixed load. 
import { test } from 'node:test';
import { after, auto, call, code, count, finish, manual, passing, subflow, workflow } from './definitions.mjs';
import { KILLS, insist, random, underFire } from './fire.mjs';
import { assert, mock, serve, sleep } from './support.mjs';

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

// A service that numbers its calls. `refuses(call)` may turn one down.
async function numbering(t, refuses = () => false) {
  const service = await mock(t, async (made) => {
    made.serial = service.calls.length;
    made.refused = refuses(made);
    await sleep(random(20));
    return { status: made.refused ? 503 : 200, body: { serial: made.serial } };
  });
  return service;
}

test('nothing acknowledged is lost or done twice under kill -9', async (t) => {
  const service = await numbering(t);
  const instances = await underFire(await serve(t, definition(service)), oneCase);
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

const ITEMS = ['a', 'b', 'c', 'd'];
const patient = { onError: [{ action: 'retry', retryPolicy: { maxRetries: 9, initialDelay: 'PT0.03S', backoffType: 0 } }] };

const level = (key, child) => workflow(key, {
  sub: subflow(child, 'done', { mapping: passing('data', `{ ...body, ${key}Returns: (data.${key}Returns ?? 0) + 1 }`) }),
  done: finish,
  cancelled: finish,
}, { cancel: { target: 'cancelled', onExecutionTasks: [count('cancels')] } });

const family = (service) => [level('root', 'middle'), level('middle', 'leaf'), workflow('leaf', {
  open: {
    onEntries: [
      { ...step(service, 'flaky'), errorBoundary: patient },
      { task: { type: 'fanOut', config: {
        itemsPath: '$.items', task: call('item', service.url).task, execution: { maxDegreeOfParallelism: 2 }, errorBoundary: patient,
      } }, mapping: code(`export function itemInputHandler(task, context, item) { task.url += '/item-' + item.value; }`) },
    ],
    transitions: [manual('confirm', 'done', { onExecutionTasks: [count('confirms')] })],
  },
  done: finish,
  cancelled: finish,
}, { cancel: { target: 'cancelled', onExecutionTasks: [count('cancels')] } })];

async function oneFamily(akis, name) {
  const { instance } = await insist((options) => akis.start('root', { key: name, attributes: { items: ITEMS } }, options), name);
  instance.ending = random(4) ? 'confirm' : 'cancel';
  await insist((options) => instance.fire(instance.ending, {}, options), name);
  return instance;
}

test('subflows, fan-out and retry delays lose nothing under kill -9', async (t) => {
  const refused = new Set();
  const service = await numbering(t, ({ url, key }) => ['/flaky', '/item-b'].includes(url) && !refused.has(key) && refused.add(key));
  const roots = await underFire(await serve(t, family(service)), oneFamily);

  const leaves = new Set();
  for (const root of roots) {
    const line = [root];
    for (const member of line) {
      await member.reaches(root.ending === 'cancel' ? 'cancelled/C' : 'done/C');
      const children = await member.children();
      assert(children.length <= 1, 'no subflow is started twice');
      line.push(...children);
    }
    leaves.add(line[2]?.id);
    if (root.ending === 'cancel') {
      for (const member of line) assert.equal((await member.data()).cancels, 1);
      continue;
    }
    const data = await root.data();
    assert.deepEqual([line.length, data.rootReturns, data.middleReturns, data.confirms], [3, 1, 1, 1]);
    const calls = service.calls.filter(({ headers }) => headers['x-workflow-instance-id'] === line[2].id);
    const kept = [['/flaky', ...data.flaky], ...ITEMS.map((item, i) => [`/item-${item}`, data.fanOutResults[i].data.serial])];
    for (const [url, ...serials] of kept) {
      const made = calls.filter((one) => one.url === url);
      assert.equal(new Set(made.map(({ key }) => key)).size, 1, 'retries and replays keep the key');
      assert.deepEqual(serials, [made.at(-1).serial], 'no call is made after the one whose result was kept');
    }
  }
  assert(service.calls.every(({ headers }) => leaves.has(headers['x-workflow-instance-id'])), 'no call is a stray child\'s');
  t.diagnostic(`${roots.length} families, ${KILLS} kills, ${service.calls.length} calls`);
});
