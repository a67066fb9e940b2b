// The command line, the data folder, and who may call.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { gated } from './definitions.mjs';
import { Server, assert, assertProblem, serve, tempFolder } from './support.mjs';

test('a start that cannot work names the cause, and changes nothing', async (t) => {
  const running = await serve(t, gated('w', []), { store: 'sqlite' });
  const instance = await running.begin('w');
  const scratch = tempFolder(t, { file: '', 'damaged/akis.db': 'not a database, but long enough to be read as one' });
  fs.mkdirSync(`${scratch}/newer`);
  execFileSync('sqlite3', [`${scratch}/newer/akis.db`, 'PRAGMA user_version = 99']);
  const cases = [
    [['--listen', running.url.slice(7)], /cannot listen on port \d+ of 127\.0\.0\.1: address already in use/],
    [['--data', running.data], /locked by another Akis server/],
    [['--data', `${scratch}/file/below`], /cannot use the data folder .*below: Not a directory/],
    [['--data', `${scratch}/damaged`], /not a database/],
    [['--data', `${scratch}/newer`], /format version 99, from a newer Akis/],
    [['--listen', '0.0.0.0:0'], /add --trust-gateway/],
    [['--listen', 'nowhere'], /takes HOST:PORT/],
    [[`${scratch}/absent`], /cannot read the folder .*absent: No such file/],
    [['--secrets', `${scratch}/absent`], /cannot read the secrets folder/],
    [['--allow-origin', 'https://app.example/'], /one origin with no path/],
    [['--set', 'bare'], /takes KEY=VALUE/],
    [['--max-bdy=1'], /did you mean --max-body\?/],
    [['--max-body', 'lots'], /a positive amount like 10MiB/],
    [['--store', 'mysql://host'], /--store takes a URL like postgres:/],
  ];
  for (const [args, message] of cases) {
    const refused = new Server(t, running.folder, { args, store: 'sqlite' });
    assert.match(await refused.refusal(), message);
    assert(!fs.existsSync(refused.data));
  }
  assert.match(fs.readFileSync(`${scratch}/damaged/akis.db`, 'utf8'), /^not a database/);
  assert.equal(await instance.where(), 'wait/A');
});

test('the data folder is private, and one that cannot be written is named', async (t) => {
  const akis = await serve(t, gated('w', []), { store: 'sqlite' });
  for (const name of ['.', ...fs.readdirSync(akis.data)]) assert.equal(fs.statSync(`${akis.data}/${name}`).mode & 0o77, 0);

  const refused = new Server(t, akis.folder, { store: 'sqlite' });
  fs.mkdirSync(refused.data, { mode: 0o500 });
  if (process.getuid() === 0) refused.wrapper = ['setpriv', '--bounding-set=-dac_override'];
  assert.match(await refused.refusal(), /it is not writable: Permission denied/);
});

test('the health routes answer', async (t) => {
  const akis = await serve(t, gated('w', []));
  const { version } = (await akis.send('/version')).json;
  for (const route of ['/health', '/ready', '/live']) {
    const { status, json, headers } = await akis.send(route);
    assert.deepEqual([status, json.status, json.domain, json.version, headers['x-app-version']], [200, 'Healthy', 'test', version, version]);
  }
});

test('a web page cannot reach the server unless its origin is allowed', async (t) => {
  const akis = await serve(t, gated('w', []), { args: ['--allow-origin', 'https://app.example'] });
  const start = (headers) => akis.start('w', {}, { headers });
  for (const host of ['localhost', 'LOCALHOST:9', '127.0.0.1:1', '[::1]:4201']) assert.equal((await start({ host })).status, 200);
  for (const host of ['rebound.example', '127.0.0.1.example:4201', 'localhost.example']) {
    assertProblem(await start({ host }), 403, 'Authorization:110001', /Host/);
  }
  for (const origin of ['https://other.example', 'null', 'http://localhost:3000', 'https://app.example.net']) {
    assertProblem(await start({ origin }), 403, 'Authorization:110001', /Origin/);
  }
  assert.equal((await start({ origin: akis.url })).status, 200);

  const origin = 'https://app.example';
  assert.equal((await start({ origin })).headers['access-control-allow-origin'], origin);
  const preflight = await akis.send('/api/v1/definitions/publish', { method: 'OPTIONS', headers: { origin } });
  assert.deepEqual([preflight.status, preflight.headers['access-control-allow-methods']], [204, 'GET, POST, PATCH, DELETE']);
});

test('behind a gateway any Host will do, and publishing needs akis.admin', async (t) => {
  const akis = await serve(t, gated('w', []), { env: { AKIS_TRUST_GATEWAY: 'true' } });
  assert.equal((await akis.start('w', {}, { headers: { host: 'bank.example' } })).status, 200);
  assertProblem(await akis.publish(gated('v', []), { headers: { role: 'clerk' } }), 403, 'Authorization:110001', /akis\.admin/);
  assert.equal((await akis.publish(gated('v', []), { headers: { role: 'clerk, Akis.Admin' } })).status, 200);
});

test('headers that never end are refused with a problem document', async (t) => {
  const akis = await serve(t, [], { args: ['--header-timeout', '100ms'] });
  const socket = net.connect(new URL(akis.url).port, '127.0.0.1');
  socket.write('GET /ready HTTP/1.1\r\nHost: local');
  assert.match(await text(socket), /^HTTP\/1\.1 408 .*problem\+json.*within the limit of 100 ms/s);
});
