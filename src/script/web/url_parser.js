// The URL Standard's parser. It cuts the text into parts, where the standard steps through its
// characters, which would be many times slower in an interpreter.
//
// A record has `scheme`, `username`, `password`, `host` (or null), `port` (or ''), `path` (a list of
// segments, or one opaque string), and `query` and `fragment` (or null).
const { parseHost } = require('host');
const percent = require('percent');

const DEFAULT_PORTS = { __proto__: null, ftp: '21', file: '', http: '80', https: '443', ws: '80', wss: '443' };
const MAX_PORT = 65535;

const isSpecial = ({ scheme }) => scheme in DEFAULT_PORTS;
const isOpaque = ({ path }) => typeof path === 'string';
const isDrive = (segment) => /^[a-z][:|]$/i.test(segment);
const beginsWithDrive = (text) => /^[a-z][:|](?:\/|$)/i.test(text);
const withoutBreaks = (text) => text.replace(/[\t\n\r]/g, '');
const withSlashes = (url, text) => (isSpecial(url) ? text.replaceAll('\\', '/') : text);

// What comes before the first `mark`, and what comes after it or null.
function cut(text, mark) {
  const at = text.indexOf(mark);
  return at < 0 ? [text, null] : [text.slice(0, at), text.slice(at + 1)];
}

// The host, and the port or null. A colon between brackets belongs to the host.
function cutPort(text) {
  const [host] = /^(?:[^:[]+|\[[^\]]*\]?)*/.exec(text);
  return [host, host.length < text.length ? text.slice(host.length + 1) : null];
}

// These two leave the record as it was, and give false, if the text is not valid.
function setHost(url, text) {
  const host = text === '' && url.scheme === 'file' ? '' : parseHost(text, isSpecial(url));
  if (host !== null) url.host = host === 'localhost' && url.scheme === 'file' ? '' : host;
  return host !== null;
}

function setPort(url, text) {
  if (/\D/.test(text) || Number(text) > MAX_PORT) return false;
  const port = text && String(Number(text));
  url.port = port === DEFAULT_PORTS[url.scheme] ? '' : port;
  return true;
}

function setQuery(url, text) {
  url.query = (isSpecial(url) ? percent.encodeSpecialQuery : percent.encodeQuery)(text);
}

function shortenPath({ scheme, path }) {
  if (scheme !== 'file' || path.length !== 1 || !isDrive(path[0])) path.pop();
}

function appendPath(url, text) {
  const { path } = url;
  let dots = null;
  for (const segment of percent.encodePath(text).split('/')) {
    dots = /^(?:\.|%2e)(\.|%2e)?$/i.exec(segment);
    if (dots?.[1]) shortenPath(url);
    if (dots) continue;
    path.push(url.scheme === 'file' && !path.length && isDrive(segment) ? `${segment[0]}:` : segment);
  }
  if (dots) path.push('');
}

// `text` is all that follows the slashes.
function parseAuthority(url, text) {
  const [authority, path] = cut(text, '/');
  const at = authority.lastIndexOf('@');
  const [host, port] = cutPort(authority.slice(at + 1));
  if ((host === '' && authority !== '') || !setHost(url, host) || !setPort(url, port ?? '')) return false;
  if (at >= 0) {
    const [username, password] = cut(authority.slice(0, at), ':');
    url.username = percent.encodeUserinfo(username);
    url.password = percent.encodeUserinfo(password ?? '');
  }
  if (path !== null || isSpecial(url)) appendPath(url, path ?? '');
  return true;
}

function parseRelative(url, text, base) {
  const { username, password, host, port, path, query } = base;
  Object.assign(url, { username, password, host, port });
  if (text === '') {
    Object.assign(url, { path: [...path], query });
  } else if (text[0] === '/') {
    if (url.scheme === 'file' && isDrive(path[0]) && !beginsWithDrive(text.slice(1))) url.path = [path[0]];
    appendPath(url, text.slice(1));
  } else {
    if (url.scheme !== 'file' || !beginsWithDrive(text)) url.path = [...path];
    shortenPath(url);
    appendPath(url, text);
  }
  return true;
}

function parseFile(url, text) {
  const hasHost = text.startsWith('//') && !beginsWithDrive(text.slice(2));
  const [host, path] = hasHost ? cut(text.slice(2), '/') : ['', text.replace(/^\/\/?/, '')];
  appendPath(url, path ?? '');
  return setHost(url, host);
}

// `text` lies between the scheme and the query. `base` is null unless the URL may lean on it.
function parseMiddle(url, text, base) {
  if (base && !text.startsWith('//')) return parseRelative(url, text, base);
  if (url.scheme === 'file') return parseFile(url, text);
  if (isSpecial(url)) return parseAuthority(url, text.replace(/^\/+/, ''));
  if (text.startsWith('//')) return parseAuthority(url, text.slice(2));
  if (text[0] === '/') appendPath(url, text.slice(1));
  else url.path = percent.encodeOpaque(text).replace(/ $/, '%20');
  return true;
}

function trim(text) {
  let start = 0, end = text.length;
  while (start < end && text[start] <= ' ') start++;
  while (start < end && text[end - 1] <= ' ') end--;
  return text.slice(start, end);
}

// Gives a record, or null. `input` holds no lone surrogate.
function parse(input, base = null) {
  const [located, fragment] = cut(withoutBreaks(trim(input)), '#');
  const [text, query] = cut(located, '?');
  const prefix = /^[a-z][a-z\d+.-]*:/i.exec(text)?.[0] ?? '';
  if (!prefix && !base) return null;

  let url = {
    scheme: prefix ? prefix.slice(0, -1).toLowerCase() : base.scheme,
    username: '', password: '', host: null, port: '', path: [], query: null, fragment: null,
  };
  if (!prefix && isOpaque(base)) {
    if (located !== '' || fragment === null) return null;
    url = { ...base };
  } else {
    const leans = !prefix || (isSpecial(url) && url.scheme === base?.scheme);
    if (!parseMiddle(url, withSlashes(url, text.slice(prefix.length)), leans ? base : null)) return null;
  }
  if (query !== null) setQuery(url, query);
  if (fragment !== null) url.fragment = percent.encodeFragment(fragment);
  return url;
}

const hostAndPort = ({ host, port }) => (host ?? '') + (port && `:${port}`);
const pathText = (url) => (isOpaque(url) ? url.path : url.path.length ? `/${url.path.join('/')}` : '');

function serialize(url) {
  const { scheme, username, password, host, query, fragment } = url;
  const path = pathText(url);
  let text = `${scheme}:`;
  if (host !== null) {
    const credentials = username + (password && `:${password}`);
    text += `//${credentials && `${credentials}@`}${hostAndPort(url)}`;
  } else if (path.startsWith('//')) {
    text += '/.'; // Or the path would be read back as a host.
  }
  return text + path + (query === null ? '' : `?${query}`) + (fragment === null ? '' : `#${fragment}`);
}

return {
  appendPath, cutPort, hostAndPort, isOpaque, isSpecial, parse, pathText, serialize, setHost, setPort,
  setQuery, withSlashes, withoutBreaks,
};
