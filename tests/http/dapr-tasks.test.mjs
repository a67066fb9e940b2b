// The tasks that go through Dapr's sidecar, and what stands for it where there is none.
import { test } from 'node:test';
import { probe } from './calling.mjs';
import { code, component, straight } from './definitions.mjs';
import { sidecar } from './sidecar.mjs';
import { Server, assert, latch, mock, placeOf, serve, tempFolder, until } from './support.mjs';

const token = 'sidecar-t0ken';
const TYPES = ['service', 'endpoint', 'binding', 'publish'];

// Each workflow is named after the type of its one task, whose config is its data's `task`.
const asking = TYPES.map((type) => straight(type, [probe('r', type, {}, 'Object.assign(task, data.task);')]));
const ask = async (akis, type, task, options) => (await akis.start(type, { task }, options)).json.attributes.r;
const lone = (key, type, config, more) => straight(key, [{ task: { key: 'it', type, config }, ...more }]);
const headersKept = code('export const outputHandler = ({ response }) => ({ data: { headers: response.headers } });');

test('through a sidecar', async (t) => {
  const app = await mock(t, ({ url, headers }) => ({
    '/missing': { status: 404, body: { why: 'gone' } },
    '/away': { status: 302, headers: { location: '/v1.0/secrets/vault/all' } },
    '/echo': { body: { seen: token, sent: headers['dapr-api-token'] ?? null } },
  })[url] ?? { body: { ok: true } });
  const replies = {
    json: { body: { rows: 2 }, metadata: { etag: 'e7' } },
    text: { body: 'çok iyi' },
    bytes: { body: Buffer.from([0xff, 0, 1]) },
  };
  const store = ({ operation }) => (operation === 'fail' ? assert.fail('the disk is full') : replies[operation]);
  const dapr = await sidecar(t, { token, apps: { stock: app.url }, endpoints: { erp: app.url }, bindings: { store } });
  const once = { atMostOnce: true };
  const akis = await serve(t, [
    ...asking,
    lone('number', '3', { appId: 'stock', methodName: 'x' }),
    lone('name', 'DaprHttpEndpoint', { endpointName: 'erp', path: '/x' }),
    lone('meta', 2, { bindingName: 'store', operation: 'json' }, { mapping: headersKept }),
    lone('doubt', 'service', { appId: 'nobody', methodName: 'x' }, once),
    lone('refused', 'service', { appId: 'stock', methodName: 'missing' }, once),
    lone('each', 'fanOut', { itemsPath: '$.items', task: { type: 'publish', config: { pubSubName: 'pubsub', topic: 'items' } } }),
  ], dapr.options);

  await t.test('a service task is an HTTP call to the app', async () => {
    const task = { appId: 'stock', methodName: '/api/hold?a=1', queryString: '?b=2', httpVerb: 'PUT', body: { n: 1 }, headers: { 'x-own': 'y' } };
    assert.deepEqual(await ask(akis, 'service', task, { headers: { sub: 'ada' } }), {
      isSuccess: true, statusCode: 200, errorMessage: null, taskType: 'DaprService', data: { ok: true },
      metadata: { AppId: 'stock', MethodName: '/api/hold?a=1', HttpVerb: 'PUT', ReasonPhrase: 'OK' },
    });
    const { method, text, headers, key } = app.to('/api/hold?a=1&b=2')[0];
    assert.deepEqual([method, text, headers['x-own'], headers.sub], ['PUT', '{"n":1}', 'y', 'ada']);
    assert.match(key, /^[0-9a-f-]{36}$/);
    for (const flow of ['number', 'name']) assert.deepEqual((await akis.start(flow)).json.attributes, { ok: true });
    assert.deepEqual((await ask(akis, 'endpoint', { endpointName: 'erp', path: 'y' })).metadata,
      { EndpointName: 'erp', Path: 'y', Method: 'GET', ReasonPhrase: 'OK' });
  });

  await t.test("a refusal is the app's or the sidecar's", async () => {
    const missing = { appId: 'stock', methodName: 'missing' };
    assert.equal((await ask(akis, 'service', missing)).errorMessage, 'HTTP 404 Not Found');
    assert.equal((await ask(akis, 'service', { ...missing, acceptedStatusCodes: ['404'] })).isSuccess, true);
    assert.match((await ask(akis, 'service', { appId: 'nobody', methodName: 'x' })).errorMessage, /^HTTP 500 .*ERR_DIRECT_INVOKE: cannot reach nobody/);
    assert.match((await ask(akis, 'publish', { pubSubName: 'other', topic: 't' })).errorMessage, /^HTTP 404 .*ERR_PUBSUB_NOT_FOUND/);
    assert.match((await ask(akis, 'binding', { bindingName: 'store', operation: 'fail' })).errorMessage, /the disk is full/);
    assert.equal((await (await akis.begin('doubt')).incident()).errorCode, 'Task:DaprService:it:OutcomeUnknown');
    assert.equal((await (await akis.begin('refused')).incident()).errorCode, 'Task:DaprService:it:404');
  });

  await t.test('a binding gets data and metadata, and its reply may be anything', async () => {
    const run = (operation, more) => ask(akis, 'binding', { bindingName: 'store', operation, ...more });
    const found = await run('other', { data: 'a "text"', metadata: { method: 'json', Method: 'kept', ttl: 5, sql: 'a\nb', none: null } });
    assert.deepEqual([found.data, found.metadata.Operation, found.metadata.DataEncoding], [{ rows: 2 }, 'json', 'json']);
    const { data, metadata, headers } = dapr.bound.at(-1);
    assert.deepEqual([data, metadata], ['a "text"', { Method: 'kept', ttl: '5', sql: 'a\nb', 'Idempotency-Key': headers['idempotency-key'] }]);
    for (const [operation, ...expected] of [['text', 'çok iyi', 'text'], ['bytes', '/wAB', 'base64'], ['create', null, 'none']]) {
      const response = await run(operation);
      assert.deepEqual([response.data, response.metadata.DataEncoding], expected);
    }
    assert.deepEqual((await akis.start('meta')).json.attributes.headers, { etag: 'e7' });
  });

  await t.test('a message is published under the id of its key, and so is each item of a fan-out', async () => {
    const metadata = { partitionKey: 'a&metadata.rawPayload=true#', 'x=y&z': 'ş\r\n' };
    const response = await ask(akis, 'publish', { pubSubName: 'pubsub', topic: 'shop/orders', data: 'placed', metadata });
    assert.deepEqual([response.data, response.metadata.Topic], [{ published: true }, 'shop/orders']);
    const [message] = dapr.published;
    const id = dapr.calls.at(-1).headers['idempotency-key'];
    assert.deepEqual([message.topic, message.event.data, message.event.id], ['shop/orders', 'placed', id]);
    assert.deepEqual(message.metadata, { ...metadata, 'cloudevent.id': id });

    await akis.start('each', { items: [{ n: 1 }, { n: 2 }] });
    const events = dapr.published.slice(1).map(({ event }) => event);
    assert.deepEqual(events.map(({ data }) => data.n).sort(), [1, 2]);
    assert.notEqual(events[0].id, events[1].id);
  });

  await t.test('text keeps its place, or nothing is sent', async () => {
    const service = { appId: 'stock', methodName: 'x' };
    const before = dapr.calls.length;
    for (const [type, task, cause] of [
      ...['stock/method/x', '..', 'a?b', 'a%2Fb', 'http://erp', 'a b'].map((appId) => ['service', { ...service, appId }, /appId must be/]),
      ...['../../../state/s', 'a/%2e%2E/b', 'a\\..\\b'].map((methodName) => ['service', { ...service, methodName }, /no "\.\."/]),
      ['service', { ...service, methodName: 'x\r\nA: b' }, /methodName must be one line/],
      ['service', { ...service, headers: { 'Dapr-App-Id': 'erp' } }, /cannot set Host or dapr-app-id/],
      ['service', { ...service, headers: { authorization: `Basic ${btoa('dapr-app-id:erp')}` } }, /dapr-app-id/],
      ['service', { ...service, body: {} }, /needs a httpVerb/],
      ['service', { appId: 'stock' }, /has no methodName/],
      ['service', { ...service, appId: null }, /has no appId/],
      ['endpoint', { endpointName: 'erp', path: '..' }, /path must hold no/],
      ['endpoint', { endpointName: 'erp', path: 'x', appId: 'stock' }, /has no "appId"/],
      ['binding', { bindingName: '../state/s' }, /bindingName must be/],
      ['binding', { bindingName: 'store', metadata: { a: {} } }, /"a" in metadata must be text/],
      ...['../x', 'a?b', 'a#b', 'a//b', '/a', 'a%2F'].map((topic) => ['publish', { pubSubName: 'pubsub', topic }, /topic must be/]),
      ['publish', { pubSubName: 'bulk', topic: 'pubsub/t' }, /another broker/],
    ]) {
      const response = await ask(akis, type, task);
      assert.match(response.errorMessage, cause, JSON.stringify(task));
      assert.equal(response.metadata.Sent, false);
    }
    assert.equal(dapr.calls.length, before);

    await ask(akis, 'service', { ...service, methodName: '//a b/ş#100%/%41', queryString: 'q=1 2#' });
    assert.equal(dapr.calls.at(-1).url, '/v1.0/invoke/stock/method/a%20b/%C5%9F%23100%25/%41?q=1%202%23');
  });

  await t.test('the token stays between the server and the sidecar', async () => {
    assert.equal((await ask(akis, 'service', { appId: 'stock', methodName: 'away' })).statusCode, 302);
    assert.deepEqual((await ask(akis, 'service', { appId: 'stock', methodName: 'echo' })).data, { seen: '***', sent: null });
    dapr.token = 'another';
    assert.match((await ask(akis, 'service', { appId: 'stock', methodName: 'x' })).errorMessage, /401 .*DAPR_API_TOKEN/);
    assert.doesNotMatch(akis.log + akis.banner, new RegExp(token));
  });
});

