// Identity from bearer tokens.
import { execFileSync } from 'node:child_process';
import crypto from 'node:crypto';
import { test } from 'node:test';
import { call, gated, set, straight } from './definitions.mjs';
import { Server, assert, assertProblem, latch, mock, serve, tempFolder, until } from './support.mjs';
import { bearer, encode, makeKey, now, parties } from './tokens.mjs';

const rsa = makeKey('RS256', 'r1');
const ec = makeKey('ES256', 'e1');
const whoami = straight('w', [set('{ caller: context.caller, headers: context.headers }')]);

const keyFile = (t, content) => ['--jwt-key', `${tempFolder(t, { keys: content })}/keys`, ...parties];
const withKeys = (t, content, more = [], flows = whoami) => serve(t, flows, { args: [...keyFile(t, content), ...more] });
const withJwks = (t, { url }, more = []) => serve(t, whoami, { args: ['--jwt-jwks', `${url}/keys`, ...parties, ...more] });
const start = (akis, token, headers) => akis.start('w', {}, { headers: { ...bearer(token), ...headers } });
const statusOf = async (akis, token) => (await start(akis, token)).status;

test('keys are read from PEM, a certificate, a JWK or a JWK set', async (t) => {
  const folder = tempFolder(t, { private: rsa.privatePem });
  const certificate = execFileSync('openssl', ['req', '-x509', '-key', `${folder}/private`, '-subj', '/CN=login']);
  const cases = [
    [rsa.pem + ec.pem, [200, 200]],
    [certificate, [200, 401]],
    [crypto.createPublicKey(rsa.pem).export({ type: 'pkcs1', format: 'pem' }), [200, 401]],
    [ec.jwk, [401, 200]],
    [{ keys: [{ kty: 'oct', k: 'AAAA' }, { ...rsa.jwk, use: 'enc' }, ec.jwk] }, [401, 200]],
    [{ keys: [rsa.jwk, { ...ec.jwk, alg: 'ECDH-ES' }] }, [200, 401]],
  ];
  for (const [content, expected] of cases) {
    const akis = await withKeys(t, content);
    assert.deepEqual([await statusOf(akis, rsa.sign()), await statusOf(akis, ec.sign())], expected);
  }
});

test('a token that is not right is refused with the cause, each time', async (t) => {
  const akis = await withKeys(t, { keys: [rsa.jwk, ec.jwk] });
  const [head, body, signature] = rsa.sign().split('.');
  const hmac = `${encode({ alg: 'HS256', kid: 'r1' })}.${body}`;
  const cases = [
    [`${encode({ alg: 'none' })}.${body}.`, /RS256 or ES256/],
    [`${hmac}.${crypto.createHmac('sha256', rsa.pem).update(hmac).digest('base64url')}`, /RS256 or ES256/],
    [rsa.sign({}, { alg: 'rs256' }), /RS256 or ES256/],
    [rsa.sign({}, { alg: 'ES256' }), /unknown key/],
    [rsa.sign({}, { kid: 'other' }), /unknown key/],
    [rsa.sign({}, { crit: ['b64'] }), /"crit"/],
    [`${head}.${rsa.sign({ sub: 'bob' }).split('.')[1]}.${signature}`, /signature is wrong/],
    [`${head}.${body}.`, /signature is wrong/],
    [`${encode({ alg: 'ES256' })}.${body}.${Buffer.alloc(64).toString('base64url')}`, /signature is wrong/],
    [makeKey('ES256').sign({}, { jwk: ec.jwk }), /signature is wrong/],
    [`${head}.${body}`, /not a signed JWT/],
    [`${head}.${body}.${signature}.x.y`, /not a signed JWT/],
    [`${encode([])}.${body}.${signature}`, /not a signed JWT/],
    ['..', /not a signed JWT/],
    [rsa.sign({ exp: now() - 60 }), /has expired/],
    [rsa.sign({ exp: undefined }), /must have "exp"/],
    [rsa.sign({ exp: `${now() + 600}` }), /must have "exp"/],
    [rsa.sign({ nbf: now() + 600 }), /not valid yet/],
    [rsa.sign({ iss: 'https://login.example/' }), /another issuer/],
    [rsa.sign({ iss: undefined }), /another issuer/],
    [rsa.sign({ aud: ['mail', 'akis2'] }), /another audience/],
    [rsa.sign({ aud: undefined }), /another audience/],
    [rsa.sign({ sub: undefined }), /names nobody/],
    [rsa.sign({ sub: 'ann\0other' }), /"sub" must be one line/],
    [rsa.sign({ act_sub: 'ann\r\nrole: x' }), /"act_sub" must be one line/],
  ];
  for (const [token, cause] of [...cases, ...cases]) {
    const answer = await start(akis, token);
    assertProblem(answer, 401, 'Authorization:Unauthenticated', cause);
    assert.equal(answer.headers['www-authenticate'], 'Bearer error="invalid_token"');
  }
  for (const headers of [{}, { authorization: 'Basic YTpi' }, { sub: 'ann', role: 'akis.admin' }]) {
    const answer = await akis.start('w', {}, { headers });
    assert.deepEqual([answer.status, answer.json.prefix, answer.headers['www-authenticate']], [401, 'unauthorized', 'Bearer']);
  }
  for (const claims of [{ aud: ['mail', 'akis'] }, { exp: now() - 5 }, { nbf: now() + 5 }, { exp: 1e300 }]) {
    assert.equal(await statusOf(akis, ec.sign(claims)), 200);
  }
  for (const route of ['/health', '/ready', '/live', '/version']) assert.equal((await akis.send(route)).status, 200);
});

