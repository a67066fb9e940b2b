// The HTTP task.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import { test } from 'node:test';
import { call, code, set, straight } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, tempFolder, until } from './support.mjs';

test('the input handler shapes the call, and the output handler sees the response', async (t) => {
  const service = await mock(t, () => ({ status: 404, headers: { 'X-Seen': ['a', 'b'] }, body: { found: false } }));
  const mapping = code(`
    export async function inputHandler(task, context) {
      task.url += '/' + context.instance.data.n;
      task.method = 'put';
      task.headers['X-Key'] = context.idempotencyKey;
      task.body.n = await context.instance.data.n;
    }
    export function outputHandler({ response: { executionDurationMs, headers, ...response }, body }) {
      return { data: { response, seen: headers['X-Seen'], merged: [body.n, body.data] } };
    }`);
  const config = { body: { fixed: true }, acceptedStatusCodes: ['40x'] };
  const akis = await serve(t, straight('w', [call('look', service.url, { config, mapping })]));
  const headers = { sub: 'customer', 'x-request-id': 'r1', cookie: 'private' };
  const { json, instance } = await akis.start('w', { n: 7 }, { headers });

  const [sent] = service.calls;
  assert.deepEqual([sent.method, sent.url, sent.text], ['PUT', '/7', '{"fixed":true,"n":7}']);
  assert.deepEqual(
    ['content-type', 'x-key', 'x-workflow-instance-id', 'sub', 'x-request-id', 'cookie'].map((name) => sent.headers[name]),
    ['application/json', sent.key, instance.id, 'customer', 'r1', undefined]);
  assert.deepEqual(json.attributes, {
    n: 7,
    seen: 'a, b',
    merged: [7, { found: false }],
    response: {
      data: { found: false }, body: '{"found":false}', isSuccess: true, statusCode: 404, errorMessage: null,
      taskType: 'Http', metadata: { Url: `${service.url}/7`, Method: 'PUT', ReasonPhrase: 'Not Found' },
    },
  });
});

test('a string body goes as it is, and a script may set its own Idempotency-Key', async (t) => {
  const service = await mock(t, () => ({ body: 'plain text' }));
  const config = { body: '<a/>', contentType: 'text/xml', headers: { 'idempotency-key': 'mine' } };
  const akis = await serve(t, straight('w', [call('c', service.url, { config }), set('{ got: context.taskResponse.c.data }')]));
  assert.deepEqual((await akis.start('w')).json.attributes, { got: 'plain text' });
  const [{ text, headers, key }] = service.calls;
  assert.deepEqual([text, headers['content-type'], key], ['<a/>', 'text/xml', 'mine']);
});

test('each way that a call can fail is an incident, after the error handler', async (t) => {
  const service = await mock(t, ({ url, socket }) => {
    if (url === '/drop') socket.destroy();
    return url === '/big' ? { body: 'x'.repeat(2000) } : url === '/warm' ? {} : latch();
  });
  const mapping = code(`
    export function inputHandler(task, context) { Object.assign(task, context.instance.data.task); }
    export function outputHandler() { return { data: { succeeded: true } }; }
    export function errorHandler({ response }) { return { data: { failed: !response.isSuccess } }; }`);
  const akis = await serve(t, straight('w', [call('warm', `${service.url}/warm`), call('c', '', { mapping })]),
    { args: ['--max-response', '1KiB'] });
  const cases = [
    [{ url: `${service.url}/slow`, timeoutSeconds: 0.1 }, 'Timeout', /no answer within 100 ms/],
    [{ url: `${service.url}/drop` }, 'Network', /outcome is unknown/],
    [{ url: `${service.url}/big` }, 'TooLarge', /limit of 1024 bytes/],
    [{ url: 'file:///no/such/file' }, '500', /not a valid http or https URL/],
    [{ url: service.url, headers: { a: 'b\r\nc: d' } }, '500', /header "a" must be one line/],
    [{ url: service.url, method: null, body: {} }, '500', /needs a method/],
    [{ url: service.url, Body: {} }, '500', /has no "Body"/],
  ];
  for (const [task, detail, message] of cases) {
    const answer = await akis.start('w', { task });
    assert.deepEqual([placeOf(answer), answer.json.attributes], ['work/F', { task, failed: true }]);
    const incident = await answer.instance.incident();
    assert.equal(incident.errorCode, `Task:Http:c:${detail}`);
    assert.match(incident.message, message);
  }
  assert.equal(service.to('/drop').length, 1, 'a POST is not sent again on a new connection');
});

