// The body of a Request or a Response. It is all in memory, and can be read once.
//
// Each of the two has a `message`, with `headers`, `content`, `used`, and for a fetched response the
// signal that it is `cutOffBy`. `content` is null for no body, and otherwise bytes that no script can
// reach, so that clones may share them.
const { isObject, unicode, unsupported, viewOf, withoutMark } = require('idl');

const EMPTY = new Uint8Array();

// Gives [bytes, content type].
function encode(body) {
  if (isObject(body)) {
    const view = viewOf(body);
    if (view) return [view.slice()];
    if (body instanceof URLSearchParams) {
      return [native.encodeUtf8(`${body}`), 'application/x-www-form-urlencoded;charset=UTF-8'];
    }
    if (body instanceof Blob) return [require('blob').contentsOf(body), body.type];
    if (body instanceof FormData) return require('form_data').encodeMultipart(body);
    if (Symbol.asyncIterator in body) throw unsupported('a streamed body', 'give text, bytes or a Blob');
  }
  return [native.encodeUtf8(unicode(body)), 'text/plain;charset=UTF-8'];
}

function setBody(message, body, impliedType = undefined) {
  const [content, type] = encode(body);
  message.content = content;
  if (type && !message.headers.has('content-type')) message.headers.append('content-type', impliedType ?? type);
}

function checkUnused(message) {
  if (message.used) throw new TypeError('the body has already been read: clone() first to read it twice');
}

function take(message) {
  checkUnused(message);
  const { content } = message;
  if (content === null) return EMPTY;
  message.used = true;
  message.content = EMPTY;
  return content;
}

const toText = (bytes) => native.decodeUtf8(withoutMark(bytes), false);

// The host's parser is the quick one. What it refuses is either an error, which JSON.parse words, or
// a rarity such as half a surrogate pair.
function toJson(bytes) {
  const value = native.parseJson(withoutMark(bytes));
  if (value !== undefined) return value;
  return JSON.parse(toText(bytes), (name, item, { source }) =>
    (typeof item === 'number' && source ? native.parseJson(native.encodeUtf8(source)) : item));
}

// Adds the members that read a body. `messageOf` throws for an object of another class.
function addBodyMembers({ prototype }, messageOf) {
  const typeOf = (owner) => messageOf(owner).headers.get('content-type') ?? '';
  const read = (owner) => {
    const message = messageOf(owner);
    if (message.content !== null && !message.used) message.cutOffBy?.throwIfAborted();
    return take(message);
  };
  Object.defineProperties(prototype, Object.getOwnPropertyDescriptors({
    get body() {
      if (messageOf(this).content === null) return null;
      throw unsupported('`body`, which is a stream,', 'use json(), text(), bytes(), arrayBuffer() or blob()');
    },
    get bodyUsed() { return messageOf(this).used; },
    async arrayBuffer() { return read(this).slice().buffer; },
    async blob() { return require('blob').blobOver(read(this), typeOf(this).replace(/\s*;\s*/g, ';')); },
    async bytes() { return read(this).slice(); },
    async formData() { return require('form_data').decodeFormData(read(this), typeOf(this)); },
    async json() { return toJson(read(this)); },
    async text() { return toText(read(this)); },
  }));
}

return { addBodyMembers, checkUnused, setBody, take };
