// Named connections with OAuth 2 client credentials.
import { test } from 'node:test';
import { call, straight } from './definitions.mjs';
import { ask, asking, tokenServer } from './partners.mjs';
import { assert, latch, mock, serve, until } from './support.mjs';

const serveWith = (t, connections, flows = []) => serve(t, [asking, ...flows], { files: { 'connections.json': connections } });
const numbers = (partner) => partner.calls.splice(0).map(({ headers }) => Number(headers.authorization.split('/')[1]));

// Begins `count` calls that have all been accepted, and gives a function that awaits their responses.
async function crowd(akis, count, task) {
  const all = await Promise.all(Array.from({ length: count }, () => akis.begin('w', { task }, { sync: false })));
  return () => Promise.all(all.map((one) => until(async () => (await one.data()).r)));
}

test('one token serves all who wait, and later calls until it expires', async (t) => {
  const held = latch();
  const tokens = await tokenServer(t, ({ text }) => (text.includes('client_id') ? { expires_in: '0' } : held));
  const partner = await mock(t);
  const akis = await serveWith(t, {
    basic: { baseUrl: partner.url, oauth2: { ...tokens.oauth2, clientSecret: 'se:cr+et value', scope: 'read write', audience: 'urn:bank' } },
    brief: { baseUrl: partner.url, oauth2: { ...tokens.oauth2, clientAuthentication: 'body' } },
  });
  const responses = await crowd(akis, 8, { connection: 'basic' });
  held.open();
  await responses();
  await ask(akis, { connection: 'basic' });
  assert.equal(partner.calls[0].headers.authorization, 'Bearer fetched+token/1');
  assert.deepEqual(numbers(partner), Array(9).fill(1));

  for (let n = 0; n < 2; n++) await ask(akis, { connection: 'brief' });
  assert.deepEqual(numbers(partner), [2, 3]);
  const [basic, body] = tokens.calls.map(({ text, headers }) => [headers.authorization, Object.fromEntries(new URLSearchParams(text))]);
  const grant_type = 'client_credentials';
  assert.deepEqual(basic, [`Basic ${btoa('akis:se%3Acr%2Bet%20value')}`, { grant_type, scope: 'read write', audience: 'urn:bank' }]);
  assert.deepEqual(body, [undefined, { grant_type, client_id: 'akis', client_secret: 'client-s3cr3t' }]);
});

test('a 401 brings one new token and one repeat, and its echo is hidden', async (t) => {
  const tokens = await tokenServer(t);
  const partner = await mock(t, ({ url, headers: { authorization } }) => {
    if (url === '/done') return { status: 303, headers: { location: '/never' } };
    return (url === '/never' || authorization.endsWith('/1')) && { status: 401, body: { refused: authorization } };
  });
  const akis = await serveWith(t, { bank: { baseUrl: partner.url, oauth2: tokens.oauth2 } });
  const responses = await (await crowd(akis, 6, { connection: 'bank', method: 'POST' }))();
  assert.deepEqual([responses.map(({ statusCode }) => statusCode), tokens.calls.length], [Array(6).fill(200), 2]);
  numbers(partner);

  const { statusCode, data } = await ask(akis, { connection: 'bank', url: 'never' });
  assert.deepEqual([statusCode, data, numbers(partner)], [401, { refused: 'Bearer ***' }, [2, 3]]);
  await ask(akis, { connection: 'bank', url: 'done', method: 'POST' });
  assert.equal(partner.to('/done').length, 1, 'a request that was redirected has had its effect');
});

test('a task that goes at most once is not repeated after a 401, but its token is dropped', async (t) => {
  const tokens = await tokenServer(t);
  const partner = await mock(t, ({ headers }) => headers.authorization.endsWith('/1') && { status: 401 });
  const pay = straight('pay', [call('c', '', { config: { connection: 'bank' }, atMostOnce: true })]);
  const akis = await serveWith(t, { bank: { baseUrl: partner.url, oauth2: tokens.oauth2 } }, [pay]);
  assert.deepEqual([(await (await akis.begin('pay')).incident()).statusCode, numbers(partner)], [401, [1]]);
  assert.deepEqual([await (await akis.begin('pay')).where(), numbers(partner)], ['done/C', [2]]);
});

test('a failing token server fails all who wait, unsent, and is asked ever more slowly', async (t) => {
  const held = latch();
  const times = [];
  let answer = { status: 400, body: { error: 'invalid_client', error_description: 'client-s3cr3t is wrong' } };
  const tokens = await tokenServer(t, () => held.then(() => times.push(performance.now()) && answer));
  const partner = await mock(t);
  const akis = await serveWith(t, { bank: { baseUrl: partner.url, oauth2: tokens.oauth2 } });
  const responses = await crowd(akis, 6, { connection: 'bank' });
  held.open();
  for (const { errorMessage, statusCode, metadata } of await responses()) {
    assert.equal(errorMessage, 'the connection "bank" has no token: the token server answered HTTP 400 invalid_client');
    assert.deepEqual([statusCode, metadata.ExceptionType, metadata.Sent], [null, 'Network', false]);
  }
  assert(tokens.calls.length <= 2);

  answer = { access_token: 'two\r\nlines' };
  assert.match((await ask(akis, { connection: 'bank' })).errorMessage, /no usable access_token/);
  answer = undefined;
  assert.deepEqual([(await ask(akis, { connection: 'bank' })).statusCode, partner.calls.length], [200, 1]);
  assert(times.at(-1) - times.at(-2) > 200);
  assert.doesNotMatch(akis.log, /s3cr3t/);
});
