// Named connections: their files, their base URL, their turns, and what they keep secret.
import { test } from 'node:test';
import { probe } from './calling.mjs';
import { call, code, gated, straight } from './definitions.mjs';
import { fanOut, post } from './failing.mjs';
import { ask, asking, closedPort, silent } from './partners.mjs';
import { Server, assert, latch, mock, placeOf, serve, tempFolder, until, writeFiles } from './support.mjs';

const through = (connection, url, config) => call('c', url, { config: { connection, ...config } });
const withConnections = (connections, more) => ({ files: { 'connections.json': connections }, ...more });

test('a connection gives HTTP, SOAP, a cache and a fan-out their base and headers', async (t) => {
  const partner = await mock(t);
  const bank = { baseUrl: '${config.BANK}/v1/', headers: { 'X-Api-Key': '${secrets.key}' } };
  const akis = await serve(t, straight('w', [
    through('bank', '/pay?n=1', { headers: { 'x-api-key': 'the task loses' } }),
    { task: { type: 'soap', config: { connection: 'bank', url: 'soap', body: '<a/>' } } },
    { task: { type: 'cacheAside', config: { key: 'k', sourceTask: post('rates', { connection: 'bank' }) } } },
    fanOut(post('item', { connection: 'bank' })),
    probe('own', 'http', { connection: 'self', url: 'ready' }),
  ]), withConnections({ bank, self: { baseUrl: '${runtime.url}' } }, {
    args: ['--set', `BANK=${partner.url}`, '--secrets', tempFolder(t, { key: 'key-of-the-bank' })],
  }));
  const answer = await akis.start('w', { items: [1] });
  assert.deepEqual([placeOf(answer), answer.json.attributes.own.metadata.Url], ['done/C', `${akis.url}/ready`]);
  assert.deepEqual(partner.calls.map(({ url, headers }) => `${url} ${headers['x-api-key']}`),
    ['/v1/pay?n=1', '/v1/soap', '/v1/rates', '/v1/item'].map((url) => `${url} key-of-the-bank`));
});

test('neither a url nor a redirect leads a call out of its base', async (t) => {
  const other = await mock(t);
  const partner = await mock(t, ({ url }) => url.includes('?to=') && { status: 307, headers: { location: decodeURIComponent(url.split('=')[1]) } });
  const akis = await serve(t, asking, withConnections({ bank: { baseUrl: `${partner.url}/v1`, headers: { authorization: 'Bearer static-token' } } }));
  const outside = [`${other.url}/v1/a`, other.url.slice(5), `${partner.url}/v10`, `${partner.url.replace('//', '//u:p@')}/v1/a`, '../a',
    'a/../../b', '%2e%2E/a', 'a/..%2f..%2fb', '%252e%252e/a', '..\\a', '..;/a', '..'];
  for (const url of outside) {
    const { errorMessage, metadata } = await ask(akis, { connection: 'bank', url });
    assert.deepEqual([errorMessage, metadata.Sent], ['url must stay below the baseUrl of the connection "bank"', false], url);
  }
  assert.match((await ask(akis, { connection: 'bank', headers: { host: 'other' } })).errorMessage, /cannot set the Host/);
  assert.match((await ask(akis, { connection: 'bank', validateSsl: false })).errorMessage, /validateSsl cannot be false/);
  assert.equal(partner.calls.length, 0);

  for (const url of ['', '?a=../..', 'a%2Fb/..c', '@x', `${partner.url}/v1/next`]) await ask(akis, { connection: 'bank', url });
  assert.deepEqual(partner.calls.splice(0).map(({ url }) => url), ['/v1', '/v1?a=../..', '/v1/a%2Fb/..c', '/v1/@x', '/v1/next']);

  const redirected = async (to) => (await ask(akis, { connection: 'bank', url: `r?to=${encodeURIComponent(to)}` })).statusCode;
  for (const to of [`${other.url}/v1/a`, '/admin', '/v1/%2e%2e/admin']) assert.equal(await redirected(to), 307);
  assert.deepEqual([other.calls.length, partner.calls.length], [0, 3]);
  assert.deepEqual([await redirected('/v1/moved'), partner.to('/v1/moved')[0].headers.authorization], [200, 'Bearer static-token']);
});

test('only a request that is known not to have left says so', async (t) => {
  const partner = await mock(t, ({ url, socket }) => (url === '/drop' ? socket.destroy() : latch()));
  const akis = await serve(t, asking);
  const cases = [
    ['not a url', false], [`http://${await closedPort()}`, false], [`https://${await silent(t)}`, false],
    [`${partner.url}/drop`, undefined], [`${partner.url}/hang`, undefined],
  ];
  await Promise.all(cases.map(async ([url, sent]) => {
    const { isSuccess, metadata } = await ask(akis, { url, method: 'POST', timeoutSeconds: 1 });
    assert.deepEqual([isSuccess, metadata.Sent], [false, sent], url);
  }));
});

