// Events that Dapr's sidecar delivers from topics.
import { test } from 'node:test';
import { code, finish, output, set, straight, workflow } from './definitions.mjs';
import { event, listed, on, post, tick } from './eventful.mjs';
import { sidecar } from './sidecar.mjs';
import { assert, assertProblem, Server, serve, tempFolder, until } from './support.mjs';
import { bearer, makeKey, parties } from './tokens.mjs';

const appToken = 'the-token-of-the-sidecar';
const shown = { 'dapr-api-token': appToken };
const only = (role) => ({ roles: [{ role, grant: 'allow' }] });
const order = workflow('order', {
  open: {
    transitions: [
      tick(),
      on('peek', '$self', { onExecutionTasks: [set('{ headers: context.headers, caller: context.caller }')], ...only('akis.dapr') }),
      on('approve', 'done', only('boss')),
      on('signed', 'done', { event: { mapping: code('export const verify = () => false; export const handler = (c) => c.eventPayload;') } }),
    ],
  },
  done: finish,
}, { event });

const subscribe = (...names) => names.flatMap((name) => ['--dapr-subscribe', `pubsub/${name}=test/order/${name}`]);

async function subscribed(t, args, { files, ...options } = {}) {
  const dapr = await sidecar(t, options);
  const akis = await serve(t, order, { ...dapr.options, args: [...dapr.options.args, ...args], files });
  await dapr.attach(akis);
  // Publishes, and gives the first verdict.
  const verdict = async (topic, data, metadata) => {
    const { id } = dapr.publish('pubsub', topic, data, {}, metadata);
    return (await until(() => dapr.deliveries.find((delivery) => delivery.event.id === id))).verdict;
  };
  return { dapr, akis, verdict };
}

test('topics start instances and move them, and a message that comes twice counts once', async (t) => {
  const { dapr, akis } = await subscribed(t, [
    '--dapr-subscribe', 'pubsub/shop/orders=test/order', ...subscribe('tick'), '--dapr-subscribe-raw', 'pubsub/plain=test/order/tick']);
  const ticks = { default: '/dapr/events/test/order?action=transition&transitionKey=tick' };
  assert.deepEqual(dapr.subscriptions, [
    { pubsubname: 'pubsub', topic: 'shop/orders', routes: { default: '/dapr/events/test/order?action=start' } },
    { pubsubname: 'pubsub', topic: 'tick', routes: ticks },
    { pubsubname: 'pubsub', topic: 'plain', routes: ticks, metadata: { rawPayload: 'true' } },
  ]);

  dapr.copies = () => 2;
  const deliver = (topic, data, metadata) => {
    dapr.publish('pubsub', topic, { instanceKey: 'o-1', ...data }, {}, metadata);
    return until(() => !dapr.pending);
  };
  await deliver('tick', { body: { n: 'early' } });
  await deliver('shop/orders', { body: { total: 7 } });
  await deliver('plain', { id: 'r-1', body: { n: 'raw' } }, { rawPayload: 'true' });
  await deliver('tick', { id: 'p-1', body: { n: 'published twice' } });
  await deliver('tick', { id: 'p-1', body: { n: 'published twice' } });

  const instance = akis.instance('order', 'o-1');
  await until(async () => !(await listed(akis, 'status=waiting')).length);
  await instance.reaches('open/A');
  const { total, seen } = await instance.data();
  assert.deepEqual({ total, seen }, { total: 7, seen: ['early', 'raw', 'published twice'] });
  assert.deepEqual(dapr.deliveries.map(({ verdict }) => verdict), Array(10).fill('SUCCESS'));
});

test('only a message that can never succeed is dropped', async (t) => {
  const { dapr, akis, verdict } = await subscribed(t, [...subscribe('tick'), '--dapr-subscribe', 'pubsub/later=test/later']);
  assert.match(akis.log, /no definition of test\/later has an event for its start/);
  assert.equal(await verdict('tick', { body: { n: 1 } }), 'DROP');

  assert.equal(await verdict('later', { instanceKey: 'l-1' }), 'RETRY');
  assert.equal((await akis.publish(workflow('later', { open: {} }, { event }))).status, 200);
  await until(() => !dapr.pending);
  await akis.instance('later', 'l-1').reaches('open/A');

  const failed = await akis.send('/dapr/events/test/order?action=start', { method: 'POST', body: { boom: true } });
  assert.equal(failed.json.status, 'RETRY');
  assert.match(failed.json.reason, /boom/);
});

const key = makeKey('ES256');
const modes = {
  loopback: () => ({ args: [], boss: { role: 'boss' } }),
  gateway: () => ({ args: ['--trust-gateway'], boss: { role: 'boss' } }),
  jwt: (t) => ({ args: ['--jwt-key', `${tempFolder(t, { key: key.pem })}/key`, ...parties], boss: bearer(key.sign({ roles: ['boss'] })) }),
};

