// A stand-in for Dapr's sidecar, written from the reference of its HTTP API. Its broker keeps what it has
// accepted through a stop, as a real one outside the sidecar would.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { atEnd, send, sleep } from './support.mjs';

const REDELIVERY_MS = 50;
const DELIVERIES_AT_ONCE = 16;
const HOP_BY_HOP = ['host', 'connection', 'content-length', 'transfer-encoding', 'dapr-api-token'];

const refusal = (status, errorCode, message) => ({ status, body: { errorCode, message } });
const passedOn = (headers) => Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name)));

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// What the application's answer to a delivery means.
function verdictOf({ status, text }) {
  if (status === 404) return 'DROP';
  if (status < 200 || status > 299) return 'RETRY';
  const said = parsed(text)?.status ?? 'SUCCESS';
  return ['SUCCESS', 'DROP'].includes(said) ? said : 'RETRY';
}

class Sidecar {
  calls = []; // Every request: { method, url, headers, text }.
  published = []; // { pubsub, topic, metadata, event }, where the event is the envelope.
  deliveries = []; // { route, event, verdict }
  bound = []; // { name, operation, data, metadata, headers }
  subscriptions = [];
  before = () => {}; // Awaited before each request is acted on.
  copies = () => 1; // How often a published message is delivered: 0 loses it, and 2 repeats it.

  #server = http.createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));
  #port = 0;
  #apps = [];
  #turn = 0;
  #queue = [];
  #underWay = 0;

  // `apps` and `endpoints` map names to URLs. `bindings` maps names to functions of the request, which give
  // { body, metadata } or nothing, or throw. `token` is asked of callers, and `appToken` shown to the application.
  constructor({ appId = 'akis', token, appToken, pubsubs = ['pubsub'], apps = {}, endpoints = {}, bindings = {} } = {}) {
    Object.assign(this, { appId, token, appToken, pubsubs, apps, endpoints, bindings });
  }

  // The options of a Server that is to use it.
  get options() {
    const env = { ...(this.token && { DAPR_API_TOKEN: this.token }), ...(this.appToken && { APP_API_TOKEN: this.appToken }) };
    return { args: ['--dapr', this.url], env };
  }

  // Messages that have yet to be taken or dropped.
  get pending() {
    return this.#queue.length + this.#underWay;
  }

  // After a stop, it comes back on the same port.
  async start() {
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = this.#server.address().port;
    this.url = `http://127.0.0.1:${this.#port}`;
    this.#pump();
    return this;
  }

  async stop() {
    if (!this.#server.listening) return;
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    await closed;
  }

  // Reads the subscriptions of the application, and delivers to its replicas in turn. Each is a Server, or
  // anything else with a `url`, which is read anew for each delivery.
  async attach(...apps) {
    this.#apps = apps;
    const answer = await send(`${apps[0].url}/dapr/subscribe`, { headers: this.#appHeaders });
    this.subscriptions = answer.status === 200 ? JSON.parse(answer.text) : [];
    return this.subscriptions;
  }

  // Publishes as another application would. `envelope` replaces members of the CloudEvent.
  publish(pubsub, topic, data, envelope = {}, metadata = {}) {
    const event = { ...this.#envelope(pubsub, topic, 'application/json'), data, ...envelope };
    this.#enqueue({ pubsub, topic, metadata, event: metadata.rawPayload === 'true' ? data : event });
    return event;
  }

  get #appHeaders() {
    return this.appToken ? { 'dapr-api-token': this.appToken } : {};
  }

  async #serve(request, response) {
    const { method, url, headers } = request;
    const call = { method, url, headers, text: String(await buffer(request)) };
    this.calls.push(call);
    await this.before(call);
    const { status, headers: sent, body = '' } = await this.#answer(call);
    const plain = typeof body === 'string' || Buffer.isBuffer(body);
    response.writeHead(status, { ...(!plain && { 'content-type': 'application/json' }), ...sent });
    response.end(plain ? body : JSON.stringify(body));
  }

  #answer(call) {
    const { pathname, search, searchParams } = new URL(call.url, this.url);
    const [, version, block, name, ...rest] = pathname.split('/');
    if (this.token && call.headers['dapr-api-token'] !== this.token) return { status: 401, body: 'invalid api token\n' };
    const writes = version === 'v1.0' && ['POST', 'PUT'].includes(call.method);
    if (writes && block === 'publish') return this.#accept(call, name, rest.join('/'), searchParams);
    if (writes && block === 'bindings' && !rest.length) return this.#bind(call, name);
    if (version === 'v1.0' && block === 'invoke' && rest[0] === 'method') return this.#invoke(call, name, rest.slice(1).join('/') + search);
    return refusal(404, 'ERR_DIRECT_INVOKE', 'the request names no application');
  }

  async #invoke({ method, headers, text }, id, target) {
    const base = this.endpoints[id] ?? this.apps[id] ?? (id === this.appId ? this.#apps[0]?.url : undefined);
    // A call to the app itself passes no second sidecar, and so names no caller.
    const added = id === this.appId ? this.#appHeaders : { 'dapr-caller-app-id': this.appId, 'dapr-callee-app-id': id };
    const answer = base && await send(`${base}/${target}`, { method, headers: { ...passedOn(headers), ...added }, body: text || undefined })
      .catch(() => undefined);
    if (!answer) return refusal(500, 'ERR_DIRECT_INVOKE', `cannot reach ${id}`);
    return { status: answer.status, headers: passedOn(answer.headers), body: answer.text };
  }

  async #bind({ text, headers }, name) {
    const request = parsed(text);
    if (!request || Object.values(request.metadata ?? {}).some((value) => typeof value !== 'string')) {
      return refusal(400, 'ERR_MALFORMED_REQUEST', 'the body is not a request for a binding');
    }
    try {
      if (!this.bindings[name]) throw new Error('there is no such binding');
      this.bound.push({ name, ...request, headers });
      const reply = await this.bindings[name](request);
      const metadata = Object.entries(reply?.metadata ?? {}).map(([key, value]) => [`metadata.${key}`, value]);
      return reply ? { status: 200, headers: Object.fromEntries(metadata), body: reply.body } : { status: 204 };
    } catch (error) {
      return refusal(500, 'ERR_INVOKE_OUTPUT_BINDING', `${name}: ${error.message}`);
    }
  }