test('a token that has passed still expires, and a held poll ends with it', async (t) => {
  const akis = await withKeys(t, ec.pem, [], gated('w', []));
  const { instance } = await start(akis, ec.sign());
  const { etag } = (await instance.poll(bearer(ec.sign()))).headers;
  const headers = bearer(ec.sign({ exp: Date.now() / 1000 - 28 }));
  assert.equal((await instance.poll({ ...headers, 'if-none-match': etag, prefer: 'wait=3600' })).status, 304);
  await until(async () => (await instance.poll(headers)).status === 401);
});

test('more tokens than are remembered each name their own caller, and lend nothing to a forgery', async (t) => {
  const akis = await withKeys(t, ec.pem, [], straight('w', [set('{ id: context.caller.id }')]));
  const tokens = Array.from({ length: 800 }, (_, n) => ec.sign({ sub: `user-${n}`, position: 'p'.repeat(23_000) }));
  for (const token of tokens) assert.equal((await akis.send('/api/v1/config', { headers: bearer(token) })).status, 200);
  for (const n of [0, 799, 0, 400]) assert.equal((await start(akis, tokens[n])).json.attributes.id, `user-${n}`);
  assert.equal(await statusOf(akis, tokens[0].replace(/[^.]+$/, tokens[799].split('.')[2])), 401);
});

test('the claims take the place of the identity headers, and the token is kept nowhere', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const flow = straight('w', [call('tell', service.url), set('{ caller: context.caller, headers: context.headers }')]);
  const akis = await withKeys(t, ec.pem, [], flow);
  const token = ec.sign({ act_sub: 'clerk', roles: ['teller', 'x,akis.admin', 7, 'Loan Officer'], azp: 'app' });
  const claimed = { act_sub: 'boss', sub: 'bob', role: 'akis.admin', position: 'top', client_id: 'other', host: 'bank.example' };
  const answer = start(akis, token, claimed);
  await until(() => service.calls.length);
  assert(!akis.everythingStored().includes(token.split('.')[2]));
  held.open();

  const { json, instance } = await answer;
  assert.deepEqual(json.attributes.caller, { id: 'clerk', subject: 'ann', roles: ['teller', 'Loan Officer'] });
  const [first] = (await instance.get('/transitions', { headers: bearer(token) })).json.transitions;
  for (const seen of [json.attributes.headers, service.calls[0].headers, first.header]) {
    assert.deepEqual(
      [seen.act_sub, seen.sub, seen.role, seen.position, seen.client_id, seen.authorization],
      ['clerk', 'ann', 'teller,Loan Officer', undefined, 'app', undefined],
    );
  }
  assert.equal((await akis.publish(gated('v', []), { headers: { ...bearer(token), ...claimed } })).status, 403);
  assert.equal((await akis.publish(gated('v', []), { headers: bearer(ec.sign({ roles: 'akis.admin' })) })).status, 200);
});

test('an Idempotency-Key counts for the caller whom the token names', async (t) => {
  const akis = await withKeys(t, ec.pem);
  const idOf = async (sub) => (await start(akis, ec.sign({ sub }), { 'idempotency-key': 'k', sub: 'ann', act_sub: 'ann' })).json.id;
  const first = await idOf('ann');
  assert.equal(await idOf('ann'), first);
  assert.notEqual(await idOf('bob'), first);
});

test('the names of the claims can be set', async (t) => {
  const claims = { act: { sub: 'clerk' }, customer: 12345, realm_access: { roles: ['a'] }, 'https://x.example/roles': 'b c', scope: 'd e' };
  for (const [name, roles] of [['realm_access.roles', ['a']], ['https://x.example/roles', ['b c']], ['scope', ['d', 'e']], ['no.such', []]]) {
    const akis = await withKeys(t, ec.pem, ['--jwt-user-claim', 'act.sub', '--jwt-subject-claim', 'customer', '--jwt-roles-claim', name]);
    assert.deepEqual((await start(akis, ec.sign(claims))).json.attributes.caller, { id: 'clerk', subject: '12345', roles });
  }
});

