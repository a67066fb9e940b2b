// Scripts that verify a request, in place of a token.
import crypto from 'node:crypto';
import { test } from 'node:test';
import { code, component, finish, manual, subflow, workflow } from './definitions.mjs';
import { event, fire, listed, on, post } from './eventful.mjs';
import { allow } from './roles.mjs';
import { assert, placeOf, serve, tempFolder } from './support.mjs';
import { bearer, makeKey, parties } from './tokens.mjs';

const SECRET = 'a-shared-secret';
const VERIFY = `export async function verify({ rawBytes, headers, secrets }) {
  if (headers.verdict) return JSON.parse(headers.verdict);
  const key = await crypto.subtle.importKey('raw', new TextEncoder().encode(secrets.HOOK), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
  return crypto.timingSafeEqual(new Uint8Array(await crypto.subtle.sign('HMAC', key, rawBytes)).toHex(), headers.signature);
}`;
const hook = { mapping: code(`${VERIFY}
  export const handler = ({ eventPayload, caller }) => ({ ...eventPayload, body: { by: caller } });`) };
const signed = (body, more) => [body, { signature: crypto.createHmac('sha256', SECRET).update(body).digest('hex'), ...more }];
const FOR_K = '{ "instanceKey": "k" }';
const roles = [allow('nobody')];

const key = makeKey('ES256');
const admin = bearer(key.sign({ roles: ['akis.admin'] }));
function guarded(t, components, jwt = true) {
  const folder = tempFolder(t, { 'secrets/HOOK': SECRET, 'key.pem': key.pem });
  return serve(t, components, { args: ['--secrets', `${folder}/secrets`, ...(jwt ? ['--jwt-key', `${folder}/key.pem`, ...parties] : [])] });
}

const order = workflow('order', {
  draft: { transitions: [manual('send', 'sent'), on('open', '$self')] },
  sent: { transitions: [on('sign', 'done', { event: hook, roles })] },
  done: finish,
}, { event: hook });

test('a signed event needs no token or role, and cannot choose an identity', async (t) => {
  const akis = await guarded(t, order);
  const claims = { sub: 'boss', role: 'akis.admin', authorization: 'Bearer of-the-provider' };
  assert.equal((await fire(akis, 'sign', ...signed(`\uFEFF${FOR_K}`, claims))).json.waiting, true);
  assert.equal((await post(akis, 'action=start&sync=true', ...signed(FOR_K, admin))).json.status, 'SUCCESS');
  const instance = akis.instance('order', 'k');
  assert.equal((await instance.get('', { headers: admin })).json.attributes.by.id, 'ann');
  const answer = await instance.fire('send', undefined, { headers: admin });
  assert.equal(placeOf(answer), 'done/C');
  assert.doesNotMatch(answer.text, /boss/);
  assert.deepEqual(answer.json.attributes.by.roles, []);
});

test('a replay of a signed event is a repeat, whatever headers it adds', async (t) => {
  const akis = await guarded(t, order, false);
  const body = '{"instanceKey":"k","id":"d-1"}';
  await fire(akis, 'sign', ...signed(body));
  const added = { 'ce-id': 'new', 'idempotency-key': 'new', sub: 'other' };
  assert.equal((await fire(akis, 'sign', ...signed(body, added))).json.duplicate, true);
});

for (const jwt of [true, false]) {
  test(`only true passes, before the body is read, ${jwt ? 'with a token too' : 'with header identity too'}`, async (t) => {
    const akis = await guarded(t, order, jwt);
    const [, good] = signed(FOR_K);
    for (const [body, headers] of [[FOR_K, {}], [`${FOR_K} `, good], ['{', good], ...['1', '"true"', '{}', 'null', '!'].map((verdict) => [FOR_K, { verdict }])]) {
      assert.equal((await fire(akis, 'sign', body, { ...headers, ...admin })).status, 401, JSON.stringify(headers));
    }
    assert.equal((await post(akis, 'action=start', FOR_K, admin)).status, 401);
    assert.deepEqual(await listed(akis, '', admin), []);
    assert.match((await fire(akis, 'sign', ...signed(Buffer.from([0x22, 0xff, 0x22])))).json.reason, /^InvalidEventPayload/);
  });
}