for (const [name, mode] of Object.entries(modes)) {
  test(`the sidecar is known by its token, and has only its own role: ${name}`, async (t) => {
    const { args, boss } = mode(t);
    const { akis, verdict } = await subscribed(t, [...args, ...subscribe('peek'), '--dapr-continuations', 'pubsub/work'], { appToken });
    const instance = (await akis.begin('order', { key: 'o-1' }, { headers: boss })).as({ headers: boss });
    const body = { instanceKey: 'o-1' };

    // A publisher's metadata arrive as headers.
    assert.equal(await verdict('peek', body, { role: 'boss', sub: 'mallory', note: 'kept' }), 'SUCCESS');
    const { headers, caller } = await until(async () => (await instance.data()).caller && instance.data());
    assert.deepEqual(caller, { roles: ['akis.dapr'] });
    assert.deepEqual([headers.note, headers['dapr-api-token']], ['kept', undefined]);

    // vNext's own route, as a Subscription resource names it.
    const send = (transition, more) => post(akis, `action=transition&transitionKey=${transition}&sync=true`, body, more);
    assert.equal((await send('peek', shown)).json.status, 'SUCCESS');
    assert.match((await send('approve', { ...shown, role: 'boss' })).text, /"RETRY".*Authorization/);
    assert.match((await send('signed', shown)).text, /"RETRY".*could not be verified/);

    const invoked = { ...shown, 'dapr-caller-app-id': 'other' };
    for (const stranger of [{}, { 'dapr-api-token': appToken.toUpperCase() }, invoked]) {
      assert.equal((await send('peek', stranger)).status, name === 'jwt' ? 401 : 403);
      for (const [method, route] of [['GET', 'subscribe'], ['POST', 'continuations'], ['POST', 'events/test/order?action=start']]) {
        assertProblem(await akis.send(`/dapr/${route}`, { method, headers: { ...boss, ...stranger } }), 403, 'Authorization:110001', /APP_API_TOKEN/);
      }
    }
    assert.equal((await send('approve', { ...invoked, role: 'boss' })).status, name === 'jwt' ? 401 : 403);
    if (name === 'jwt') assert.equal((await akis.start('order', {}, { headers: shown })).status, 401);

    await instance.reaches('open/A');
    assert.equal((await send('approve', boss)).json.status, 'SUCCESS');
    assert(!akis.log.includes(appToken));
  });
}

test('a service task that calls its own app does not pass for a delivery', async (t) => {
  const { akis } = await subscribed(t, subscribe('peek'), { appToken });
  await akis.begin('order', { key: 'o-1' });
  const to = (name, methodName) => ({
    task: { key: name, type: 'service', config: { appId: 'akis', methodName, httpVerb: 'POST', body: { instanceKey: 'o-1' },
      queryString: 'action=transition&transitionKey=peek', acceptedStatusCodes: ['403'] } },
    mapping: output(`return { data: { ${name}: context.response.statusCode } };`),
  });
  const calls = [to('own', 'dapr/events/test/order'), to('open', 'api/v1/test/workflows/order/instances/events')];
  const published = await akis.publish(straight('caller', calls));
  assert.equal(published.status, 200, published.text);
  assert.deepEqual((await akis.start('caller')).json.attributes, { own: 403, open: 403 });
});

test('a server without a sidecar has no topics, and knows no token', async (t) => {
  const akis = await serve(t, order, { env: { APP_API_TOKEN: appToken } });
  assert.deepEqual((await akis.send('/dapr/subscribe')).json, []);
  assertProblem(await akis.send('/dapr/continuations', { method: 'POST', headers: shown }), 403, 'Authorization:110001', /--dapr/);
});

test('a topic that is named wrongly stops the start', async (t) => {
  const { options } = await sidecar(t);
  const rule = (...rules) => [...options.args, ...rules.flatMap((one) => ['--dapr-subscribe', one])];
  for (const [args, cause] of [
    [subscribe('tick'), /topics need --dapr/],
    [rule('pubsub/a=order'), /"pubsub\/a=order": write PUBSUB\/TOPIC=DOMAIN\/WORKFLOW/],
    [rule('pubsub/a=test/order/tick/more'), /write PUBSUB/],
    [rule('a=test/order'), /a topic is written PUBSUB\/TOPIC/],
    [rule('pubsub/a b=test/order'), /the topic must be/],
    [[...rule('pubsub/a=test/order'), '--dapr-continuations', 'pubsub/a'], /--dapr-continuations "pubsub\/a": .* a subscription already/],
    [[...rule('pubsub/a=test/order'), '--trust-gateway'], /the same APP_API_TOKEN/],
  ]) assert.match(await new Server(t, tempFolder(t), { args, store: 'sqlite' }).refusal(), cause);
});
