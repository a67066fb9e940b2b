// Starts real servers on loopback, and talks to them as a client would.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { assert, sleep };
export const root = fileURLToPath(new URL('../..', import.meta.url));
export const binary = path.resolve(root, process.env.AKIS ?? 'build/akis');

const cleanups = new WeakMap();

// Runs `fn` when the test ends, last registered first.
function atEnd(t, fn) {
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

export class Server {
  log = '';
  wrapper = []; // A command to run the server through.

  constructor(t, folder, { args = [], env = {}, domain = 'test' } = {}) {
    Object.assign(this, { folder, args, env, domain, data: path.join(tempFolder(t), 'data') });
    atEnd(t, () => this.stop());
  }

  get alive() {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  launch() {
    const args = ['serve', this.folder, '--data', this.data, '--listen', '127.0.0.1:0', ...this.args];
    const [command, ...rest] = [...this.wrapper, binary, ...args];
    this.process = spawn(command, rest, { env: { ...process.env, ...this.env } });
    this.ended = once(this.process, 'close');
    this.banner = '';
    this.process.stdout.on('data', (text) => (this.banner += text));
    this.process.stderr.on('data', (text) => (this.log += text));
  }

  async up() {
    this.launch();
    await until(() => /http:\S+,/.test(this.banner) || !this.alive);
    assert(this.alive, this.log);
    this.url = this.banner.match(/(http:\S+),/)[1];
    return this;
  }

  async kill() {
    this.process.kill('SIGKILL');
    await this.ended;
    assert.doesNotMatch(this.log, /Sanitizer|runtime error|fatal: /);
  }

  // The sanitizers report through the exit status, leaks included.
  async stop() {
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
    return send(this.url + route, options);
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
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}

export function assertProblem(answer, status, code, detail) {
  assert.equal(answer.status, status, answer.text);
  assert.equal(answer.headers['content-type'], 'application/problem+json');
  assert.equal(answer.json.code, code);
  assert.match(answer.json.detail, detail);
}

// The place that a synchronous answer reports, as "state/status".
export const placeOf = ({ json }) => `${json.currentState}/${json.status?.code}`;