  #envelope(pubsubname, topic, datacontenttype) {
    return { specversion: '1.0', id: randomUUID(), source: this.appId, type: 'com.dapr.event.sent', time: new Date().toISOString(),
      pubsubname, topic, datacontenttype };
  }

  #accept({ text, headers }, pubsub, topic, query) {
    if (!this.pubsubs.includes(pubsub)) return refusal(404, 'ERR_PUBSUB_NOT_FOUND', `there is no pubsub ${pubsub}`);
    if (!topic) return refusal(404, 'ERR_TOPIC_NAME_EMPTY', 'the topic is missing');
    const named = (pairs, prefix) => Object.fromEntries(pairs.filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => [key.slice(prefix.length), value]));
    const metadata = named([...query], 'metadata.');
    const type = headers['content-type'] ?? 'text/plain';
    const data = /json/.test(type) ? parsed(text) : text;
    if (data === undefined) return refusal(500, 'ERR_PUBSUB_CLOUD_EVENTS_SER', 'the body is not JSON');
    const wrapped = type.startsWith('application/cloudevents+json') ? { ...data, pubsubname: pubsub, topic }
      : { ...this.#envelope(pubsub, topic, type), ...named(Object.entries(metadata), 'cloudevent.'), data };
    this.#enqueue({ pubsub, topic, metadata, event: metadata.rawPayload === 'true' ? data : wrapped });
    return { status: 204 };
  }

  #enqueue(message) {
    this.published.push(message);
    const subscription = this.subscriptions.find(({ pubsubname, topic }) => pubsubname === message.pubsub && topic === message.topic);
    const route = subscription?.routes?.default ?? subscription?.route;
    const raw = subscription?.metadata?.rawPayload === 'true';
    for (let left = route ? this.copies(message) : 0; left > 0; left--) {
      this.#queue.push({ route, metadata: message.metadata, event: raw ? this.#wrapRaw(message) : message.event });
    }
    this.#pump();
  }

  // Each delivery of a raw payload has an id of its own.
  #wrapRaw({ pubsub, topic, event }) {
    return { ...this.#envelope(pubsub, topic, 'application/octet-stream'), data_base64: Buffer.from(JSON.stringify(event)).toString('base64') };
  }

  #pump() {
    while (this.#server.listening && this.#queue.length && this.#underWay < DELIVERIES_AT_ONCE) this.#deliver(this.#queue.shift());
  }

  async #deliver(message) {
    this.#underWay++;
    const app = this.#apps[this.#turn++ % this.#apps.length];
    const headers = { ...message.metadata, 'content-type': 'application/cloudevents+json', ...this.#appHeaders };
    const verdict = await send(app.url + message.route.replace(/^\/?/, '/'), { method: 'POST', headers, body: message.event })
      .then(verdictOf, () => 'RETRY');
    this.deliveries.push({ ...message, verdict });
    if (verdict === 'RETRY') await sleep(REDELIVERY_MS).then(() => this.#queue.push(message));
    this.#underWay--;
    this.#pump();
  }
}

export function sidecar(t, options) {
  const made = new Sidecar(options);
  atEnd(t, () => made.stop());
  return made.start();
}