test('a new key is fetched once on demand, and one that is withdrawn stops working', async (t) => {
  let keys = [rsa.jwk];
  const jwks = await mock(t, () => ({ body: { keys } }));
  const akis = await withJwks(t, jwks);
  const old = rsa.sign();
  assert.deepEqual([await statusOf(akis, old), await statusOf(akis, old), jwks.calls.length], [200, 200, 1]);

  keys = [ec.jwk];
  assert.deepEqual(await Promise.all([1, 2, 3, 4].map(() => statusOf(akis, ec.sign()))), [200, 200, 200, 200]);
  assert.equal(await statusOf(akis, old), 401);
  for (const kid of 'abcde') assert.equal(await statusOf(akis, ec.sign({}, { kid })), 401);
  assert.equal(jwks.calls.length, 2);
});

test('while the key set cannot be had, the last good one stays in use', async (t) => {
  let answer = { status: 500 };
  const jwks = await mock(t, () => answer);
  const akis = await withJwks(t, jwks, ['--jwt-refresh', '30ms']);
  assertProblem(await start(akis, ec.sign()), 503, 'Server:Unavailable', /keys .* cannot be fetched/);
  assert.match(akis.log, /no token can be checked: it answered 500/);

  answer = { body: { keys: [ec.jwk] } };
  await until(async () => (await statusOf(akis, ec.sign())) === 200);
  for (answer of [{ status: 503 }, { body: '{"keys":' }, { body: { keys: [] } }, { status: 302, headers: { location: '/other' } }]) {
    const seen = jwks.calls.length;
    await until(() => jwks.calls.length > seen + 1);
    assert.equal(await statusOf(akis, ec.sign()), 200);
  }
  assert.equal(jwks.to('/other').length, 0);

  const token = ec.sign();
  assert.equal(await statusOf(akis, token), 200);
  answer = { body: { keys: [rsa.jwk] } };
  await until(async () => (await statusOf(akis, token)) === 401);
});

test('a browser needs no token to ask first, and may read the refusal', async (t) => {
  const origin = 'https://app.example';
  const akis = await withKeys(t, ec.pem, ['--allow-origin', origin]);
  const preflight = await akis.send('/api/v1/test/functions/f', { method: 'OPTIONS', headers: { origin } });
  assert.equal(preflight.status, 204);
  assert.match(preflight.headers['access-control-allow-methods'], /DELETE/);
  assert.match(preflight.headers['access-control-allow-headers'], /Authorization/);
  const { status, headers } = await akis.start('w', {}, { headers: { origin } });
  assert.deepEqual([status, headers['access-control-allow-origin']], [401, origin]);
});

test('settings that would not be safe stop the server from starting', async (t) => {
  const good = keyFile(t, ec.pem);
  const jwks = await mock(t);
  const { port } = new URL(jwks.url);
  const cases = [
    [good.slice(0, 4), /need --jwt-issuer and --jwt-audience/],
    [[...good, '--jwt-audience='], /need --jwt-issuer and --jwt-audience/],
    [parties, /need --jwt-key or --jwt-jwks/],
    [[...good, '--trust-gateway'], /only one of/],
    [[...good, '--jwt-jwks', jwks.url], /only one of/],
    [['--jwt-jwks', `ftp://127.0.0.1:${port}`, ...parties], /an https URL/],
    [['--jwt-jwks', `http://0.0.0.0:${port}`, ...parties], /an https URL/],
    [['--jwt-jwks', `http://localhost:${port}@0.0.0.0:${port}`, ...parties], /an https URL/],
    [['--jwt-key', `${good[1]}-absent`, ...parties], /cannot use the key file .*absent/],
    [keyFile(t, ec.privatePem), /holds a private key/],
    [keyFile(t, ''), /holds no key/],
    [keyFile(t, makeKey('RS256', 'k', { modulusLength: 1024 }).pem), /2048 bits or more/],
    [keyFile(t, makeKey('ES256', 'k', { namedCurve: 'P-384' }).pem), /holds no key/],
    [keyFile(t, { ...ec.jwk, y: ec.jwk.x }), /holds no key/],
  ];
  const env = { no_proxy: '*' };
  for (const [args, message] of cases) assert.match(await new Server(t, tempFolder(t), { args, env }).refusal(), message);
  assert.equal(jwks.calls.length, 0);
});
