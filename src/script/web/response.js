// Response.
const { addBodyMembers, checkUnused, setBody } = require('body');
const { Headers, copyOf, headersOver } = require('headers');
const { INTERNAL, expose, needs, options } = require('idl');

const REDIRECTS = [301, 302, 303, 307, 308];

const hasNoBody = (status) => status === 204 || status === 205 || status === 304;

const responseOf = (message) => new Response(INTERNAL, message);

function responseMessage(body, init, impliedType = undefined) {
  const { headers, status: givenStatus = 200, statusText: givenText = '' } = options(init, 'a response');
  const status = givenStatus & 0xffff, statusText = `${givenText}`;
  if (status < 200 || status > 599) throw new RangeError('the status of a response must be from 200 to 599');
  if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError('statusText must be one line of Latin-1 text');
  const message = { status, statusText, headers: new Headers(headers) };
  if (body === null) return message;
  if (hasNoBody(status)) throw new TypeError(`a response with the status ${status} cannot have a body`);
  setBody(message, body, impliedType);
  return message;
}

class Response {
  #message;

  constructor(body = null, init = undefined) {
    const message = body === INTERNAL ? init : responseMessage(body, init);
    this.#message = {
      type: 'default', url: '', redirected: false, statusText: '', content: null, used: false, ...message,
    };
  }

  static error() {
    return responseOf({ type: 'error', status: 0, headers: headersOver([], true) });
  }

  static json(data, init = undefined) {
    const text = JSON.stringify(data);
    if (text === undefined) throw new TypeError('Response.json needs a value that JSON can hold');
    return responseOf(responseMessage(text, init, 'application/json'));
  }

  static redirect(url, status = 302) {
    needs(arguments, 1, 'Response.redirect');
    const headers = headersOver([['location', new URL(url).href]], true);
    if (!REDIRECTS.includes(status & 0xffff)) throw new RangeError('that status is not a redirect');
    return responseOf({ status: status & 0xffff, headers });
  }

  get type() { return this.#message.type; }
  get url() { return this.#message.url; }
  get redirected() { return this.#message.redirected; }
  get status() { return this.#message.status; }
  get ok() { return this.#message.status >= 200 && this.#message.status <= 299; }
  get statusText() { return this.#message.statusText; }
  get headers() { return this.#message.headers; }

  clone() {
    checkUnused(this.#message);
    return responseOf({ ...this.#message, headers: copyOf(this.#message.headers) });
  }

  static {
    addBodyMembers(this, (response) => response.#message);
  }
}

expose(Response);
return { REDIRECTS, Response, hasNoBody, responseOf };
