// Starts real servers on loopback, and talks to them as a client would.
//
// TEST_STORE=postgres gives each server a database in place of a data folder. TEST_NODES=2 does so
// too, and deals each server's requests alternately to two nodes.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

import { Postgres, program, psql, refuseWrites, sharedPostgres } from './postgres.mjs';

export { assert, sleep };
export const root = path.join(import.meta.dirname, '../../');
export const binary = path.resolve(root, process.env.AKIS ?? 'build/akis');

const twoNodes = process.env.TEST_NODES === '2';
export const defaultStore = process.env.TEST_STORE ?? (twoNodes ? 'postgres' : 'sqlite');
assert.match(defaultStore, /^(sqlite|postgres)$/);

const cleanups = new WeakMap();

// Runs `fn` when the test ends, last registered first.
export function atEnd(t, fn) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const cleanup of cleanups.get(t)) await cleanup().catch((error) => failures.push(error));
      if (failures.length) throw failures[0];
    });
  }
  cleanups.get(t).unshift(fn);
}

// Writes each file: text and bytes as they are, anything else as JSON.
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(folder, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    const plain = typeof content === 'string' || Buffer.isBuffer(content);
    fs.writeFileSync(file, plain ? content : JSON.stringify(content));
  }
}

export function tempFolder(t, files = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'akis-test-'));
  atEnd(t, async () => fs.rmSync(folder, { recursive: true }));
  writeFiles(folder, files);
  return folder;
}