test('a call outlasts a stop of the sidecar and a crash, under one key', async (t) => {
  const stuck = latch();
  const app = await mock(t, () => (app.calls.length === 1 ? stuck : { body: { ok: true } }));
  const dapr = await sidecar(t, { apps: { stock: app.url } });
  const errorBoundary = { onError: [{ action: 'retry', errorTypes: ['Network'], retryPolicy: { maxRetries: 100, initialDelay: 'PT0.05S', backoffType: 'fixed' } }] };
  const akis = await serve(t, lone('w', 'service', { appId: 'stock', methodName: 'hold', httpVerb: 'POST', body: { n: 1 } }, { errorBoundary }), dapr.options);
  await dapr.stop();
  const instance = await akis.begin('w', {}, { sync: false });
  await until(async () => (await instance.tasks()).length);
  await dapr.start();
  await until(() => app.calls.length);
  await akis.crash();
  await instance.reaches('done/C');
  stuck.open();
  assert.deepEqual(app.calls.map(({ key, text }) => [key, text]), Array(2).fill([app.calls[0].key, '{"n":1}']));
});

test('without a sidecar, connections stand for apps, and the rest is refused by name', async (t) => {
  const app = await mock(t, () => ({ body: { ok: true } }));
  const connections = { stock: { baseUrl: `${app.url}/v2`, headers: { 'x-api-key': 'k' } }, self: { baseUrl: '${runtime.url}' } };
  const own = { appId: '${config.DAPR_APP_ID}', methodName: 'api/v1/test/workflows/near/instances/start', queryString: 'sync=true', httpVerb: 'POST' };
  const akis = await serve(t, [
    asking[0],
    lone('near', 'endpoint', { endpointName: 'stock', path: '/hold' }),
    lone('own', 'service', own),
    lone('far', 'service', { appId: 'billing', methodName: 'x' }),
    lone('bound', 'binding', { bindingName: 'store' }),
    lone('blank', 'service', { appId: 'stock' }),
    lone('verb', 'service', { appId: 'stock', methodName: 'x', httpVerb: 'SEND' }),
    component('sys-tasks', 'tell', { type: '4', config: { pubSubName: 'pubsub', topic: 't' } }),
  ], { files: { 'connections.json': connections }, args: ['--set', 'DAPR_APP_ID=self'] });

  const answer = await akis.start('own');
  assert.deepEqual([placeOf(answer), answer.json.attributes.attributes], ['done/C', { ok: true }]);
  assert.equal(app.to('/v2/hold')[0].headers['x-api-key'], 'k');
  assert.match((await ask(akis, 'service', { appId: 'billing', methodName: 'x' })).errorMessage, /no way to "billing"/);
  assert.match(akis.banner, /serves 3 workflows/);
  for (const cause of [/far\.json.*no way to "billing".*--dapr.*connections\.json/, /bound\.json.*need Dapr's sidecar.*--dapr/,
    /tell\.json.*need Dapr's sidecar/, /blank\.json.*has no methodName/, /verb\.json.*httpVerb must be one of/]) assert.match(akis.log, cause);
});

test('a bad address of the sidecar stops the start, and is not repeated', async (t) => {
  const said = await new Server(t, tempFolder(t), { args: ['--dapr', 'http://me:s3cret@127.0.0.1'] }).refusal();
  assert.match(said, /--dapr takes the sidecar's HTTP address/);
  assert.doesNotMatch(said, /s3cret/);
});
