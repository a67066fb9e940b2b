// Request.
const { addBodyMembers, checkUnused, setBody, take } = require('body');
const { Headers, copyOf, isToken } = require('headers');
const { INTERNAL, expose, isObject, needs, oneOf, options, unicode, unsupported } = require('idl');
const { parse, serialize } = require('url_parser');

// The first value of each is its default. But for `redirect`, they matter only in a browser.
const MODES = {
  cache: ['default', 'no-store', 'reload', 'no-cache', 'force-cache', 'only-if-cached'],
  credentials: ['same-origin', 'omit', 'include'],
  mode: ['cors', 'no-cors', 'same-origin'],
  redirect: ['follow', 'error', 'manual'],
};

let messageOf;

// No message quotes the URL, since URLs often carry keys.
function checkUrl(input) {
  const url = parse(unicode(input));
  if (!url) throw new TypeError('Invalid URL: a request needs a whole one, such as https://example.com/path');
  if (url.username || url.password) {
    throw new TypeError('the URL of a request cannot hold credentials: send an Authorization header');
  }
  return serialize(url);
}

function checkMethod(value) {
  const method = `${value}`;
  if (!isToken(method) || /^(?:connect|trace|track)$/i.test(method)) {
    throw new TypeError(`"${method}" cannot be the method of a request`);
  }
  return /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

// The message of a request for `input`, which is a URL or a Request that gives up its body.
function requestMessage(input, given) {
  const source = messageOf(input);
  const init = options(given, 'a request');
  const { body = null, headers, integrity, keepalive, method, signal } = init;
  const message = source ? { ...source } : { url: checkUrl(input), method: 'GET', content: null, signal: null };
  message.used = false;
  for (const name in MODES) {
    const value = init[name];
    message[name] = value === undefined ? message[name] ?? MODES[name][0] : oneOf(value, MODES[name], name);
  }
  if (integrity) throw unsupported('`integrity`', 'check the body with crypto.subtle.digest');
  if (keepalive !== undefined) message.keepalive = !!keepalive;
  if (method !== undefined) message.method = checkMethod(method);
  if (signal !== undefined) message.signal = signal === null ? null : require('abort').checkSignal(signal);
  message.headers = source && headers === undefined ? copyOf(source.headers) : new Headers(headers);

  if ((body !== null || message.content !== null) && (message.method === 'GET' || message.method === 'HEAD')) {
    throw new TypeError(`a ${message.method} request cannot have a body: give it a method such as POST`);
  }
  if (body !== null) setBody(message, body);
  else if (message.content !== null) take(source);
  return message;
}

class Request {
  #message;
  #signal;

  constructor(input, init = undefined) {
    needs(arguments, 1, 'Request');
    this.#message = input === INTERNAL ? init : requestMessage(input, init);
  }

  get method() { return this.#message.method; }
  get url() { return this.#message.url; }
  get headers() { return this.#message.headers; }
  get redirect() { return this.#message.redirect; }
  get cache() { return this.#message.cache; }
  get credentials() { return this.#message.credentials; }
  get mode() { return this.#message.mode; }
  get keepalive() { return this.#message.keepalive ?? false; }
  get destination() { return ''; }
  get integrity() { return ''; }
  get referrer() { return 'about:client'; }
  get referrerPolicy() { return ''; }

  get signal() {
    const { signal } = this.#message;
    return (this.#signal ??= AbortSignal.any(signal ? [signal] : []));
  }

  clone() {
    checkUnused(this.#message);
    return new Request(INTERNAL, { ...this.#message, headers: copyOf(this.#message.headers) });
  }

  static {
    messageOf = (value) => (isObject(value) && #message in value ? value.#message : undefined);
    addBodyMembers(this, (request) => request.#message);
  }
}

expose(Request);
return { Request, requestMessage };
