// The host of a URL. Each parser gives it in its one written form, or null if it is not valid.
const { decode, encodeOpaque } = require('percent');

// Hexadecimal after 0x, and octal after 0. NaN if it is no number.
function parseNumber(text) {
  if (/^0x[\da-f]*$/.test(text)) return parseInt(`0${text.slice(2)}`, 16);
  if (/^0[0-7]*$/.test(text)) return parseInt(text, 8);
  return /^[1-9]\d*$/.test(text) ? Number(text) : NaN;
}

// The last of up to four numbers fills all the bytes that are left.
function parseIPv4(text) {
  const numbers = text.replace(/\.$/, '').split('.').map(parseNumber);
  const last = numbers.pop();
  if (numbers.length > 3 || !numbers.every((byte) => byte < 256)) return null;
  if (!(last < 256 ** (4 - numbers.length))) return null;
  for (let at = numbers.length; at < 4; at++) numbers.push((last >>> (24 - 8 * at)) & 255);
  return numbers.join('.');
}

// An IPv6 address may end in an IPv4 address, in plain decimals only.
function withoutDots(text) {
  return text.replace(/(?<=:)\d+(?:\.\d+){3}$/, (dotted) => {
    if (parseIPv4(dotted) !== dotted) return dotted;
    const [a, b, c, d] = dotted.split('.').map(Number);
    return `${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}`;
  });
}

function parseIPv6(text) {
  const halves = withoutDots(text).split('::').map((half) => (half ? half.split(':') : []));
  const missing = 8 - halves.flat().length;
  if (halves.length === 1 ? missing !== 0 : halves.length > 2 || missing < 1) return null;
  const pieces = [...halves[0], ...Array(missing).fill('0'), ...(halves[1] ?? [])];
  if (!pieces.every((piece) => /^[\da-f]{1,4}$/i.test(piece))) return null;

  // The first of the longest runs of zeros is left out.
  const full = pieces.map((piece) => parseInt(piece, 16).toString(16)).join(':');
  const [longest] = [...full.matchAll(/(?:^|:)0(?::0)+(?::|$)/g)]
    .sort((a, b) => b[0].split('0').length - a[0].split('0').length);
  if (!longest) return `[${full}]`;
  return `[${full.slice(0, longest.index)}::${full.slice(longest.index + longest[0].length)}]`;
}

function parseDomain(text) {
  const isPlain = !/[^\0-\x7f]/.test(text);
  const domain = isPlain ? text.toLowerCase() : require('idna').domainToAscii(text);
  if (!domain || /[^!-~]|[#%/:<>?@[\\\]^|]/.test(domain)) return null;
  return /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$/.test(domain) ? parseIPv4(domain) : domain;
}

// The host of a scheme that is not special means nothing to us, and is only escaped.
function parseHost(text, isSpecial) {
  if (text[0] === '[') return text.endsWith(']') ? parseIPv6(text.slice(1, -1)) : null;
  if (isSpecial) return parseDomain(decode(text));
  return /[\0 #/:<>?@[\\\]^|]/.test(text) ? null : encodeOpaque(text);
}

return { parseHost };
