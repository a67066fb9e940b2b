// FormData, and its way to and from a body.
const { File, contentsOf } = require('blob');
const { expose, needs, unicode } = require('idl');
const { makeIterable, valuesOf, withOnly, without } = require('pairs');

let pairsOf;

function entry(name, value, filename) {
  if (!contentsOf(value)) {
    if (filename !== undefined) throw new TypeError('only a Blob or a File can be given a file name');
    return [unicode(name), unicode(value)];
  }
  if (value instanceof File && filename === undefined) return [unicode(name), value];
  const { type, lastModified } = value;
  return [unicode(name), new File([value], filename === undefined ? 'blob' : filename, { type, lastModified })];
}

class FormData {
  #pairs = [];

  constructor(form = undefined) {
    if (form !== undefined) throw new TypeError('FormData takes no argument: append its fields');
  }

  append(name, value, filename = undefined) {
    needs(arguments, 2, 'FormData.append');
    this.#pairs.push(entry(name, value, filename));
  }

  delete(name) {
    needs(arguments, 1, 'FormData.delete');
    this.#pairs = without(this.#pairs, unicode(name));
  }

  get(name) {
    needs(arguments, 1, 'FormData.get');
    return valuesOf(this.#pairs, unicode(name))[0] ?? null;
  }

  getAll(name) {
    needs(arguments, 1, 'FormData.getAll');
    return valuesOf(this.#pairs, unicode(name));
  }

  has(name) {
    needs(arguments, 1, 'FormData.has');
    return valuesOf(this.#pairs, unicode(name)).length > 0;
  }

  set(name, value, filename = undefined) {
    needs(arguments, 2, 'FormData.set');
    this.#pairs = withOnly(this.#pairs, entry(name, value, filename));
  }

  static {
    pairsOf = (form) => form.#pairs;
    makeIterable(this, pairsOf);
  }
}

// Gives [bytes, content type].
function encodeMultipart(form) {
  return native.encodeMultipart(pairsOf(form).map(([name, value]) =>
    (typeof value === 'string' ? [name, value] : [name, contentsOf(value), value.name, value.type])));
}

// A parameter of a header such as Content-Type, or undefined.
function parameter(header, wanted) {
  for (const [, name, quoted, bare] of header.matchAll(/;\s*([^\s;=]+)=(?:"([^"]*)"|([^\s;]*))/g)) {
    if (name.toLowerCase() === wanted) return quoted ?? bare;
  }
  return undefined;
}

const malformed = () => new TypeError('the body is not valid multipart/form-data');

function addPart(form, head, content) {
  const header = (pattern) => pattern.exec(head)?.[1].trim();
  const disposition = header(/^content-disposition:[ \t]*form-data(.*)/im) ?? '';
  const [name, filename] = ['name', 'filename'].map((wanted) =>
    parameter(disposition, wanted)?.replace(/%(?:0A|0D|22)/gi, decodeURIComponent));
  if (name === undefined) throw malformed();
  const type = header(/^content-type:(.*)/im) ?? 'text/plain';
  if (filename === undefined) form.append(name, native.decodeUtf8(content, false));
  else form.append(name, new File([content], filename, { type }));
}

function addParts(form, bytes, boundary) {
  const text = native.decodeLatin1(bytes); // To search in: one character for each byte.
  const mark = `--${boundary}`;
  let at = boundary ? `\r\n${text}`.indexOf(`\r\n${mark}`) : -1;
  if (at < 0) throw malformed();
  while (!text.startsWith('--', at + mark.length)) {
    const headEnd = text.indexOf('\r\n\r\n', at);
    const end = text.indexOf(`\r\n${mark}`, at);
    if (headEnd < 0 || end < headEnd) throw malformed();
    addPart(form, native.decodeUtf8(bytes.subarray(at, headEnd), false), bytes.subarray(headEnd + 4, end));
    at = end + 2;
  }
}

function decodeFormData(bytes, type) {
  const form = new FormData();
  if (/^multipart\/form-data\s*(?:;|$)/i.test(type)) {
    addParts(form, bytes, parameter(type, 'boundary'));
  } else if (/^application\/x-www-form-urlencoded\s*(?:;|$)/i.test(type)) {
    for (const pair of require('percent').decodeForm(native.decodeUtf8(bytes, false))) form.append(...pair);
  } else {
    throw new TypeError('formData() needs the type multipart/form-data or application/x-www-form-urlencoded');
  }
  return form;
}

expose(FormData);
return { FormData, decodeFormData, encodeMultipart };