// Repeats `probe` until it gives something true, and returns that.
export async function until(probe, limitMs = 30_000) {
  for (const end = Date.now() + limitMs; Date.now() < end; await sleep(10)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${probe}`);
}

export async function send(url, { method = 'GET', body, headers = {}, signal } = {}) {
  const plain = body === undefined || typeof body === 'string' || Buffer.isBuffer(body);
  const request = http.request(url, { method, headers, signal, agent: false });
  request.on('error', () => {}); // A refusal may come before the whole body has gone.
  const [response] = await once(request.end(plain ? body : JSON.stringify(body)), 'response');
  const text = (await buffer(response)).toString();
  const json = /json/.test(response.headers['content-type']) && text ? JSON.parse(text) : undefined;
  return { status: response.statusCode, headers: response.headers, text, json };
}

// One instance, by id or key.
class Instance {
  constructor(server, flow, id) {
    this.server = server;
    this.id = id;
    this.path = `/api/v1/${flow}/instances/${encodeURIComponent(id)}`;
  }

  // The same instance, asked by a caller with those headers.
  as({ headers }) {
    return Object.assign(Object.create(this), { headers });
  }

  get(tail = '', options = {}) {
    return this.server.send(this.path + tail, { ...options, headers: { ...this.headers, ...options.headers } });
  }

  fire(name, body, { sync = true, ...options } = {}) {
    return this.get(`/transitions/${name}?sync=${sync}`, { method: 'PATCH', body, ...options });
  }

  poll(headers = {}, options = {}) {
    return this.get('/functions/state', { headers, ...options });
  }

  // How it stands now, as "state/status".
  async where() {
    const { json } = await this.poll({ prefer: 'wait=0' });
    return `${json.state}/${json.status.code}`;
  }

  reaches(place) {
    return until(async () => (await this.where()) === place).catch(async () =>
      assert.equal(await this.where(), place));
  }

  async data() {
    return (await this.get('/functions/data')).json.data;
  }

  async history() {
    return (await this.get('/transitions')).json.transitions;
  }

  async hops() {
    return (await this.history()).map((hop) => hop.transitionId);
  }

  async tasks() {
    return (await this.get('/functions/tasks')).json.items;
  }

  async incident() {
    return (await this.get('/incidents/active')).json;
  }

  async incidents() {
    return (await this.get('/incidents')).json.items;
  }

  retry(body, options) {
    return this.get('/retry', { method: 'POST', body, ...options });
  }

  // The instances that it has started, oldest first, followed by those that its open subflows have.
  async children() {
    const { correlations } = (await this.poll({ prefer: 'wait=0' })).json;
    return correlations.map((link) =>
      new Instance(this.server, `${link.subFlowDomain}/workflows/${link.subFlowName}`, link.subFlowInstanceId));
  }

  // Its own state and status, whatever those of its subflow are.
  async own() {
    const { metadata } = (await this.get()).json;
    return `${metadata.currentState}/${metadata.status.code}`;
  }
}

// A PostgreSQL server for one test, which may stop it and start it again.
export async function ownPostgres(t, settings) {
  const postgres = await Postgres.launch(settings);
  atEnd(t, () => postgres.close());
  return postgres;
}

export class Server {
  log = '';
  wrapper = []; // A command to run the server through.
  #t;
  #altered = false; // Whether the test may have changed more than rows.
  #twin;
  #requests = 0;

  // `store` is "sqlite", "postgres", or the result of ownPostgres(). A test that names it gets one node.
  constructor(t, folder, { args = [], env = {}, domain = 'test', store } = {}) {
    Object.assign(this, { folder, args, env, domain, data: path.join(tempFolder(t), 'data') });
    this.#t = t;
    this.store = store instanceof Postgres ? 'postgres' : (store ?? defaultStore);
    if (store instanceof Postgres) this.postgres = store;
    if (twoNodes && !store) this.#twin = new Server(t, folder, { store: 'postgres' });
    atEnd(t, async () => {
      await this.stop();
      if (!this.database || store instanceof Postgres) return;
      if (store || this.#altered) this.postgres.dropDatabase(this.database);
      else this.postgres.recycleDatabase(this.database);
    });
  }

  // Makes an empty database, unless it has a store. Starting does that too.
  async prepare() {
    if (this.store === 'postgres' && !this.storeUrl) {
      this.postgres ??= await sharedPostgres();
      this.database = this.postgres.createDatabase();
      this.storeUrl = this.directUrl = this.postgres.url(this.database);
    }
    return this;
  }

  // Starts another node on the same database. With `storeUrl`, it may go there by way of a proxy.
  peer({ folder = this.folder, args = this.args, env = this.env, storeUrl = this.directUrl } = {}) {
    assert.equal(this.store, 'postgres');
    const peer = new Server(this.#t, folder, { args, env, domain: this.domain, store: 'postgres' });
    return Object.assign(peer, { storeUrl, directUrl: this.directUrl, postgres: this.postgres }).up();
  }

  #sqlite(statements, ...flags) {
    const args = [...flags, '-bail', '-cmd', '.timeout 5000', `${this.data}/akis.db`];
    return execFileSync('sqlite3', args, { input: statements, encoding: 'utf8', maxBuffer: Infinity }).trim();
  }

  // Reaches into the store. Gives a line for each row, with | between the columns.
  sql(statements) {
    this.#altered ||= /CREATE|ALTER|DROP|akis_format/.test(statements);
    return this.store === 'sqlite' ? this.#sqlite(statements) : psql(this.directUrl, statements);
  }

  // The rows of one query, as objects.
  rows(query) {
    const json = this.store === 'sqlite' ? this.#sqlite(query, '-json') : this.sql(`SELECT json_agg(q) FROM (${query}) q`);
    return JSON.parse(json || '[]');
  }

  // The instance's id, as SQL.
  idOf({ id }) {
    const hex = id.replaceAll('-', '');
    return this.store === 'sqlite' ? `x'${hex}'` : `'\\x${hex}'`;
  }

  // SQL for a column of bytes, in hexadecimal.
  hexOf(column) {
    return this.store === 'sqlite' ? `lower(hex(${column}))` : `encode(${column}, 'hex')`;
  }

  // All the rows of the store, as text.
  dump() {
    if (this.store === 'sqlite') return this.sql('.dump');
    return execFileSync(program('pg_dump'), ['--data-only', this.directUrl], { encoding: 'utf8', maxBuffer: Infinity });
  }

  // The same, and whatever else a data folder holds.
  everythingStored() {
    if (this.store !== 'sqlite') return this.dump();
    return fs.readdirSync(this.data).map((name) => fs.readFileSync(`${this.data}/${name}`, 'latin1')).join();
  }

  // Puts a letter into the outbox of a server that is down.
  postLetter(target, letter) {
    this.sql(`INSERT INTO outbox (target, letter) VALUES (${this.idOf(target)}, '${JSON.stringify(letter)}')`);
  }

  // Makes every write fail as on a full disk, and gives the function that makes room again.
  fillDisk() {
    this.#altered = true;
    if (this.store !== 'sqlite') return refuseWrites(this.directUrl);
    const allow = (size) => execFileSync('prlimit', [`--pid=${this.process.pid}`, `--fsize=${size}:`]);
    allow(0);
    return () => this.alive && allow('unlimited');
  }

  // The log without what is due to the tests' surroundings: a busy machine, and a database that never syncs.
  get complaints() {
    return this.log.replace(/^\S+ warning: (the loop has been blocked| |PostgreSQL has fsync off).*\n/gm, '');
  }

  get alive() {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  launch() {
    const store = this.store === 'sqlite' ? ['--data', this.data] : ['--store', this.storeUrl];
    const args = ['serve', this.folder, ...store, '--listen', '127.0.0.1:0', ...this.args];
    const [command, ...rest] = [...this.wrapper, binary, ...args];
    this.process = spawn(command, rest, { env: { ...process.env, ...this.env } });
    this.ended = once(this.process, 'close');
    this.banner = '';
    this.process.stdout.on('data', (text) => (this.banner += text));
    this.process.stderr.on('data', (text) => (this.log += text));
  }

  async up() {
    await this.prepare();
    this.launch();
    await until(() => /http:\S+,/.test(this.banner) || !this.alive);
    assert(this.alive, this.log);
    this.url = this.banner.match(/(http:\S+),/)[1];
    if (this.#twin) {
      const { folder, args, env, storeUrl } = this;
      await Object.assign(this.#twin, { folder, args, env, storeUrl }).up();
      this.#twin.process.stderr.on('data', (text) => (this.log += text));
    }
    return this;
  }

  async kill() {
    this.process.kill('SIGKILL');
    if (this.#twin?.alive) await this.#twin.kill();
    await this.ended;
    assert.doesNotMatch(this.log, /Sanitizer|runtime error|fatal: /);
  }

  // The sanitizers report through the exit status, leaks included.
  async stop() {
    await Promise.all([this.#stop(), this.#twin?.stop()]);
  }

  async #stop() {
    if (!this.process || this.process.signalCode === 'SIGKILL' || this.refused) return;
    const heard = this.log.length;
    this.process.kill('SIGTERM');
    // ThreadSanitizer defers a signal, and now and then loses it.
    const again = () => binary.includes('tsan') && !this.log.includes('stopping', heard) && this.process.kill('SIGTERM');
    const repeating = setInterval(again, 5000);
    assert.deepEqual(await this.ended.finally(() => clearInterval(repeating)), [0, null], this.log);
  }

  // Starts a server that must not come up, and gives what it said.
  async refusal() {
    this.refused = true;
    await this.prepare();
    this.launch();
    const [status] = await this.ended;
    assert(status === 1 || status === 2, this.log);
    assert.doesNotMatch(this.log, /Sanitizer/);
    return this.log;
  }

  async crash() {
    await this.kill();
    return this.up();
  }

  send(route, options) {
    const node = this.#twin?.alive && this.#requests++ % 2 ? this.#twin : this;
    return send(node.url + route, options);
  }

  publish(body, options) {
    return this.send('/api/v1/definitions/publish', { method: 'POST', body, ...options });
  }

  instance(flow, id) {
    return new Instance(this, `${this.domain}/workflows/${flow}`, id);
  }

  // The answer, with `instance` added.
  async start(flow, body, { sync = true, query = '', ...options } = {}) {
    const route = `/api/v1/${this.domain}/workflows/${flow}/instances/start?sync=${sync}${query}`;
    const answer = await this.send(route, { method: 'POST', body, ...options });
    const id = answer.headers['x-workflow']?.split(',')[3];
    return { ...answer, instance: id && this.instance(flow, id) };
  }

  async begin(flow, body, options) {
    const answer = await this.start(flow, body, options);
    assert(answer.instance, answer.text);
    return answer.instance;
  }
}

// Serves the workflows, each from a file named after it, beside `files`.
export function serve(t, workflows, { files = {}, ...options } = {}) {
  const named = [workflows].flat().map((one) => [`${one.key}.json`, one]);
  return new Server(t, tempFolder(t, { ...Object.fromEntries(named), ...files }), options).up();
}

// An outside service. `answer(call)` gives { status, headers, body }, or nothing for 200 and {}.
export async function mock(t, answer = () => {}) {
  const calls = [];
  const server = http.createServer(async (request, response) => {
    const text = await buffer(request).then(String, () => undefined);
    if (text === undefined) return;
    const { url, method, headers, socket } = request;
    const call = { url, method, headers, socket, text, key: headers['idempotency-key'] };
    calls.push(call);
    const { status = 200, headers: sent, body = {} } = (await answer(call)) ?? {};
    response.writeHead(status, sent).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, async () => {
    server.close();
    server.closeAllConnections();
  });
  const to = (url) => calls.filter((call) => call.url === url);
  const close = () => once(server.close(), 'close');
  return { calls, to, close, url: `http://127.0.0.1:${server.address().port}` };
}

// A promise that `open()` settles.
export function latch() {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(promise, { open: resolve });
}

export function assertProblem(answer, status, code, detail) {
  assert.equal(answer.status, status, answer.text);
  assert.equal(answer.headers['content-type'], 'application/problem+json');
  assert.equal(answer.json.code, code);
  assert.match(answer.json.detail, detail);
}

// The place that a synchronous answer reports, as "state/status".
export const placeOf = ({ json }) => `${json.currentState}/${json.status?.code}`;
