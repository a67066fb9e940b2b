// TextEncoder and TextDecoder.
const { bytesOf, concat, expose, lowerAscii, needs, options, unicode } = require('idl');

const LABELS = {
  'utf-8': 'utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8',
  'utf-16le': 'utf-16 ucs-2 unicode unicodefeff csunicode iso-10646-ucs-2',
  'utf-16be': 'unicodefffe',
  'windows-1252': 'latin1 l1 ascii us-ascii iso-8859-1 iso8859-1 iso88591 iso_8859-1 iso_8859-1:1987 ' +
    'iso-ir-100 cp1252 x-cp1252 cp819 ibm819 csisolatin1 ansi_x3.4-1968',
  'windows-1254': 'latin5 l5 iso-8859-9 iso8859-9 iso88599 iso_8859-9 iso_8859-9:1989 iso-ir-148 ' +
    'cp1254 x-cp1254 csisolatin5',
};

// Where the code pages differ from Latin-1: bytes 0x80 to 0x9f, and the Turkish letters.
const WINDOWS = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';
const TURKISH = { '\x8e': '\x8e', '\x9e': '\x9e', Ð: 'Ğ', Ý: 'İ', Þ: 'Ş', ð: 'ğ', ý: 'ı', þ: 'ş' };
const fromWindows = (char) => WINDOWS[char.charCodeAt(0) - 0x80];

// How many bytes at the end begin a character that more bytes could complete.
function unfinishedUtf8(bytes) {
  for (let count = 1; count <= 3 && count <= bytes.length; count++) {
    const tail = bytes.subarray(-count);
    if (tail[0] >> 6 === 2) continue;
    const wanted = tail[0] >= 0xf0 ? 4 : tail[0] >= 0xe0 ? 3 : 2;
    const couldBe = tail[0] >= 0xc2 && tail[0] <= 0xf4 && native.decodeUtf8(tail, false).length === 1;
    return couldBe && count < wanted ? count : 0;
  }
  return 0;
}

const utf16 = (littleEndian) => {
  const unfinished = (bytes) => {
    const odd = bytes.length % 2;
    return bytes[bytes.length - odd - (littleEndian ? 1 : 2)] >> 2 === 0xd8 >> 2 ? odd + 2 : odd;
  };
  const decode = (bytes, fatal) => {
    const cut = unfinished(bytes);
    const view = new DataView(bytes.buffer, bytes.byteOffset);
    let text = '';
    for (let at = 0; at < bytes.length - cut; at += 2) {
      text += String.fromCharCode(view.getUint16(at, littleEndian));
    }
    if (fatal && (cut || !text.isWellFormed())) return undefined;
    return text.toWellFormed() + (cut ? '\ufffd' : '');
  };
  return { decode, unfinished };
};

const singleByte = (differing, replace) => ({
  decode: (bytes) => native.decodeLatin1(bytes).replace(differing, replace),
  unfinished: () => 0,
});

// `decode` gives undefined for bad input, if that is to be fatal.
const DECODERS = {
  'utf-8': { decode: native.decodeUtf8, unfinished: unfinishedUtf8 },
  'utf-16le': utf16(true),
  'utf-16be': utf16(false),
  'windows-1252': singleByte(/[\x80-\x9f]/g, fromWindows),
  'windows-1254': singleByte(/[\x80-\x9fÐÝÞðýþ]/g, (char) => TURKISH[char] ?? fromWindows(char)),
};

class TextDecoder {
  #encoding;
  #fatal;
  #ignoreBOM;
  #held = null; // Of a stream: the start of a character.
  #begun = false;

  constructor(label = 'utf-8', init = undefined) {
    const wanted = lowerAscii(`${label}`).replace(/^[\t\n\f\r ]+|[\t\n\f\r ]+$/g, '');
    const names = Object.keys(LABELS);
    this.#encoding = names.find((name) => name === wanted || LABELS[name].split(' ').includes(wanted));
    if (!this.#encoding) {
      throw new RangeError(`the encoding "${label}" is not supported; these are: ${names.join(', ')}`);
    }
    const { fatal, ignoreBOM } = options(init, 'TextDecoder');
    this.#fatal = !!fatal;
    this.#ignoreBOM = !!ignoreBOM;
  }

  get encoding() { return this.#encoding; }
  get fatal() { return this.#fatal; }
  get ignoreBOM() { return this.#ignoreBOM; }

  decode(input = new Uint8Array(), init = undefined) {
    const { stream } = options(init, 'decode');
    const { decode, unfinished } = DECODERS[this.#encoding];
    const given = bytesOf(input, 'what is decoded');
    const bytes = this.#held ? concat([this.#held, given]) : given;
    const end = bytes.length - (stream ? unfinished(bytes) : 0);
    const text = decode(bytes.subarray(0, end), this.#fatal);
    const dropsMark = !this.#begun && !this.#ignoreBOM;
    const goesOn = stream && text !== undefined;
    this.#held = goesOn && end < bytes.length ? bytes.slice(end) : null;
    this.#begun = goesOn && (this.#begun || text !== '');
    if (text === undefined) throw new TypeError(`the data is not valid ${this.#encoding}`);
    return dropsMark && text[0] === '\ufeff' ? text.slice(1) : text;
  }
}

class TextEncoder {
  get encoding() { return 'utf-8'; }

  encode(text = '') {
    return native.encodeUtf8(unicode(text));
  }

  encodeInto(text, destination) {
    needs(arguments, 2, 'encodeInto');
    if (!(destination instanceof Uint8Array)) throw new TypeError('encodeInto needs a Uint8Array to write to');
    // No more characters can fit than bytes. One more keeps the last pair whole.
    const bytes = native.encodeUtf8(unicode(`${text}`.slice(0, destination.length + 1)));
    let written = Math.min(bytes.length, destination.length);
    while (bytes[written] >> 6 === 2) written--;
    const fitting = bytes.subarray(0, written);
    destination.set(fitting);
    return { read: native.decodeUtf8(fitting, false).length, written };
  }
}

[TextDecoder, TextEncoder].forEach(expose);
return { TextDecoder, TextEncoder };