test('a failure cancels the rest of its group', async (t) => {
  const service = await mock(t, async ({ url }) => {
    await (url === '/bad' ? until(() => service.calls.length === 2) : latch());
    return { status: 503 };
  });
  const akis = await serve(t, straight('w', ['stuck', 'bad'].map((key) => call(key, `${service.url}/${key}`, { order: 1 }))));
  const instance = await akis.begin('w');
  assert.equal((await instance.incident()).task, 'bad');
  assert.deepEqual((await instance.tasks()).map((task) => task.businessStatus), ['unknown', 'failed']);
});

test('a certificate is verified unless the task says otherwise', async (t) => {
  const pem = `${tempFolder(t)}/both.pem`;
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', '/CN=127.0.0.1', '-keyout', pem, '-out', pem], { stdio: 'ignore' });
  const server = https.createServer({ key: fs.readFileSync(pem), cert: fs.readFileSync(pem) }, (_, response) => response.end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  try {
    const akis = await serve(t, [straight('strict', [call('c', url)]), straight('lax', [call('c', url, { config: { validateSsl: false } })])]);
    assert.match((await (await akis.begin('strict')).incident()).message, /certificate/);
    assert.equal(placeOf(await akis.start('lax')), 'done/C');
  } finally {
    server.close();
  }
});

test('a secret is hidden however a URL spells it', async (t) => {
  const secret = "pw/b+c d'e=(f)~%25ğ";
  const mapping = code(`export function outputHandler({ secrets: { token } }) {
    throw new Error([token, encodeURI(token), encodeURIComponent(token).toLowerCase(), new URLSearchParams({ k: token }),
      new URL('http://localhost/?k=' + token).search, new URL('http://localhost/' + token).pathname].join(' | '));
  }`);
  const akis = await serve(t, straight('w', [{ mapping }]), { args: ['--secrets', tempFolder(t, { token: secret })] });
  const { message } = await (await akis.begin('w')).incident();
  assert.equal(message.split('Error: ')[1], '*** | *** | *** | k=*** | ?k=*** | /***');
});

test('config and secrets reach the call, and a secret reaches no record', async (t) => {
  const secret = 's3cr3t-"token"';
  const service = await mock(t, ({ headers }) => ({ body: { echo: headers.authorization } }));
  const config = { headers: { Authorization: 'Bearer ${secrets.token}' } };
  const mapping = code(`
    export function inputHandler(task, context) { task.body = context.instance.data; }
    export function outputHandler({ response, secrets, config }) {
      console.log('got', response.data.echo, '\\nforged line');
      console.log(secrets, encodeURIComponent(secrets.token));
      throw new Error(Object.keys(config) + ' ' + secrets.token);
    }`);
  const akis = await serve(t, straight('w', [call('a', '${config.API}/x', { config }), call('b', service.url, { config, mapping })]), {
    args: ['--secrets', tempFolder(t, { token: `${secret}\r\n` })],
    env: { AKIS_SET: `API=${service.url}` },
  });
  const instance = await akis.begin('w', { note: '${secrets.token}' });
  assert.deepEqual([service.calls[0].url, service.calls[0].headers.authorization], ['/x', `Bearer ${secret}`]);
  assert.equal(JSON.parse(service.calls[1].text).note, '${secrets.token}', 'data is never filled in');

  assert.match((await instance.incident()).message, /Error: API \*\*\*$/);
  await until(() => akis.log.includes('got Bearer *** \\x0aforged line'));
  const records = await Promise.all(['/transitions', '/functions/tasks', '/incidents'].map((tail) => instance.get(tail)));
  assert.doesNotMatch(records.map(({ text }) => text).join() + akis.log, /s3cr3t/);
});
