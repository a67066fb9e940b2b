// Percent-encoding, with the set of characters that each part of a URL must have encoded.

const escape = (text) => encodeURIComponent(text).replaceAll("'", '%27');
const encoder = (unsafe) => (text) => text.replace(unsafe, escape);

// Unlike decodeURIComponent, it leaves a stray % alone, and replaces bytes that are not UTF-8.
function decode(text) {
  if (!text.includes('%')) return text;
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) =>
    native.decodeUtf8(Uint8Array.fromHex(run.replaceAll('%', '')), false));
}

// The pairs of application/x-www-form-urlencoded text.
function decodeForm(text) {
  return text.replaceAll('+', ' ').split('&').filter(Boolean).map((field) => {
    const at = field.indexOf('=');
    return at < 0 ? [decode(field), ''] : [decode(field.slice(0, at)), decode(field.slice(at + 1))];
  });
}

return {
  decode,
  decodeForm,
  encodeOpaque: encoder(/[^ -~]+/g),
  encodeFragment: encoder(/[^!-~]+|["<>`]/g),
  encodeQuery: encoder(/[^!-~]+|["#<>]/g),
  encodeSpecialQuery: encoder(/[^!-~]+|["#<>']/g),
  encodePath: encoder(/[^!-~]+|["#<>?^`{}]/g),
  encodeUserinfo: encoder(/[^!-~]+|["#<>?^`{}/:;=@[\\\]|]/g),
};
