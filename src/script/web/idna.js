// International domain names. The mapping of UTS 46 is derived from the Unicode data that QuickJS
// has. That lacks bidirectional classes and joining types, so their rules are only approximated.

// The parameters of Punycode, RFC 3492.
const BASE = 36, MIN_THRESHOLD = 1, MAX_THRESHOLD = 26, SKEW = 38, DAMP = 700;
const FIRST_BIAS = 72, FIRST_POINT = 128, LAST_POINT = 0x10ffff;
const DIGITS = 'abcdefghijklmnopqrstuvwxyz0123456789';
const PREFIX = 'xn--';

const isAscii = (text) => !/[^\0-\x7f]/.test(text);
const threshold = (k, bias) => Math.min(Math.max(k - bias, MIN_THRESHOLD), MAX_THRESHOLD);

function adapt(delta, count, isFirst) {
  let scaled = Math.floor(delta / (isFirst ? DAMP : 2));
  scaled += Math.floor(scaled / count);
  let k = 0;
  for (; scaled > ((BASE - MIN_THRESHOLD) * MAX_THRESHOLD) >> 1; k += BASE) {
    scaled = Math.floor(scaled / (BASE - MIN_THRESHOLD));
  }
  return k + Math.floor(((BASE - MIN_THRESHOLD + 1) * scaled) / (scaled + SKEW));
}

function digitsOf(delta, bias) {
  let digits = '';
  for (let k = BASE, left = delta; ; k += BASE) {
    const least = threshold(k, bias);
    if (left < least) return digits + DIGITS[left];
    digits += DIGITS[least + ((left - least) % (BASE - least))];
    left = Math.floor((left - least) / (BASE - least));
  }
}

function encodePunycode(label) {
  const points = Array.from(label, (char) => char.codePointAt(0));
  const basic = label.replace(/[^\0-\x7f]/g, '');
  let encoded = basic && `${basic}-`;
  let done = basic.length, previous = FIRST_POINT, delta = 0, bias = FIRST_BIAS;
  for (const next of new Set(points.filter((point) => point >= FIRST_POINT).sort((a, b) => a - b))) {
    delta += (next - previous) * (done + 1);
    for (const point of points) {
      if (point < next) delta++;
      if (point !== next) continue;
      encoded += digitsOf(delta, bias);
      bias = adapt(delta, done + 1, done === basic.length);
      delta = 0;
      done++;
    }
    delta++;
    previous = next + 1;
  }
  return encoded;
}

// Null if it is not Punycode.
function decodePunycode(encoded) {
  const dash = encoded.lastIndexOf('-');
  const chars = [...encoded.slice(0, Math.max(dash, 0))];
  let point = FIRST_POINT, place = 0, bias = FIRST_BIAS;
  for (let at = dash > 0 ? dash + 1 : 0; at < encoded.length;) {
    const before = place;
    for (let k = BASE, weight = 1; ; k += BASE) {
      const digit = at < encoded.length ? DIGITS.indexOf(encoded[at++]) : -1;
      if (digit < 0) return null;
      place += digit * weight;
      if (digit < threshold(k, bias)) break;
      weight *= BASE - threshold(k, bias);
    }
    if (!(point + place / (chars.length + 1) <= LAST_POINT)) return null;
    bias = adapt(place - before, chars.length + 1, before === 0);
    point += Math.floor(place / (chars.length + 1));
    place %= chars.length + 1;
    chars.splice(place++, 0, String.fromCodePoint(point));
  }
  return chars.join('');
}

// Case folding is the lower case of the upper case, but for these, which stay or fold upwards.
function fold(char) {
  if ('ßςı'.includes(char)) return char;
  if (char === 'ẞ') return 'ß';
  if (/\p{Script=Cherokee}/u.test(char)) return char.toUpperCase();
  return char.toUpperCase().toLowerCase();
}

// Invisible characters are dropped, but for joiners, and those that could reorder what is shown.
const isIgnored = (char) => /\p{DI}/u.test(char) && !/[\p{Join_Control}\p{Bidi_Control}\p{Cn}]/u.test(char);

function mapChar(char) {
  if (isIgnored(char)) return '';
  const plain = char.normalize('NFKC').replaceAll('。', '.');
  if (plain.length > 1 && plain.includes('.')) return '\ufffd';
  return char === 'ϲ' ? 'σ' : Array.from(plain, fold).join('');
}

const map = (text) => Array.from(text, mapChar).join('').normalize('NFC');

function isValid(label) {
  const unjoined = label.replace(/(?<=\p{Mn})\p{Join_Control}|(?<=\p{sc=Arab})\u200c(?=\p{sc=Arab})/gu, '');
  const rightToLeft = /(?=\p{L})[\p{sc=Arab}\p{sc=Hebr}]/u.test(label);
  if (rightToLeft && /^\d|(?![\p{scx=Arab}\p{sc=Hebr}])\p{L}/u.test(label)) return false;
  return !/^\p{M}|^xn--|[\p{C}\p{Z}\p{IDSB}\p{IDST}\ufffc\ufffd]/u.test(unjoined);
}

function labelToAscii(label) {
  if (label.startsWith(PREFIX)) {
    const decoded = isAscii(label) && decodePunycode(label.slice(PREFIX.length));
    return decoded && !isAscii(decoded) && map(decoded) === decoded && isValid(decoded) ? label : null;
  }
  if (isAscii(label)) return label;
  return isValid(label) ? PREFIX + encodePunycode(label) : null;
}

// Null if it is no valid name.
function domainToAscii(domain) {
  const labels = map(domain).split('.').map(labelToAscii);
  return labels.includes(null) ? null : labels.join('.');
}

return { domainToAscii };