test('maxConcurrency holds across workflows, in order, outside the timeout, and a waiter can be cancelled', async (t) => {
  const held = latch();
  const partner = await mock(t, ({ url }) => (url === '/hang' ? latch() : url === '/hold' && held));
  const numbered = { ...through('bank', 'x'), mapping: code('export function inputHandler(task, { instance }) { task.url = instance.key; }') };
  const flows = ['a', 'b'].map((key) => straight(key, [numbered], { cancel: { key: 'cancel', target: 'done' } }));
  const akis = await serve(t, [
    ...flows, straight('hold', [through('bank', 'hold', { timeoutSeconds: 60 })]), straight('clock', [through('twin', 'hang')]),
  ], withConnections({
    bank: { baseUrl: partner.url, maxConcurrency: 1, timeoutSeconds: 1 },
    twin: { baseUrl: partner.url, timeoutSeconds: '1.1' },
  }));
  await akis.begin('hold', {}, { sync: false });
  await until(() => partner.calls.length);
  const waiting = [];
  for (const key of ['1', '2', '3', '4']) waiting.push(await akis.begin(flows[key % 2].key, { key }, { sync: false }));
  assert.equal(placeOf(await waiting[1].fire('cancel')), 'done/C');
  assert.match((await (await akis.begin('clock')).incident()).message, /no answer within 1100 ms/);
  assert.equal(partner.calls.length, 2);
  held.open();
  for (const instance of waiting) await instance.reaches('done/C');
  assert.deepEqual(partner.calls.map(({ url }) => url), ['/hold', '/hang', '/1', '/3', '/4']);
});

