// URL. As on the web, a setter ignores a value that it cannot use.
const { expose, needs, unicode } = require('idl');
const { encodeFragment, encodeUserinfo } = require('percent');
const {
  appendPath, cutPort, hostAndPort, isOpaque, isSpecial, parse, pathText, serialize, setHost, setPort,
  setQuery, withSlashes, withoutBreaks,
} = require('url_parser');

const cleaned = (value) => withoutBreaks(unicode(value));
const takesCredentials = ({ scheme, host }) => !!host && scheme !== 'file';
const hasCredentialsOrPort = ({ username, password, port }) => !!(username || password || port);

function resolve(input, base) {
  const text = unicode(input);
  if (base === undefined) return parse(text);
  const record = parse(unicode(base));
  return record && parse(text, record);
}

// The message leaves the text out, since URLs often carry keys.
function valid(record) {
  if (!record) throw new TypeError('Invalid URL');
  return record;
}

function originOf(url) {
  const inner = url.scheme === 'blob' ? parse(pathText(url)) : null;
  if (inner?.scheme === 'http' || inner?.scheme === 'https') return originOf(inner);
  return isSpecial(url) && url.scheme !== 'file' ? `${url.scheme}://${hostAndPort(url)}` : 'null';
}

function changeScheme(url, text) {
  const scheme = /^([a-z][a-z\d+.-]*)(?::|$)/i.exec(text)?.[1].toLowerCase();
  if (!scheme || isSpecial({ scheme }) !== isSpecial(url)) return;
  if (scheme === 'file' ? hasCredentialsOrPort(url) : url.scheme === 'file' && url.host === '') return;
  url.scheme = scheme;
  setPort(url, url.port);
}

function changePort(url, text) {
  const digits = /^\d+/.exec(text);
  if (digits) setPort(url, digits[0]);
}

function changeHost(url, text, takesPort) {
  if (isOpaque(url)) return;
  const [authority] = withSlashes(url, text).split(/[/?#]/, 1);
  const [host, port] = url.scheme === 'file' ? [authority, null] : cutPort(authority);
  if (port !== null && !takesPort) return;
  if (host === '' && (port !== null || hasCredentialsOrPort(url))) return;
  if (setHost(url, host) && port !== null) changePort(url, port);
}

class URL {
  #record;
  #params; // Made when first asked for.
  #changedPairs; // What they have become, if the query has yet to be written from them.

  constructor(url, base = undefined) {
    needs(arguments, 1, 'URL');
    this.#record = valid(resolve(url, base));
  }

  static canParse(url, base = undefined) {
    needs(arguments, 1, 'URL.canParse');
    return resolve(url, base) !== null;
  }

  static parse(url, base = undefined) {
    needs(arguments, 1, 'URL.parse');
    const record = resolve(url, base);
    return record && new URL(serialize(record));
  }

  // The query is written late, so that appending many parameters does not take quadratic time.
  get #url() {
    if (this.#changedPairs) this.#record.query = native.encodeForm(this.#changedPairs) || null;
    this.#changedPairs = undefined;
    return this.#record;
  }

  #showQuery(params) {
    this.#params = params && require('search_params').follow(params, this.#url.query, (pairs) => {
      this.#changedPairs = pairs;
    });
    return this.#params;
  }

  get href() { return serialize(this.#url); }
  get origin() { return originOf(this.#url); }
  get protocol() { return `${this.#url.scheme}:`; }
  get username() { return this.#url.username; }
  get password() { return this.#url.password; }
  get host() { return hostAndPort(this.#url); }
  get hostname() { return this.#url.host ?? ''; }
  get port() { return this.#url.port; }
  get pathname() { return pathText(this.#url); }
  get search() { return this.#url.query ? `?${this.#url.query}` : ''; }
  get searchParams() { return this.#params ?? this.#showQuery(new URLSearchParams()); }
  get hash() { return this.#url.fragment ? `#${this.#url.fragment}` : ''; }

  set href(value) {
    Object.assign(this.#url, valid(resolve(value)));
    this.#showQuery(this.#params);
  }

  set protocol(value) {
    changeScheme(this.#url, cleaned(value));
  }

  set username(value) {
    if (takesCredentials(this.#url)) this.#url.username = encodeUserinfo(unicode(value));
  }

  set password(value) {
    if (takesCredentials(this.#url)) this.#url.password = encodeUserinfo(unicode(value));
  }

  set host(value) {
    changeHost(this.#url, cleaned(value), true);
  }

  set hostname(value) {
    changeHost(this.#url, cleaned(value), false);
  }

  set port(value) {
    const text = unicode(value);
    if (!takesCredentials(this.#url)) return;
    if (text === '') this.#url.port = '';
    else changePort(this.#url, withoutBreaks(text));
  }

  set pathname(value) {
    const url = this.#url;
    const text = withSlashes(url, cleaned(value));
    if (isOpaque(url)) return;
    url.path = [];
    if (text !== '' || isSpecial(url) || url.host === null) appendPath(url, text.replace(/^\//, ''));
  }

  set search(value) {
    const text = unicode(value);
    if (text === '') this.#url.query = null;
    else setQuery(this.#url, withoutBreaks(text.replace(/^\?/, '')));
    this.#showQuery(this.#params);
  }

  set hash(value) {
    const text = unicode(value);
    this.#url.fragment = text === '' ? null : encodeFragment(withoutBreaks(text.replace(/^#/, '')));
  }

  toString() {
    return serialize(this.#url);
  }

  toJSON() {
    return serialize(this.#url);
  }
}

expose(URL);
return { URL };
