// Blob and File.
const {
  concat, expose, isObject, needs, oneOf, options, sequence, unicode, unsupported, viewOf, withoutMark,
} = require('idl');

// `contentsOf` gives the bytes themselves, which must never reach a script, or undefined for what is
// not a Blob. `blobOver` makes a Blob of such bytes without copying them.
let contentsOf, blobOver;

const mediaType = (text) => (/[^ -~]/.test(text) ? '' : text.toLowerCase());

// Rounds a half to the even side, as the web does for a position.
function position(value) {
  const number = Number(value) || 0;
  return Math.abs(number % 1) === 0.5 ? 2 * Math.round(number / 2) : Math.round(number);
}

class Blob {
  #bytes;
  #type;

  constructor(parts = [], init = undefined) {
    const given = sequence(parts, 'the parts of a Blob')
      .map((part) => contentsOf(part) ?? viewOf(part) ?? unicode(part));
    const { endings = 'transparent', type = '' } = options(init, 'Blob');
    const keepsEndings = oneOf(endings, ['transparent', 'native'], 'endings') === 'transparent';
    const encode = (text) => native.encodeUtf8(keepsEndings ? text : text.replace(/\r\n?/g, '\n'));
    this.#bytes = concat(given.map((part) => (typeof part === 'string' ? encode(part) : part)));
    this.#type = mediaType(`${type}`);
  }

  get size() { return this.#bytes.length; }
  get type() { return this.#type; }

  slice(start = 0, end = Infinity, type = '') {
    return blobOver(this.#bytes.subarray(position(start), position(end)), type);
  }

  async text() {
    return native.decodeUtf8(withoutMark(this.#bytes), false);
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  async bytes() {
    return this.#bytes.slice();
  }

  stream() {
    throw unsupported('Blob.stream', 'use bytes(), arrayBuffer() or text()');
  }

  static {
    contentsOf = (value) => (isObject(value) && #bytes in value ? value.#bytes : undefined);

    blobOver = (bytes, type) => {
      const blob = new Blob([], { type });
      blob.#bytes = bytes;
      return blob;
    };
  }
}

class File extends Blob {
  #name;
  #lastModified;

  constructor(parts, name, init = undefined) {
    needs(arguments, 2, 'File');
    super(sequence(parts, 'the parts of a File'), init);
    const { lastModified = Date.now() } = options(init, 'File');
    this.#name = unicode(name);
    this.#lastModified = Number.isFinite(+lastModified) ? Math.trunc(lastModified) : 0;
  }

  get name() { return this.#name; }
  get lastModified() { return this.#lastModified; }
}

[Blob, File].forEach(expose);
return { Blob, File, blobOver, contentsOf };