test('an echo of a secret is hidden before any script sees it, however it is escaped', async (t) => {
  const secret = 's3cr3t/+"<ğ😀';
  const unit = (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0').toUpperCase()}`;
  const bodies = {
    json: `{"said":"${secret.replace(/\W/g, unit)}","too":"${JSON.stringify(secret).slice(1, -1).replace('/', '\\/')}","pin":"a1234"}`,
    xml: '<said>s3cr3t&#x2F;&#43;&quot;&lt;&#287;😀</said>',
  };
  const partner = await mock(t, ({ url, headers }) => ({
    status: Number(url.split('/')[2]), body: bodies[url.split('/')[1]], headers: { 'x-said': headers.authorization },
  }));
  const mapping = code(`export const outputHandler = ({ response }) => ({ data: { response } }), errorHandler = outputHandler;
    export function inputHandler(task, { instance }) { task.url = instance.data.url + task.url; }`);
  const akis = await serve(t, straight('w', [{ ...through('bank', '/?k=${secrets.plain}'), mapping }]),
    withConnections({ bank: { baseUrl: partner.url, headers: { Authorization: 'Bearer s3cr3t-in-the-file' } } },
      { args: ['--secrets', tempFolder(t, { long: secret, plain: 's3cr3t-plain', pin: '1234' })] }));
  const seen = async (url) => {
    const { json, text, instance } = await akis.start('w', { url });
    const records = await Promise.all(['', '/transitions', '/functions/tasks', '/incidents'].map((tail) => instance.get(tail)));
    assert.doesNotMatch(text + records.map((one) => one.text) + akis.log, /s3cr3t/);
    return json.attributes.response;
  };
  const { data, headers, metadata } = await seen('json/401');
  assert.deepEqual([data, headers['x-said']], [{ said: '***', too: '***', pin: 'a***' }, 'Bearer ***']);
  assert.equal(metadata.Url, `${partner.url}/json/401/?k=***`);
  assert.deepEqual((await seen('json/200')).data, { said: '***', too: '***', pin: 'a1234' });
  assert.equal((await seen('xml/500')).data, '<said>***</said>');
});

test('a call under way is stored without its credentials, and resumes with the new ones', async (t) => {
  const partner = await mock(t, () => partner.calls.length === 1 && latch());
  const bank = (token) => ({ bank: { baseUrl: partner.url, headers: { authorization: token } } });
  const akis = await serve(t, [straight('w', [through('bank', 'pay-this')]), gated('later', [through('bank', 'x')])], withConnections(bank('first-token')));
  const later = await akis.begin('later');
  const instance = await akis.begin('w', {}, { sync: false });
  await until(() => partner.calls.length);
  await akis.kill();
  const stored = akis.everythingStored();
  assert.deepEqual([stored.includes('pay-this'), stored.includes('first-token')], [true, false]);
  writeFiles(akis.folder, { 'connections.json': bank('second-token') });
  await akis.up();
  await instance.reaches('done/C');
  assert.deepEqual([partner.calls[1].headers.authorization, partner.calls[1].key], ['second-token', partner.calls[0].key]);

  await akis.stop();
  writeFiles(akis.folder, { 'connections.json': {} });
  await akis.up();
  await later.fire('go');
  assert.match((await later.incident()).message, /there is no connection "bank"/);
});

test('--connections wins, and a file may have a BOM, CRLF and any letter case', async (t) => {
  const partner = await mock(t);
  const own = { bank: { baseUrl: '${secrets.absent}' }, Bureau: { BASEURL: `${partner.url}/own`, proxy: null }, $schema: 'x' };
  const outer = tempFolder(t, { 'live.json': { BANK: { baseUrl: `${partner.url}/live` } }, 'list.json': [] });
  const akis = await serve(t, straight('w', [through('bank', 'a'), through('bureau', 'b')]), {
    files: { 'Connections.JSON': `\uFEFF${JSON.stringify(own, null, 1).replaceAll('\n', '\r\n')}` },
    args: ['--connections', `${outer}/live.json`],
  });
  await akis.start('w');
  assert.deepEqual([partner.calls.map(({ url }) => url), akis.complaints], [['/live/a', '/own/b'], '']);
  for (const [name, cause] of [['absent', /absent\.json: No such file/], ['list', /must be an object of connections/]]) {
    assert.match(await new Server(t, akis.folder, { args: ['--connections', `${outer}/${name}.json`] }).refusal(), cause);
  }
});

test('a broken connection is named with all its faults, and refuses only its users', async (t) => {
  const baseUrl = `http://${await closedPort()}`;
  const oauth2 = { tokenUrl: baseUrl, clientId: 'a', clientSecret: 'client-secret' };
  const broken = {
    empty: [{}, 'empty.baseUrl: is required'],
    text: [baseUrl, 'text: must be an object, not a string'],
    ftp: [{ baseUrl: 'ftp://127.0.0.1' }, 'ftp.baseUrl: must be an http or https URL'],
    query: [{ baseUrl: `${baseUrl}?a` }, 'query.baseUrl: must be an http or https URL'],
    slip: [{ baseUrl, maxConcurency: 1 }, 'slip: has no "maxConcurency"; did you mean "maxConcurrency"?'],
    secret: [{ baseUrl, headers: { a: '${secrets.gone}' } }, 'secret.headers.a: ${secrets.gone} has no value'],
    lines: [{ baseUrl, headers: { a: 'b\r\nc: d' } }, 'lines.headers.a: must be one line'],
    numbers: [{ baseUrl, maxConcurrency: 1.5, timeoutSeconds: 0 }, 'numbers.maxConcurrency: must be a whole', 'numbers.timeoutSeconds: must be a number'],
    socks: [{ baseUrl, proxy: 'socks5://127.0.0.1' }, 'socks.proxy: must be an http or https URL'],
    grant: [{ baseUrl, oauth2: { scopes: 'a', clientAuthentication: 'jwt' } }, 'did you mean "scope"?', 'grant.oauth2.tokenUrl: is required',
      'grant.oauth2.clientSecret: is required', 'clientAuthentication: must be one of: basic body'],
    both: [{ baseUrl, oauth2, headers: { authorization: 'Bearer other-token' } }, 'both.oauth2: cannot go with an Authorization header'],
    twice: [{ baseUrl }, 'TWICE: is declared twice'],
  };
  const connections = { ...Object.fromEntries(Object.entries(broken).map(([name, [entry]]) => [name, entry])), TWICE: { baseUrl }, bureau: { baseUrl } };
  const users = [...Object.keys(broken), 'buraeu', 'bureau'].map((name) => straight(name, [through(name, 'x')]));
  const akis = await serve(t, [...users, straight('climbs', [through('bureau', '../x')])], withConnections(connections));
  assert.match(akis.banner, /serves 1 workflow /);
  const expected = Object.entries(broken).flatMap(([name, [, ...faults]]) => [...faults, `config: the connection "${name}" is refused: `]);
  await until(() => akis.log.includes('twice.json'));
  for (const text of [...expected, 'there is no connection "buraeu"; did you mean "bureau"?', 'url must stay below']) {
    assert(akis.log.includes(text), `${text}\n${akis.log}`);
  }
});

test('a backlog behind a slow partner holds up neither other workflows nor cache hits, and a restart does not flood it', async (t) => {
  const held = latch();
  const partner = await mock(t, ({ url }) => url === '/slow' && held);
  const cached = { task: { type: 'cacheAside', config: { key: 'k', sourceTask: post('rates', { connection: 'bank' }) } } };
  const akis = await serve(t, [straight('slow', [through('bank', 'slow')]), straight('quick', [cached])],
    withConnections({ bank: { baseUrl: partner.url, maxConcurrency: 2 } }, { args: ['--max-runs', '4'] }));
  await akis.start('quick');
  const backlog = await Promise.all(Array.from({ length: 30 }, () => akis.begin('slow', {}, { sync: false })));
  for (const sent of [2, 4]) {
    await (await akis.begin('quick', {}, { sync: false })).reaches('done/C');
    await until(() => partner.to('/slow').length >= sent);
    assert.equal(partner.to('/slow').length, sent);
    if (sent === 2) await akis.crash();
  }
  held.open();
  for (const instance of backlog) await instance.reaches('done/C');
});