test('without a token, every refusal reads the same', async (t) => {
  const akis = await guarded(t, order);
  const answers = await Promise.all([
    fire(akis, 'sign', FOR_K), fire(akis, 'open', ...signed(FOR_K)), fire(akis, 'none', ...signed(FOR_K)),
    fire(akis, 'sign', ...signed(FOR_K), 'none'), post(akis, 'action=what', ...signed(FOR_K)),
    akis.start('order', FOR_K, { headers: signed(FOR_K)[1] }), akis.send('/api/v1/none/functions/none'),
  ]);
  assert.deepEqual([...new Set(answers.map(({ status, json, headers }) => `${status} ${json.detail} ${headers['www-authenticate']}`))],
    ['401 this needs an Authorization: Bearer token Bearer']);
});

test('no other state, version or subflow is a way round verify', async (t) => {
  const akis = await guarded(t, workflow('child', { wait: { transitions: [on('sign', 'done', { event: hook })] }, done: finish }), false);
  const publish = (version, first, second) => akis.publish(workflow('order', {
    first: { transitions: [on('sign', 'second', { event: first })] },
    second: { transitions: [on('sign', 'third', { event: second })] },
    third: subflow('child'),
  }, { version }));
  const send = async (instanceKey, headers) => (await fire(akis, 'sign', { instanceKey }, headers)).status;
  await publish('1.0.0', event, event);
  await akis.begin('order', { key: 'old' });
  await send('early');
  await publish('2.0.0', event, hook);
  await akis.begin('order', { key: 'new' });
  assert.deepEqual([await send('old'), await send('new')], [401, 401]);
  assert.equal(placeOf(await akis.start('order', { key: 'early' })), 'first/A');
  assert.match((await listed(akis, 'status=dropped'))[0].reason, /could not be verified/);

  await publish('3.0.0', event, event);
  assert.deepEqual([await send('new'), await send('new', { verdict: 'true' })], [401, 200]);
  assert.deepEqual([await send('old'), await send('old'), await send('old')], [200, 200, 401]);
});

test('a signed call of a function needs no token, and opens nothing else', async (t) => {
  const callback = (version, verify) => component('sys-functions', 'callback', {
    scope: 'D', roles, output: code(`${verify} export const outputHandler = ({ body, caller, instance }) => ({ data: [body.n, caller.id, instance?.key] });`),
  }, version);
  const akis = await guarded(t, [callback('2.0.0', VERIFY), workflow('private', { wait: {} }, { queryRoles: roles })]);
  await akis.publish(callback('1.0.0', ''), { headers: admin });
  await akis.begin('private', { key: 'k' }, { headers: admin });
  const send = (path, [body, headers]) => akis.send(`/api/v1/test/${path}`, { method: 'POST', body, headers });
  const good = signed('{"n":1}', { sub: 'boss' });
  assert.deepEqual((await send('functions/callback', good)).json, { callback: [1, null, null] });
  assert.deepEqual((await send('workflows/private/instances/k/functions/callback', good)).json, { callback: [1, null, 'k'] });
  for (const [path, request] of [
    ['functions/callback', ['{"n":2}', good[1]]], ['functions/callback', ['{', admin]],
    ['functions/callback?version=1.0.0', good], ['functions/callback?version=1.0.0', ['{}', admin]],
    ['workflows/private/instances/none/functions/callback', ['{}', {}]],
  ]) assert.equal((await send(path, request)).status, 401, path);
  assert.equal((await akis.send('/api/v1/test/functions/callback/info', { headers: signed('')[1] })).status, 401);
});
