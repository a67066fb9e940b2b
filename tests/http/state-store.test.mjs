// The state store task, SOAP, and external HTTP.
import { test } from 'node:test';
import { probe } from './calling.mjs';
import { straight } from './definitions.mjs';
import { assert, mock, placeOf, serve, until } from './support.mjs';

// A workflow that runs the state store task with the config that it is started with.
const keeper = straight('keeper', [probe('got', 'store', { command: 'get' }, 'Object.assign(task, data.config);')]);
const run = async (akis, config) => (await akis.start('keeper', { config })).json.attributes.got;

test('a value is kept for the whole domain, with every digit, until it is deleted', async (t) => {
  const akis = await serve(t, keeper, { files: { 'other.json': { ...keeper, domain: 'other' } } });
  assert.deepEqual(await run(akis, { key: 'k' }), {
    data: null, isSuccess: true, statusCode: 200, errorMessage: null, taskType: 'StateStore',
    metadata: { Found: false, Key: 'custom:k' },
  });
  const written = await akis.start('keeper', '{"config":{"command":"SET","key":"k","value":[9007199254740993]}}');
  await akis.crash();
  const read = await akis.start('keeper', { config: { key: 'k' } });
  assert.match(read.text, /"got":\{"data":\[9007199254740993\]/);
  assert.deepEqual(read.json.attributes.got.metadata, { ...written.json.attributes.got.metadata, Found: true });

  akis.domain = 'other';
  assert.equal((await run(akis, { key: 'k' })).metadata.Found, false);
  akis.domain = 'test';
  await run(akis, { command: 'set', key: "'; --", value: false });
  assert.equal((await run(akis, { key: "'; --" })).data, false);
  assert.equal((await run(akis, { command: 'delete', keys: ['k', "'; --", 'none'] })).metadata.DeletedCount, 2);
  assert.equal((await run(akis, { key: 'k' })).metadata.Found, false);
});

test('an etag guards a write, and of several first writes one wins', async (t) => {
  const akis = await serve(t, keeper);
  const first = (value) => run(akis, { command: 'set', key: 'k', value, concurrency: 'FirstWrite' });
  const tries = await Promise.all([1, 2, 3, 4].map(first));
  assert.deepEqual(tries.map((one) => one.statusCode).sort(), [200, 409, 409, 409]);
  assert.equal((await run(akis, { key: 'k' })).data, tries.findIndex((one) => one.isSuccess) + 1);

  const etag = tries.find((one) => one.isSuccess).metadata.ETag;
  assert.equal((await run(akis, { command: 'set', key: 'k', value: 5, etag })).statusCode, 200);
  for (const command of ['set', 'delete'])
    assert.equal((await run(akis, { command, key: 'k', value: 6, etag })).errorMessage, 'the key "k" no longer has that etag');
  const last = await run(akis, { command: 'set', key: 'k', value: 7, etag, concurrency: 'LastWrite' });
  assert.equal((await run(akis, { command: 'delete', key: 'k', etag: last.metadata.ETag })).metadata.DeletedCount, 1);
});

test('a value that has expired is gone, and its key is free for a first write', async (t) => {
  const akis = await serve(t, keeper);
  await run(akis, { command: 'set', key: 'k', value: 1, ttlInSeconds: 1 });
  await until(async () => !(await run(akis, { key: 'k' })).metadata.Found);
  assert.equal((await run(akis, { command: 'delete', key: 'k' })).metadata.DeletedCount, 0);
  assert((await run(akis, { command: 'set', key: 'k', value: 2, concurrency: 'FirstWrite' })).isSuccess);
  assert.equal((await run(akis, { key: 'k' })).data, 2);
});

test('a request that the state store cannot take fails with its cause', async (t) => {
  const akis = await serve(t, keeper);
  for (const [config, cause] of [
    [{}, /has no key/],
    [{ command: 'set', key: 'k' }, /has no value/],
    [{ command: 'drop', key: 'k' }, /command must be one of: get set delete/],
    [{ key: 'k'.repeat(1025) }, /at most 1024 bytes/],
    [{ key: 'a\0b' }, /key must be one line/],
    [{ keys: ['k'] }, /only for a delete/],
    [{ command: 'delete', query: { a: 1 } }, /by query is not supported/],
    [{ command: 'set', key: 'k', value: 1, ttlInSeconds: -1 }, /ttlInSeconds must be a whole number/],
    [{ command: 'set', key: 'k', value: 1, etag: '7' }, /etag must be/],
    [{ key: 'k', ttl: 1 }, /a state store task has no "ttl"/],
  ]) {
    const { statusCode, errorMessage } = await run(akis, config);
    assert.match(errorMessage, cause);
    assert.equal(statusCode, 500);
  }
});

test('SOAP puts the action where its version wants it, and a fault fails unless accepted', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/fault' ? { status: 500, body: '<Fault/>' } : { body: '<ok/>' }));
  const soap = (key, path, more) => probe(key, 'soap', { url: service.url + path, soapAction: 'urn:pay', body: '<ç/>', ...more });
  const akis = await serve(t, straight('w', [
    soap('old', '/'), soap('recent', '/', { soapVersion: '1.2' }),
    soap('accepted', '/fault', { acceptedStatusCodes: ['500'] }), soap('refused', '/fault'),
  ]));
  const answer = await akis.start('w');
  assert.deepEqual(service.calls.slice(0, 2).map(({ method, text, headers }) => [method, text, headers['content-type'], headers.soapaction]), [
    ['POST', '<ç/>', 'text/xml; charset=utf-8', '"urn:pay"'],
    ['POST', '<ç/>', 'application/soap+xml; charset=utf-8; action="urn:pay"', undefined],
  ]);
  assert.equal(new Set(service.calls.map(({ key }) => key)).size, 4);
  const { old, accepted } = answer.json.attributes;
  assert.deepEqual([old.data, old.taskType, accepted.data, accepted.isSuccess], ['<ok/>', 'Soap', '<Fault/>', true]);
  assert.equal(placeOf(answer), 'work/F');
  assert.equal((await answer.instance.incident()).errorCode, 'Task:Soap:refused:500');

  for (const [config, cause] of [[{ soapAction: 'a"\r\nX: 1' }, /no quote/], [{ soapVersion: '2' }, /1\.1 1\.2/], [{ body: {} }, /XML in a string/]])
    assert.match((await akis.publish(straight('bad', [soap('s', '/', config)]))).text, cause);
});

test('an external HTTP task is an HTTP task under its own name', async (t) => {
  const service = await mock(t, () => ({ body: { n: 2 } }));
  const akis = await serve(t, straight('w', [probe('got', '22', { url: service.url, method: 'PUT', body: { n: 1 } })]));
  const { got } = (await akis.start('w')).json.attributes;
  assert.deepEqual([service.calls[0].method, service.calls[0].text, got.data, got.taskType], ['PUT', '{"n":1}', { n: 2 }, 'ExternalHttp']);
});
