// Notifications, to Dapr's bindings and to signed webhooks.
import { createHmac } from 'node:crypto';
import { test } from 'node:test';
import { auto, code, component, finish, manual, straight, workflow } from './definitions.mjs';
import { sidecar } from './sidecar.mjs';
import { assert, defaultStore, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const key = Buffer.from('a key of twenty-four bytes or more');
const webhookSecret = `whsec_${key.toString('base64')}`;

// Says to each channel what the data has under its name.
const mapping = code(`
  export function channelHandler(channel, { instance }) {
    if (instance.data[channel] === 'throw') throw new Error('no number');
    return instance.data[channel];
  }
  export const enrichAsync = async ({ instance }) => ({ metadata: { device: instance.data.device } });
  export const outputHandler = ({ response }) => ({ data: { told: response.metadata } });`);
const notify = (config, more) => ({ task: { key: 'tell', type: '10', config }, mapping, ...more });
const telling = straight('w', [notify({ channels: ['sms', 'email'], includeStateChannel: false })]);

// Each channel's webhook is the receiver's path of that name.
function webhooks(receiver, ...channels) {
  const entries = channels.map((name) => [`vnext-notification-${name}`, { baseUrl: `${receiver.url}/${name}`, webhookSecret }]);
  return { files: { 'connections.json': Object.fromEntries(entries) } };
}

const outboxEmpties = (akis) => until(() => !akis.rows('SELECT number FROM outbox').length);
const idsOf = (calls) => calls.map(({ headers }) => headers['webhook-id']);

test('with a sidecar, each channel goes to its binding', async (t) => {
  const bindings = Object.fromEntries(['sms', 'email', 'state'].map((name) => [`vnext-notification-${name}`, () => {}]));
  const dapr = await sidecar(t, { token: 'sidecar-t0ken', bindings });
  const stateOnly = (metadata) => code(`export const enrichAsync = () => ({ operation: 'post', metadata: ${metadata} });`);
  const akis = await serve(t, [
    straight('w', [notify({ channels: ['SMS', 'sms', 'email', 'push', 'fax'] })]),
    workflow('states', {
      passed: { notifications: [{ type: 0 }], transitions: [auto('on', 'waiting')] },
      waiting: {
        notifications: [{ rule: 'data.loud', mapping: stateOnly('{ to: "all" }') }, { rule: 'data.broken.rule' }],
        transitions: [manual('go', 'done')],
      },
      done: { ...finish, notifications: [{ type: 0 }] },
    }),
    component('sys-functions', 'ping', { scope: 'D', task: { task: { type: 'notification', config: { channels: ['sms', 'push'] } },
      mapping: code(`
        export const channelHandler = () => ({ data: 'ping' });
        export const outputHandler = ({ response }) => ({ data: response.metadata });`) } }),
  ], dapr.options);
  const taken = async (count) => {
    await until(() => dapr.bound.length >= count);
    await outboxEmpties(akis);
    return dapr.bound.splice(0).sort((a, b) => a.name.localeCompare(b.name));
  };

  await t.test('a task asks its script about each, and one that fails holds back no other', async () => {
    const sms = { data: { text: 'hi' }, metadata: { toNumber: 555 }, operation: 'send' };
    const { json } = await akis.start('w', { sms, push: 'throw', fax: { text: 'no data' }, device: 'd1' });
    const { dispatched, skipped, errors } = json.attributes.told;
    assert.deepEqual([json.currentState, dispatched, skipped, errors.length], ['done', ['sms', 'state'], ['email'], 2]);
    assert.match(errors[0], /^push: .*no number/);
    assert.match(errors[1], /^fax: .*data metadata operation/);

    const [first, second, ...rest] = await taken(2);
    const common = ({ headers }) => ({ 'Content-Type': 'application/json', 'Idempotency-Key': headers['idempotency-key'] });
    assert.deepEqual([first.name, first.operation, first.data, first.metadata, rest],
      ['vnext-notification-sms', 'send', sms.data, { toNumber: '555', ...common(first) }, []]);
    assert.deepEqual(second.metadata, { device: 'd1', instanceId: json.id, state: 'work', ...common(second) });
    assert.deepEqual(second.data, { id: json.id, source: 'vnext', type: 'vnext.workflow', subject: 'workflow-state-change',
      data: { domain: 'test', flow: 'w', id: json.id, version: '1.0.0' } });
    assert.notEqual(first.headers['idempotency-key'], second.headers['idempotency-key']);
  });

  await t.test('a state notifies only where the chain stops, as its rules say', async () => {
    const instance = await akis.begin('states', { loud: true, broken: {} });
    assert.deepEqual((await taken(1)).map(({ operation, metadata }) => [operation, metadata.state, metadata.to]), [['post', 'waiting', 'all']]);
    await instance.fire('go');
    assert.deepEqual((await taken(1)).map(({ data, metadata }) => [data.subject, metadata.state]), [['workflow-completed', 'done']]);
  });

  await t.test('a rule that throws faults the instance, and a retry sends each once', async () => {
    const instance = await akis.begin('states', { loud: true });
    assert.match((await instance.incident()).message, /a notification of "waiting" failed/);
    await instance.retry({ attributes: { broken: { rule: true } } });
    await instance.reaches('waiting/A');
    assert.equal((await taken(2)).length, 2);
  });

  await t.test('a function sends at once', async () => {
    const { dispatched, skipped, errors } = (await akis.send('/api/v1/test/functions/ping')).json.ping;
    assert.deepEqual([dispatched, skipped, dapr.bound.splice(0).map(({ data }) => data)], [['sms'], ['state'], ['ping']]);
    assert.match(errors[0], /^push: HTTP 500: ERR_INVOKE_OUTPUT_BINDING/);
  });

  await t.test('a stop of the sidecar only delays them', async () => {
    await dapr.stop();
    assert.equal(placeOf(await akis.start('w', { sms: { data: 1 } })), 'done/C');
    await until(() => /to the channel "sms" has failed/.test(akis.log));
    await dapr.start();
    assert.equal((await taken(2)).length, 2);
  });
});

test('a webhook is signed, and is sent again under its id after kill -9', async (t) => {
  const stuck = latch();
  const receiver = await mock(t, () => (receiver.calls.length === 1 ? stuck : undefined));
  const akis = await serve(t, telling, webhooks(receiver, 'sms', 'email'));
  assert.equal(placeOf(await akis.start('w', { sms: { data: { text: 'ş' }, metadata: { to: 5 } } })), 'done/C');
  await until(() => receiver.calls.length);
  await akis.crash();
  await outboxEmpties(akis);
  stuck.open();

  const [first, { url, headers, text, key: idempotencyKey }, ...rest] = receiver.calls;
  const { 'webhook-id': id, 'webhook-timestamp': seconds } = headers;
  assert.deepEqual([url, first.text, first.headers['webhook-id'], idempotencyKey, rest], ['/sms', text, id, id, []]);
  assert.equal(headers['webhook-signature'], `v1,${createHmac('sha256', key).update(`${id}.${seconds}.${text}`).digest('base64')}`);
  assert(Math.abs(Date.now() / 1000 - seconds) < 300);
  const { timestamp, ...payload } = JSON.parse(text);
  assert(Date.parse(timestamp));
  assert.deepEqual(payload, { type: 'notification.sms', operation: 'create', metadata: { to: '5' }, data: { text: 'ş' } });
});

test('a receiver that hangs, and messages that keep failing, delay no others', async (t) => {
  const stuck = latch();
  const receiver = await mock(t, ({ url, text }) => (url === '/email' ? stuck : { status: JSON.parse(text).data === 'bad' ? 500 : 204 }));
  const akis = await serve(t, telling, webhooks(receiver, 'sms', 'email'));
  await Promise.all(Array.from({ length: 40 }, () => akis.start('w', { sms: { data: 'bad' }, email: { data: 1 } })));
  await akis.start('w', { sms: { data: 'good' } });
  await until(() => receiver.to('/sms').some(({ text }) => text.includes('good')));
  assert(receiver.to('/email').length <= 32, 'the backlog stays in the store');
  stuck.open();
  await until(() => new Set(idsOf(receiver.to('/email'))).size === 40);

  // Each has failed twice, and now waits for longer. Then it is made to look like the ninth time.
  const letters = () => akis.rows('SELECT number, letter FROM outbox').map(({ letter }) => JSON.parse(letter));
  await until(() => letters().every(({ tries }) => tries >= 2));
  await akis.stop();
  assert.equal(letters().length, 40);
  for (const { tries, dueAt, time } of letters()) assert(dueAt - Date.parse(time) >= 4 ** (tries - 1) * 1000);
  akis.sql(`UPDATE outbox SET letter = substr(letter, 1, length(letter) - length('"tries":2,"dueAt":1800000000000}')) || '"tries":9}'`);
  await akis.up();
  await outboxEmpties(akis);
  await until(() => akis.log.match(/"sms" is given up: HTTP 500/g)?.length === 40);
});

test('a slow call takes up only its own place, and Retry-After is obeyed', async (t) => {
  const stuck = latch();
  const receiver = await mock(t, ({ text }) => {
    const { data } = JSON.parse(text);
    return data === 'slow' ? stuck : data === 'busy' && { status: 429, headers: { 'retry-after': '600' } };
  });
  const akis = await serve(t, telling, webhooks(receiver, 'sms', 'email'));
  await akis.start('w', { sms: { data: 'slow' } });
  await until(() => receiver.calls.length);
  await Promise.all(Array.from({ length: 70 }, (_, n) => akis.start('w', { sms: { data: n } })));
  await until(() => receiver.calls.length >= 71, 20_000); // The slow one times out after 30 s.
  stuck.open();
  await outboxEmpties(akis);
  assert.equal(receiver.calls.length, 71);

  await akis.start('w', { sms: { data: 'busy' } });
  const { dueAt, time } = await until(() => akis.rows('SELECT letter FROM outbox').map(({ letter }) => JSON.parse(letter)).find(({ tries }) => tries));
  assert(dueAt - Date.parse(time) >= 600_000);
});

test('neither a full disk nor a stop makes a notification go out twice', async (t) => {
  let held = latch();
  const receiver = await mock(t, () => held);
  const akis = await serve(t, telling, { ...webhooks(receiver, 'sms', 'email'), store: defaultStore });
  await akis.start('w', { sms: { data: 1 } });
  await until(() => receiver.calls.length);
  const makeRoom = akis.fillDisk();
  held.open();
  await sleep(600); // Time for a repeat that must not come.
  makeRoom();
  await outboxEmpties(akis);
  assert.equal(receiver.calls.length, 1);

  held = latch();
  await until(async () => (await akis.start('w', { sms: { data: 2 } })).status === 200);
  await until(() => receiver.calls.length === 2);
  const stopped = akis.stop();
  await until(() => akis.log.includes('stopping'));
  await sleep(100);
  held.open();
  await stopped;
  assert.deepEqual(akis.rows('SELECT number FROM outbox'), []);
});

test('in a cluster one node sends each, and another takes over from one that dies or stops', async (t) => {
  const stuck = latch();
  const receiver = await mock(t, ({ url }) => {
    if (url === '/email' && receiver.to(url).length < 3) return stuck;
  });
  const first = await serve(t, telling, { ...webhooks(receiver, 'sms', 'email'), store: 'postgres' });
  await first.start('w', { email: { data: 1 } });
  await until(() => receiver.to('/email').length === 1);
  const second = await first.peer();

  await Promise.all(Array.from({ length: 60 }, (_, n) => [first, second][n % 2].start('w', { sms: { data: n } })));
  await until(() => first.rows('SELECT number FROM outbox').length === 1);
  assert.equal(new Set(idsOf(receiver.to('/sms'))).size, 60);
  assert.deepEqual([receiver.to('/sms').length, receiver.to('/email').length], [60, 1]);

  await first.kill();
  await until(() => receiver.to('/email').length === 2);
  await first.up();
  await second.stop();
  await outboxEmpties(first);
  stuck.open();
  assert.deepEqual(idsOf(receiver.to('/email')), Array(3).fill(idsOf(receiver.calls)[0]));
});

test('what cannot be sent is refused at load, with what to set', async (t) => {
  const receiver = await mock(t);
  const { files } = webhooks(receiver, 'sms');
  Object.assign(files['connections.json'], {
    'vnext-notification-email': { baseUrl: receiver.url },
    'vnext-notification-weak': { baseUrl: receiver.url, webhookSecret: 'whsec_c2hvcnQ=' },
  });
  const only = (...channels) => ({ channels, includeStateChannel: false });
  const cases = {
    implied: [notify({ channels: ['sms'] }), /includeStateChannel is false.*"vnext-notification-state".*--dapr/],
    unsigned: [notify(only('email')), /needs a webhookSecret/],
    weak: [notify(only('weak')), /at least 24 random bytes/],
    astray: [notify(only('../x')), /a channel must be/],
    mute: [notify(only('sms'), { mapping: undefined }), /must export channelHandler/],
    once: [notify(only('sms'), { atMostOnce: true }), /cannot hold for a notification/],
    misplaced: [{ mapping }, /only for notifications/],
    each: [{ task: { type: 'fanOut', config: { itemsPath: '$.a', task: notify(only('sms')).task } } }, /cannot be a Notification task/],
  };
  const akis = await serve(t, [
    ...Object.entries(cases).map(([name, [entry]]) => straight(name, [entry])),
    workflow('state', { done: { ...finish, notifications: [{ type: 1 }] } }),
  ], { files });
  assert.match(akis.banner, /serves 0 workflows/);
  for (const [name, [, cause]] of Object.entries(cases)) assert.match(akis.log, new RegExp(`${name}\\.json.*${cause.source}`));
  assert.match(akis.log, /state\.json.*command notifications/);
  assert.match(akis.log, /state\.json.*no way to "vnext-notification-state"/);
  assert.doesNotMatch(akis.log, /c2hvcnQ/);
});
